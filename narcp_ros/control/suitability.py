"""The vehicle that the limits name, and whether a pilot was trained for it."""

from narcp_ros.core.vehicle import SUBSTEP_S, Vehicle
from narcp_ros.estimation.vehicle_study import SLOW_GUESS
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import Limits

PAPERS_POLICIES = ("fast", "full")


def named_vehicle(limits: Limits) -> Vehicle | None:
    """None while they are at their defaults, which say nothing of a real vehicle."""
    usual = vars(Limits())
    if all(usual[name] == value for name, value in vars(limits).items() if "vehicle" in name):
        return None
    return Vehicle(
        limits.vehicle_lag,
        SLOW_GUESS.yaw_lag_s,
        limits.vehicle_braking,
        limits.vehicle_delay,
        max(limits.vehicle_vertical_lag or limits.vehicle_lag, SUBSTEP_S),
        max(limits.vehicle_vertical_braking or limits.vehicle_braking, 0.1),
        max(limits.vehicle_jerk, 0.1) if limits.vehicle_jerk else None,
    )


def mismatch(pilot: Pilot, limits: Limits) -> str | None:
    """A warning, if the limits describe another vehicle than the only one that the pilot knows."""
    if not (named_vehicle(limits) and pilot.name in PAPERS_POLICIES):
        return None
    return (
        f"{pilot.name} was trained on the benchmark's quick vehicle only, and swings back and "
        "forth on a real autopilot; use policy:=wingman."
    )
