"""PX4's own messages as states, and the fields of those that command it."""

import math
from typing import Any

from narcp_ros.bridges.firmware import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, DO_SET_MODE, PX4
from narcp_ros.bridges.health import Estimate
from narcp_ros.bridges.telemetry import (
    ATTITUDE_TIMEOUT_S,
    ReportedRange,
    ReportedState,
    VehicleClock,
)
from narcp_ros.core import frames
from narcp_ros.core.rotation import normalised, rotate, tilt_of, yaw_rate_of
from narcp_ros.core.state import Command, State, Vector

PX4_EARTH_RADIUS_M = 6371000.0
ARMED = 2
ROTARY_WING = 1
BY_RANGEFINDER, HIGHEST_M = 1, 1000.0
NAVIGATION_STATES = {
    0: "MANUAL",
    1: "ALTCTL",
    2: "POSCTL",
    3: "AUTO.MISSION",
    4: "AUTO.LOITER",
    5: "AUTO.RTL",
    10: "ACRO",
    12: "AUTO.LAND",  # descending without a position, which MAVLink names alike
    14: "OFFBOARD",
    15: "STABILIZED",
    17: "AUTO.TAKEOFF",
    18: "AUTO.LAND",
}
UNSET = [math.nan] * 3  # zeros would be commands


def topic(namespace: str, name: str, kind: Any) -> str:
    """From v1.16, the topic of a message whose version is above 0 ends in that version."""
    version = getattr(kind, "MESSAGE_VERSION", 0)
    return f"{namespace.rstrip('/')}/{name}" + (f"_v{version}" if version else "")


def mode_of(status: Any) -> str:
    """A VehicleStatus's mode. A fixed wing, or a VTOL on its wings, has none that we can fly."""
    if status.vehicle_type != ROTARY_WING:
        return "unknown"
    return NAVIGATION_STATES.get(status.nav_state, f"NAV_STATE({status.nav_state})")


def reference_of(local: Any) -> tuple[float, float, float] | None:
    """The fix at the zero of a VehicleLocalPosition, once the estimator has one."""
    reference = local.ref_lat, local.ref_lon, local.ref_alt
    return reference if local.xy_global and local.z_global and _finite(reference) else None


def estimate_of(local: Any) -> Estimate:
    """From a VehicleLocalPosition's flags."""
    valid = local.xy_valid and local.z_valid and local.v_xy_valid and local.v_z_valid
    return Estimate(valid, valid and reference_of(local) is not None)


def local_to_geodetic(position_ned: Vector, reference: Vector) -> tuple[float, float, float]:
    """Undo PX4's map, on which a point is its bearing and distance over a sphere.

    Read as metres on WGS-84, its coordinates would be wrong by up to 0.6 m in 100 m.
    """
    north_m, east_m, down_m = position_ned
    bearing, arc = math.atan2(east_m, north_m), math.hypot(north_m, east_m) / PX4_EARTH_RADIUS_M
    sin, cos = math.sin(math.radians(reference[0])), math.cos(math.radians(reference[0]))
    north, east = math.sin(arc) * math.cos(bearing), math.sin(arc) * math.sin(bearing)
    outward, polar = cos * math.cos(arc) - sin * north, sin * math.cos(arc) + cos * north
    latitude = math.degrees(math.atan2(polar, math.hypot(outward, east)))
    longitude = math.remainder(reference[1] + math.degrees(math.atan2(east, outward)), 360)
    return latitude, longitude, reference[2] - down_m


def state_from(
    local: Any, odometry: Any, geodetic: bool, clock: VehicleClock, now_s: float
) -> ReportedState | None:
    """From a VehicleLocalPosition, and the newest VehicleOdometry for the yaw rate."""
    position_ned = local.x, local.y, local.z
    valid = estimate_of(local).has_local
    if odometry is None or not (valid and _finite((*position_ned, local.heading))):
        return None
    w, x, y, z = map(float, odometry.q)
    attitude = normalised((x, y, z, w))
    if attitude is None or abs(local.timestamp - odometry.timestamp) > 1e6 * ATTITUDE_TIMEOUT_S:
        return None
    position: Vector = frames.ned_to_enu(position_ned)
    if geodetic:
        if (reference := reference_of(local)) is None:
            return None
        position = local_to_geodetic(position_ned, reference)
    # The formula holds for FRD in NED as it does for FLU in ENU.
    clockwise = yaw_rate_of(attitude, rotate(attitude, [*map(float, odometry.angular_velocity)]))
    state = State(
        position,
        frames.ned_to_enu((local.vx, local.vy, local.vz)),
        float(frames.yaw_ned_to_enu(local.heading)),
        float(frames.yaw_rate_ned_to_enu(clockwise)),
    )
    (roll, pitch), time_s = tilt_of(attitude), clock.measured_at(local.timestamp / 1e6, now_s)
    return ReportedState(state, time_s, geodetic, (roll, -pitch))


def range_from(local: Any, time_s: float) -> ReportedRange:
    """PX4 exports no rangefinder over DDS, but it does export the height that one gives it."""
    measured = local.dist_bottom_valid and local.dist_bottom_sensor_bitfield & BY_RANGEFINDER
    range_m = local.dist_bottom if measured else math.inf
    return ReportedRange(range_m, (0.0, HIGHEST_M), time_s, plumb=True)


def setpoint_fields(command: Command, heading: float | None) -> dict[str, Any]:
    """Of a TrajectorySetpoint. Its timestamp stays 0, which PX4 replaces with its own time."""
    by_rate = heading is None
    return {
        "position": UNSET,
        "velocity": frames.enu_to_ned(command.velocity).tolist(),
        "acceleration": UNSET,
        "jerk": UNSET,
        "yaw": math.nan if heading is None else float(frames.yaw_enu_to_ned(heading)),
        "yawspeed": float(frames.yaw_rate_enu_to_ned(command.yaw_rate)) if by_rate else math.nan,
    }


def mode_request_fields(mode: str, system_id: int) -> dict[str, Any]:
    """Of a VehicleCommand."""
    first, second, third = map(float, PX4.mode_parameters(mode))
    return {
        "command": DO_SET_MODE,
        "param1": first,
        "param2": second,
        "param3": third,
        "target_system": system_id,
        "target_component": AUTOPILOT_COMPONENT,
        "source_system": system_id,
        "source_component": COMPANION_COMPONENT,
        "from_external": True,
    }


def _finite(numbers: Vector) -> bool:
    return all(map(math.isfinite, numbers))
