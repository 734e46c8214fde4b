"""One MAVLink port of a stand-in autopilot: what it obeys there, and what it streams."""

import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.bridges.stand_in import reports
from narcp_ros.bridges.stand_in.behaviours import HEARTBEAT
from narcp_ros.bridges.stand_in.craft import Craft
from narcp_ros.core.geodesy import geodetic_to_enu


class Port:
    def __init__(self, craft: Craft, send: Callable[[Any], None]) -> None:
        self.craft, self._send = craft, send
        self.intervals_s = dict(craft.behaviour.intervals_s)
        self._due_s: dict[int, float] = {}
        self._reported_mode = craft.mode

    def read(self, message: Any) -> None:
        craft, kind = self.craft, message.get_type()
        if getattr(message, "target_system", 0) not in (0, craft.system):
            return
        if kind == "TIMESYNC" and not message.tc1:
            self._send(mav.MAVLink_timesync_message(int(craft.since_boot_s * 1e9), message.ts1))
        elif kind in ("COMMAND_LONG", "COMMAND_INT"):
            done = self._obey(message)
            result = mav.MAV_RESULT_ACCEPTED if done else mav.MAV_RESULT_TEMPORARILY_REJECTED
            self._send(mav.MAVLink_command_ack_message(message.command, result))
        elif kind == "SET_POSITION_TARGET_LOCAL_NED":
            craft.take_setpoint(message)
        elif kind in ("PARAM_REQUEST_READ", "PARAM_SET") and message.param_id in craft.parameters:
            if kind == "PARAM_SET":
                value = message.param_value
                if craft.behaviour.needs_stream and message.param_type == mav.MAV_PARAM_TYPE_INT32:
                    value = int.from_bytes(struct.pack("<f", value), "little", signed=True)
                craft.parameters[message.param_id] = value
            self._send(reports.parameter(craft, message.param_id))

    def stream(self) -> None:
        craft = self.craft
        if craft.mode != self._reported_mode and not craft.behaviour.needs_stream:
            self._due_s.pop(HEARTBEAT, None)  # ArduPilot reports at once, PX4 at the next heartbeat
        self._reported_mode = craft.mode
        for message_id, interval_s in sorted(self.intervals_s.items()):
            if craft.now_s >= (due_s := self._due_s.get(message_id, -math.inf)):
                self._due_s[message_id] = max(due_s + interval_s, craft.now_s + interval_s / 2)
                self._report(message_id)

    def _report(self, message_id: int) -> None:
        if message := reports.report(self.craft, message_id):
            self._send(message)

    def _obey(self, message: Any) -> bool:
        craft, behaviour = self.craft, self.craft.behaviour
        numbers = message.param1, message.param2, message.param3
        first, second, third = (int(x) if math.isfinite(x) else 0 for x in numbers)
        match message.command, message.get_type():
            case mav.MAV_CMD_DO_SET_MODE, _ if first & mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED:
                mode = second << 16 | third << 24 if behaviour.needs_stream else second
                return craft.switch_mode(mode)
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL, _ if first in behaviour.messages[1:]:
                self._due_s.pop(first, None)
                self.intervals_s.pop(first, None)
                if second > 0 or (second == 0 and first in behaviour.intervals_s):
                    self.intervals_s[first] = second / 1e6 or behaviour.intervals_s[first]
            case mav.MAV_CMD_REQUEST_MESSAGE, _ if first in behaviour.messages:
                self._report(first)
            case mav.MAV_CMD_COMPONENT_ARM_DISARM, _ if first == 1:
                craft.armed = True
            case mav.MAV_CMD_NAV_TAKEOFF, "COMMAND_LONG":
                return craft.go_to(np.add(craft.home_m, (0.0, 0.0, message.param7)))
            case mav.MAV_CMD_DO_REPOSITION, "COMMAND_INT":
                fix = message.x / 1e7, message.y / 1e7, message.z
                return craft.go_to(geodetic_to_enu(fix, FIELD))
            case _:
                return False
        return True
