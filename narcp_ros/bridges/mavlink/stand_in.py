"""A stand-in for two autopilots, pursuer and target, that speaks MAVLink on loopback.

It follows what PX4 and ArduPilot document for velocity control: modes, frames and time-outs. It is
not their code, and has none of their estimators, controllers or checks. Mode numbers, masks and
axes are written out again here, so that a mistake in the bridge does not cancel itself.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.transport import Udp
from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu
from narcp_ros.core.state import Command, Floats, State
from narcp_ros.support.errors import check_choice

FIELD = (47.3977420, 8.5455940, 488.0)  # the world's zero, and the pursuer's home
PURSUER_ORIGIN_M = (-20.0, 10.0, -1.0)  # where each estimator started, in the world
TARGET_ORIGIN_M = (60.0, -50.0, 4.0)  # 100 m away over the ground, and on a rise
HOLD_GAIN_PER_S = 1.0
YAW_GAIN_PER_S = 2.8  # PX4's MC_YAW_P
IGNORE_POSITION, IGNORE_VELOCITY, IGNORE_YAW, IGNORE_YAW_RATE = 0x007, 0x038, 0x400, 0x800
HEARTBEAT, ATTITUDE, LOCAL_POSITION, GLOBAL_POSITION, HOME_POSITION = 0, 30, 32, 33, 242


@dataclass(frozen=True)
class Behaviour:
    autopilot: int
    external_mode: int
    piloted_mode: int
    other_modes: tuple[int, ...]
    setpoint_timeout_s: float
    needs_stream: bool  # to enter the external mode, and to stay in it
    world_frames: tuple[int, ...]
    heading_frames: tuple[int, ...]
    intervals_s: dict[int, float]  # what it sends unasked


BEHAVIOURS = {
    "px4": Behaviour(
        autopilot=mav.MAV_AUTOPILOT_PX4,
        external_mode=0x00060000,  # Offboard
        piloted_mode=0x00030000,  # Position, which is also the default of COM_OBL_RC_ACT
        other_modes=(0x03040000,),  # Hold
        setpoint_timeout_s=1.0,  # COM_OF_LOSS_T
        needs_stream=True,
        world_frames=(1,),
        heading_frames=(8,),
        intervals_s={HEARTBEAT: 1.0, ATTITUDE: 0.1, GLOBAL_POSITION: 0.2, HOME_POSITION: 2.0},
    ),
    "ardupilot": Behaviour(
        autopilot=mav.MAV_AUTOPILOT_ARDUPILOTMEGA,
        external_mode=4,  # Guided
        piloted_mode=5,  # Loiter
        other_modes=(17,),  # Brake
        setpoint_timeout_s=3.0,  # GUID_TIMEOUT
        needs_stream=False,
        world_frames=(1, 7),
        heading_frames=(8, 9),
        intervals_s={HEARTBEAT: 1.0},
    ),
}


@dataclass
class _Craft:
    system: int
    origin: Floats  # a fix
    home: Floats
    booted_s: float  # relative to the first exchange
    mode: int
    intervals_s: dict[int, float]
    due_s: dict[int, float] = field(default_factory=dict)
    state: State = field(default_factory=lambda: State((0.0, 0.0, 0.0)))


class StandIn:
    """Sends to a bridge that listens on a loopback port. Both vehicles start armed and in flight.

    To rehearse faults, clear `link_up` (both ways) or `telemetry_up` (towards the bridge), or call
    `switch_mode` as the pilot would.
    """

    def __init__(self, firmware: str, port: int) -> None:
        check_choice("firmware", firmware, BEHAVIOURS)
        self.behaviour = behaviour = BEHAVIOURS[firmware]
        self.link_up = self.telemetry_up = True
        self.received: Counter[str] = Counter()
        self.setpoint_at_s = -math.inf
        self._channel = Channel(Udp(("127.0.0.1", port), listen=False), self.received)
        own_origin, target_origin = enu_to_geodetic(
            np.array([PURSUER_ORIGIN_M, TARGET_ORIGIN_M]), FIELD
        )
        mode, intervals_s = behaviour.piloted_mode, behaviour.intervals_s
        self._own = _Craft(1, own_origin, np.array(FIELD), -300.0, mode, dict(intervals_s))
        self._target = _Craft(2, target_origin, target_origin, -70.0, mode, dict(intervals_s))
        self._setpoint: Any = None
        self._stream_from_s = math.inf
        self._held: Floats | None = None
        self._started_s: float | None = None
        self._now_s = 0.0

    @property
    def mode(self) -> int:
        return self._own.mode

    def switch_mode(self, mode: int) -> bool:
        """Change the pursuer's custom mode, if the firmware would."""
        behaviour = self.behaviour
        if mode == behaviour.external_mode:
            streaming = self._setpoint_is_fresh() and self._now_s - self._stream_from_s >= 1.0
            if behaviour.needs_stream and not streaming:
                return False
        elif mode not in (behaviour.piloted_mode, *behaviour.other_modes):
            return False
        if mode != self._own.mode:
            self._own.mode, self._setpoint = mode, None
            if not behaviour.needs_stream:  # ArduPilot reports at once, PX4 at the next heartbeat
                self._own.due_s[HEARTBEAT] = -math.inf
        return True

    def exchange(self, own: State, target: State, now_s: float) -> Command:
        """Report these world states, read the bridge, and return what the pursuer should fly."""
        if self._started_s is None:
            self._started_s = now_s
        self._now_s, self._own.state, self._target.state = now_s, own, target
        for message, _ in self._channel.receive(now_s):
            if self.link_up:
                self._read(message)
        external = self.mode == self.behaviour.external_mode
        if external and self.behaviour.needs_stream and not self._setpoint_is_fresh():
            self.switch_mode(self.behaviour.piloted_mode)
        for craft in (self._own, self._target):
            for message_id, interval_s in sorted(craft.intervals_s.items()):
                if now_s >= (due_s := craft.due_s.get(message_id, -math.inf)):
                    craft.due_s[message_id] = max(due_s + interval_s, now_s + interval_s / 2)
                    self._send(craft, self._telemetry(craft, message_id))
        if self._setpoint is not None and self._setpoint_is_fresh():
            self._held = None
            return self._follow(self._setpoint, own)
        return self._hold(own)

    def close(self) -> None:
        self._channel.transport.close()

    def _setpoint_is_fresh(self) -> bool:
        return self._now_s - self.setpoint_at_s <= self.behaviour.setpoint_timeout_s

    def _read(self, message: Any) -> None:
        kind = message.get_type()
        self.received[kind] += 1
        for craft in (self._own, self._target):
            if getattr(message, "target_system", 0) not in (0, craft.system):
                continue
            if kind == "TIMESYNC" and not message.tc1:
                boot_ns = int(self._since_boot_s(craft) * 1e9)
                self._send(craft, mav.MAVLink_timesync_message(boot_ns, message.ts1))
            elif kind == "COMMAND_LONG":
                self.received[f"command {message.command} to {craft.system}"] += 1
                result = self._obey(craft, message)
                self._send(craft, mav.MAVLink_command_ack_message(message.command, result))
            elif kind == "SET_POSITION_TARGET_LOCAL_NED" and craft is self._own:
                self._take_setpoint(message)

    def _obey(self, craft: _Craft, message: Any) -> int:
        numbers = message.param1, message.param2, message.param3
        first, second, third = (int(x) if math.isfinite(x) else 0 for x in numbers)
        done = first in (ATTITUDE, LOCAL_POSITION, GLOBAL_POSITION, HOME_POSITION)
        if message.command == mav.MAV_CMD_DO_SET_MODE and craft is self._own:
            mode = second << 16 | third << 24 if self.behaviour.needs_stream else second
            done = bool(first & mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED) and self.switch_mode(mode)
        elif message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL and done:
            craft.intervals_s[first] = second / 1e6 if second > 0 else math.inf
            craft.due_s.pop(first, None)
        elif message.command == mav.MAV_CMD_REQUEST_MESSAGE and done:
            self._send(craft, self._telemetry(craft, first))
        else:
            return int(mav.MAV_RESULT_UNSUPPORTED)
        return int(mav.MAV_RESULT_ACCEPTED if done else mav.MAV_RESULT_TEMPORARILY_REJECTED)

    def _take_setpoint(self, message: Any) -> None:
        behaviour = self.behaviour
        numbers = message.vx, message.vy, message.vz, message.yaw, message.yaw_rate
        if (
            message.type_mask & (IGNORE_POSITION | IGNORE_VELOCITY) != IGNORE_POSITION
            or message.coordinate_frame not in behaviour.world_frames + behaviour.heading_frames
            or not all(map(math.isfinite, numbers))
        ):
            self.received["refused setpoints"] += 1
            return
        if self._now_s - self.setpoint_at_s > 0.5:  # slower than 2 Hz is no stream
            self._stream_from_s = self._now_s
        self.setpoint_at_s = self._now_s
        if self.mode == behaviour.external_mode:
            self._setpoint = message

    def _follow(self, setpoint: Any, own: State) -> Command:
        heading = math.pi / 2 - own.yaw
        north, east = setpoint.vx, setpoint.vy
        if setpoint.coordinate_frame in self.behaviour.heading_frames:
            cos, sin = math.cos(heading), math.sin(heading)
            north, east = cos * north - sin * east, sin * north + cos * east
        clockwise = 0.0 if setpoint.type_mask & IGNORE_YAW_RATE else setpoint.yaw_rate
        if not setpoint.type_mask & IGNORE_YAW:
            clockwise += YAW_GAIN_PER_S * math.remainder(setpoint.yaw - heading, math.tau)
        return Command((east, north, -setpoint.vz), -clockwise)

    def _hold(self, own: State) -> Command:
        if self._held is None:
            self._held = np.add(own.position, 0.5 * np.asarray(own.velocity))  # room to brake
        east, north, up = (HOLD_GAIN_PER_S * (self._held - own.position)).tolist()
        return Command((east, north, up))

    def _since_boot_s(self, craft: _Craft) -> float:
        return self._now_s - (self._started_s or 0.0) - craft.booted_s

    def _telemetry(self, craft: _Craft, message_id: int) -> Any:
        state, boot_ms = craft.state, round(self._since_boot_s(craft) * 1e3)
        heading = math.remainder(math.pi / 2 - state.yaw, math.tau)
        velocity = state.velocity[1], state.velocity[0], -state.velocity[2]
        if message_id == HEARTBEAT:
            flags = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mav.MAV_MODE_FLAG_SAFETY_ARMED
            kind = mav.MAV_TYPE_QUADROTOR, self.behaviour.autopilot
            return mav.MAVLink_heartbeat_message(*kind, flags, craft.mode, mav.MAV_STATE_ACTIVE, 3)
        if message_id == ATTITUDE:
            return mav.MAVLink_attitude_message(boot_ms, 0, 0, heading, 0, 0, -state.yaw_rate)
        if message_id == HOME_POSITION:
            east, north, up = geodetic_to_enu(craft.home, craft.origin)
            home = *_integers(craft.home), north, east, -up
            return mav.MAVLink_home_position_message(*home, [1, 0, 0, 0], 0, 0, 0)
        fix = enu_to_geodetic(state.position, FIELD)
        if message_id == LOCAL_POSITION:
            east, north, up = geodetic_to_enu(fix, craft.origin)
            return mav.MAVLink_local_position_ned_message(boot_ms, north, east, -up, *velocity)
        return mav.MAVLink_global_position_int_message(
            boot_ms,
            *_integers(fix),
            round(1e3 * (fix[2] - craft.home[2])),
            *(round(100 * speed) for speed in velocity),
            round(100 * math.degrees(heading)) % 36000,
        )

    def _send(self, craft: _Craft, message: Any) -> None:
        if self.link_up and self.telemetry_up:
            self._channel.send(message, craft.system, 1)


def _integers(fix: Floats) -> tuple[int, int, int]:
    return round(1e7 * fix[0]), round(1e7 * fix[1]), round(1e3 * fix[2])
