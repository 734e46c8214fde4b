"""The simulators that put an autopilot, and so the MAVLink bridge, between policy and vehicle."""

from narcp_ros.bridges.rehearsal import stand_in_firmware
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.sim.registry import check_simulator, make_simulator
from narcp_ros.sim.scenery.camera import RENDERED
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import Scenario, Sensing
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tools.sitl.programs import program_of

AUTOPILOT_HELP = (
    "ardupilot:PATH or px4:PATH for your build of the firmware's own simulator, "
    "mavlink[:px4|:ardupilot] for the stand-in autopilot"
)
LIKE_FIRMWARE = {"ardupilot": "guided", "px4": "offboard"}  # in the fleet
STAND_IN_VEHICLES = {firmware: FLEET[name] for firmware, name in LIKE_FIRMWARE.items()}
# A simulated flight has nobody to confirm and no fence, and a busy computer only spoils its score.
WAIVED = ("confirm_orders", "fence_radius", "rates", "latency")


def waived_checks(own_vehicle: bool) -> str:
    """For the bridge. A vehicle of the user's choice may well be the nominal one."""
    return ",".join((*WAIVED, "vehicle") if own_vehicle else WAIVED)


def firmware_of(sim: str) -> str | None:
    """The name of the firmware that flies, or is stood in for. None without an autopilot."""
    program = program_of(sim)
    return program.firmware.name if program else stand_in_firmware(sim)


def is_rendered(sim: str) -> bool:
    return sim.strip().lower() == RENDERED


def physics_of(sim: str) -> str:
    """The simulator whose pace a name has: with an autopilot or pictures, the built-in one."""
    return "builtin" if firmware_of(sim) or is_rendered(sim) else sim


def check_flight(sim: str, vehicle: Vehicle | None, scenario: Scenario) -> None:
    """Refuse what this simulator cannot fly, starting nothing."""
    if program_of(sim):
        if vehicle:
            raise NarcpError("A firmware's simulator has its own airframe; drop the vehicle.")
        if scenario.gust_mps or scenario.lag_factor != 1 or scenario.sensing != Sensing():
            raise NarcpError(
                f"The scenario {scenario.name} changes the wind, the vehicle or its sensors, and "
                "a firmware's simulator has its own; choose one that only moves the target."
            )
    check_simulator(physics_of(sim), vehicle or NOMINAL)


def start_simulator(sim: str, vehicle: Vehicle | None, bridge_port: int) -> Simulator:
    """The caller must close it. Without a vehicle, the stand-in flies one like its firmware's."""
    if program := program_of(sim):
        from narcp_ros.tools.sitl.simulator import FirmwareSimulator  # needs pymavlink

        return FirmwareSimulator(program, bridge_port)
    usual = STAND_IN_VEHICLES.get(stand_in_firmware(sim) or "", NOMINAL)
    return make_simulator(physics_of(sim), vehicle or usual)
