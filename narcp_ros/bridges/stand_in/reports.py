"""The messages in which a stand-in autopilot reports."""

import math
import struct
from typing import Any

import numpy as np

from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.bridges.stand_in import behaviours as ids
from narcp_ros.bridges.stand_in.craft import Craft
from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu
from narcp_ros.core.state import Floats, Vector

HEALTHY_FLAGS = 0x33F


def report(craft: Craft, message_id: int) -> Any:
    """None where the firmware would send nothing."""
    state, boot_ms = craft.state, round(craft.since_boot_s * 1e3)
    heading = math.remainder(math.pi / 2 - state.yaw, math.tau)
    velocity = state.velocity[1], state.velocity[0], -state.velocity[2]
    centimetres = [round(100 * speed) for speed in velocity]
    flags = craft.behaviour.flags_without_gps if craft.is_lost else HEALTHY_FLAGS
    level = math.cos(heading / 2), 0, 0, math.sin(heading / 2)
    match message_id:
        case ids.HEARTBEAT:
            status = mav.MAV_STATE_CRITICAL if craft.failsafe else mav.MAV_STATE_ACTIVE
            base = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | 128 * craft.armed
            kind = mav.MAV_TYPE_QUADROTOR, craft.behaviour.autopilot
            return mav.MAVLink_heartbeat_message(*kind, base, craft.mode, status, 3)
        case ids.ATTITUDE:
            return mav.MAVLink_attitude_message(boot_ms, 0, 0, heading, 0, 0, -state.yaw_rate)
        case ids.HOME_POSITION:
            home = *_integers(craft.home_m), *_local(craft, craft.home_m)
            return mav.MAVLink_home_position_message(*home, [1, 0, 0, 0], 0, 0, 0)
        case ids.LOCAL_POSITION:
            place = _local(craft, craft.believed_m)
            return mav.MAVLink_local_position_ned_message(boot_ms, *place, *velocity)
        case ids.GLOBAL_POSITION:  # freshly stamped, whatever the estimator thinks of it
            height_mm = round(1e3 * (state.position[2] - craft.home_m[2]))
            course = round(100 * math.degrees(heading)) % 36000
            return mav.MAVLink_global_position_int_message(
                boot_ms, *_integers(craft.believed_m), height_mm, *centimetres, course
            )
        case ids.GOAL if craft.goal_m is not None:
            latitude, longitude, altitude_mm = _integers(craft.goal_m)
            return mav.MAVLink_position_target_global_int_message(
                boot_ms, 0, 0xFDF8, latitude, longitude, altitude_mm / 1e3, *[0] * 8
            )
        case ids.LANDED_STATE:
            landing = craft.mode == craft.behaviour.land_mode
            return mav.MAVLink_extended_sys_state_message(
                0, 1 if craft.on_ground else 2 + 2 * landing
            )
        case ids.SYS_STATUS:  # with a battery that stays at 80%
            return mav.MAVLink_sys_status_message(0, 0, 0, 0, 16000, -1, 80, *[0] * 6)
        case ids.EKF_STATUS:
            return mav.MAVLink_ekf_status_report_message(flags, *[0] * 5)
        case ids.ESTIMATOR_STATUS:
            return mav.MAVLink_estimator_status_message(1000 * boot_ms, flags, *[0] * 8)
        case ids.SIM_STATE:
            latitude, longitude, altitude_mm = _integers(state.position)
            return mav.MAVLink_sim_state_message(
                *(*level, 0, 0, heading, 0, 0, 0, 0, 0, -state.yaw_rate),
                *(latitude, longitude, altitude_mm / 1e3, 0, 0, *velocity, latitude, longitude),
            )
        case ids.HIL_STATE:
            return mav.MAVLink_hil_state_quaternion_message(
                0, level, 0, 0, -state.yaw_rate, *_integers(state.position), *centimetres, *[0] * 5
            )
    return None


def parameter(craft: Craft, name: str) -> Any:
    value, kind = craft.parameters[name], mav.MAV_PARAM_TYPE_REAL32
    if isinstance(craft.behaviour.parameters[name], int):
        kind = mav.MAV_PARAM_TYPE_INT32
        if craft.behaviour.needs_stream:  # PX4 sends a whole number's bytes
            (value,) = struct.unpack("<f", int(value).to_bytes(4, "little", signed=True))
    return mav.MAVLink_param_value_message(name.encode(), value, kind, len(craft.parameters), 65535)


def _integers(place_m: Vector) -> tuple[int, int, int]:
    fix: Floats = enu_to_geodetic(place_m, FIELD)
    return round(1e7 * fix[0]), round(1e7 * fix[1]), round(1e3 * fix[2])


def _local(craft: Craft, place_m: Vector) -> tuple[float, float, float]:
    east, north, up = geodetic_to_enu(*enu_to_geodetic(np.array([place_m, craft.origin_m]), FIELD))
    return north, east, -up
