"""The MAVLink messages that we send to an autopilot, and what some of its own mean."""

import struct
from typing import Any

from narcp_ros.bridges.firmware import (
    AUTOPILOT_COMPONENT,
    FIRMWARES,
    PX4,
    VELOCITY_AND_YAW,
    VELOCITY_AND_YAW_RATE,
    Firmware,
)
from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.core import frames
from narcp_ros.core.state import Command

# MAV_TYPE: quad, coaxial, helicopter, hexa, octo, tri, dodeca, deca, generic multirotor. The
# mode numbers of ArduPilot's planes and rovers mean other things.
COPTER_TYPES = frozenset({2, 3, 4, 13, 14, 15, 29, 35, 43})


def heartbeat(kind: int) -> Any:
    return mav.MAVLink_heartbeat_message(
        kind, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE, 3
    )


def firmware_of(heartbeat: Any) -> Firmware | None:
    known = (each for each in FIRMWARES.values() if each.autopilot_id == heartbeat.autopilot)
    return next(known, None)


def copter_firmware_of(heartbeat: Any) -> Firmware | None:
    """None for a plane or a rover too, which we may follow but cannot fly."""
    return firmware_of(heartbeat) if heartbeat.type in COPTER_TYPES else None


def command(system: int, number: int, *parameters: float) -> Any:
    unused = (0,) * (7 - len(parameters))
    return mav.MAVLink_command_long_message(
        system, AUTOPILOT_COMPONENT, number, 0, *parameters, *unused
    )


def setpoint(system: int, command: Command, heading: float | None, now_s: float) -> Any:
    if heading is None:
        rate = float(frames.yaw_rate_enu_to_ned(command.yaw_rate))
        mask, turn = VELOCITY_AND_YAW_RATE, (0.0, rate)
    else:
        mask, turn = VELOCITY_AND_YAW, (float(frames.yaw_enu_to_ned(heading)), 0.0)
    return mav.MAVLink_set_position_target_local_ned_message(
        int(now_s * 1e3) % 2**32,
        *(system, AUTOPILOT_COMPONENT, mav.MAV_FRAME_LOCAL_NED, mask),
        *(0, 0, 0, *frames.enu_to_ned(command.velocity), 0, 0, 0, *turn),
    )


def parameter_request(system: int, name: str) -> Any:
    return mav.MAVLink_param_request_read_message(system, AUTOPILOT_COMPONENT, name.encode(), -1)


def parameter_set(system: int, name: str, value: float, firmware: Firmware) -> Any:
    kind = mav.MAV_PARAM_TYPE_REAL32
    if firmware is PX4 and isinstance(value, int):
        kind, value = mav.MAV_PARAM_TYPE_INT32, struct.unpack("<f", struct.pack("<i", value))[0]
    return mav.MAVLink_param_set_message(system, AUTOPILOT_COMPONENT, name.encode(), value, kind)


def parameter_value(message: Any, firmware: Firmware | None) -> float:
    """ArduPilot converts a whole number to a float, and PX4 puts its bytes in the float's place."""
    if firmware is PX4 and message.param_type == mav.MAV_PARAM_TYPE_INT32:
        return float(struct.unpack("<i", struct.pack("<f", message.param_value))[0])
    return float(message.param_value)
