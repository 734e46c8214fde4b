"""The vehicles that the safety filter can be told by name."""

from narcp_ros.core.fleet import FLEET, NAMED
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.core.vehicle_file import read_vehicle

STOCK_TUNES = {"ardupilot": FLEET["guided"], "px4": FLEET["offboard"]}
VEHICLE_NAMES = (*NAMED, *STOCK_TUNES)


def assumed_vehicle(name_or_file: str) -> Vehicle:
    """A firmware's stock tune, a vehicle of the fleet, or a file that `narcp fit` wrote."""
    return STOCK_TUNES.get(name_or_file.strip().lower()) or read_vehicle(name_or_file)
