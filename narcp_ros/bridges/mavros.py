"""MAVROS's messages as states, and setpoints as its messages, by their fields alone.

MAVROS has already turned NED into ENU, but each vehicle's `local_position` has its own origin. So
the position comes from `global_position/global`, and the rest from `local_position/odom`.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from narcp_ros.bridges import health
from narcp_ros.bridges.firmware import AUTOPILOT_COMPONENT, VELOCITY_AND_YAW, VELOCITY_AND_YAW_RATE
from narcp_ros.bridges.telemetry import ATTITUDE_TIMEOUT_S, ReportedRange, ReportedState
from narcp_ros.core.rotation import tilt_of
from narcp_ros.core.state import Command
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds, state_from_odometry

FRAME_LOCAL_NED = 1  # for which MAVROS takes ENU
# ATTITUDE, ATTITUDE_QUATERNION, LOCAL_POSITION_NED and GLOBAL_POSITION_INT feed those two topics.
TELEMETRY_IDS = (30, 31, 32, 33)
GPS_RAW_INT = 24  # and this feeds the fix's status
RANGE_TOPICS = ("rangefinder_pub", "hrlv_ez4_pub")  # in its settings for ArduPilot and for PX4
FRAMING_OK = 1
INTEGER, DOUBLE = 2, 3  # types of a ROS parameter
MAX_LEAD_S = 0.1  # MAVROS's time synchronisation may stamp a little ahead


def state_from(odometry: Any, fix: Any, ros_now_s: float, now_s: float) -> ReportedState | None:
    """At the time of `fix`, or at the odometry's own position and time without one."""
    if odometry is None:
        return None
    try:
        state = state_from_odometry(odometry)
    except InvalidState:
        return None
    stamp_s = stamp_seconds((fix or odometry).header.stamp)
    since_s = stamp_s - stamp_seconds(odometry.header.stamp)
    if abs(since_s) > ATTITUDE_TIMEOUT_S or stamp_s > ros_now_s + MAX_LEAD_S:
        return None
    if fix is not None:
        yaw = math.remainder(state.yaw + state.yaw_rate * since_s, math.tau)
        state = replace(state, position=fix_of(fix), yaw=yaw)
    q, time_s = odometry.pose.pose.orientation, now_s - max(0.0, ros_now_s - stamp_s)
    return ReportedState(state, time_s, fix is not None, tilt_of((q.x, q.y, q.z, q.w)))


def range_from(message: Any, ros_now_s: float, now_s: float) -> ReportedRange:
    """From a Range. An autopilot sends zero for no reading."""
    time_s = now_s - max(0.0, ros_now_s - stamp_seconds(message.header.stamp))
    return ReportedRange(message.range or math.inf, (message.min_range, message.max_range), time_s)


def fix_of(message: Any) -> tuple[float, float, float]:
    """From a NavSatFix or a home's GeoPoint. MAVROS gives both altitudes above the ellipsoid."""
    return message.latitude, message.longitude, message.altitude


def estimate_of(status: Any) -> health.Estimate:
    """From an EstimatorStatus, which MAVROS fills for PX4 alone."""
    return health.Estimate.from_flags(
        health.LEVEL_VELOCITY * status.velocity_horiz_status_flag
        | health.VERTICAL_VELOCITY * status.velocity_vert_status_flag
        | health.LOCAL_POSITION * status.pos_horiz_rel_status_flag
        | health.GLOBAL_POSITION * status.pos_horiz_abs_status_flag
        | health.HEIGHT * status.pos_vert_abs_status_flag
    )


def estimate_in(frame: Any) -> health.Estimate | None:
    """From a raw Mavlink message, if it is ArduPilot's EKF_STATUS_REPORT, which no plugin reads."""
    wanted = health.EKF_STATUS_REPORT, AUTOPILOT_COMPONENT, FRAMING_OK
    if (frame.msgid, frame.compid, frame.framing_status) != wanted:
        return None
    payload = struct.pack(f"<{len(frame.payload64)}Q", *frame.payload64)[: frame.len]
    # The flags follow five floats. MAVLink 2 leaves out the zeros at a message's end.
    return health.Estimate.from_flags(int.from_bytes(payload[20:22], "little"))


def parameters_in(names: Sequence[str], values: Sequence[Any]) -> dict[str, float]:
    """From the answer to GetParameters, less those that the vehicle does not have."""
    return {
        name: float(value.integer_value if value.type == INTEGER else value.double_value)
        for name, value in zip(names, values, strict=False)
        if value.type in (INTEGER, DOUBLE)
    }


def fill_position_target(message: Any, command: Command, heading: float | None) -> None:
    """For `setpoint_raw/local`, which names its frame; `setpoint_velocity` leaves that to a
    parameter of MAVROS, and takes no heading."""
    message.coordinate_frame = FRAME_LOCAL_NED
    message.velocity.x, message.velocity.y, message.velocity.z = map(float, command.velocity)
    if heading is None:
        message.type_mask, message.yaw_rate = VELOCITY_AND_YAW_RATE, float(command.yaw_rate)
    else:
        message.type_mask, message.yaw = VELOCITY_AND_YAW, heading
