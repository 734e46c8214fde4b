"""Simulators by name."""

from narcp_ros.exceptions import check_choice
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.sim.interface import Simulator
from narcp_ros.sim.vehicle import NOMINAL, Vehicle

SIMULATORS = ("builtin",)


def make_simulator(name: str = "builtin", vehicle: Vehicle = NOMINAL) -> Simulator:
    """Start a simulator. `vehicle` shapes the built-in one; the others have their own airframes."""
    check_choice("simulator", name, SIMULATORS)
    return BuiltinSimulator(vehicle)
