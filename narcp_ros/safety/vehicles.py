"""The vehicles that the safety filter can be told by name."""

from dataclasses import replace

from narcp_ros.core.fleet import FLEET, NAMED
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.safety.limits import Limits

# The fleet's likeness of each firmware, with more delay for a real link.
STOCK_TUNES = {
    "ardupilot": replace(Limits.for_vehicle(FLEET["guided"]), vehicle_delay=0.15),
    "px4": replace(Limits.for_vehicle(FLEET["offboard"]), vehicle_delay=0.15, vehicle_creep=0.35),
}
STOCK_TUNES["any_stock"] = replace(
    STOCK_TUNES["ardupilot"], vehicle_vertical_lag=0.25, vehicle_lag=0.55, vehicle_creep=0.35
)
VEHICLE_NAMES = (*NAMED, *STOCK_TUNES)


def limits_for(vehicle: str) -> Limits:
    """For a firmware's stock tune, a vehicle of the fleet, or a file that `narcp fit` wrote."""
    return STOCK_TUNES.get(vehicle.strip().lower()) or Limits.for_vehicle(read_vehicle(vehicle))
