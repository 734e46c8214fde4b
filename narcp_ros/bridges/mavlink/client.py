"""The bridge's side of MAVLink: it reads both vehicles, and commands only the pursuer."""

import math
from dataclasses import dataclass, field
from typing import Any

from narcp_ros.bridges.bridge import Bridge, Publish, Role
from narcp_ros.bridges.engagement import MODE_REPORT_TIMEOUT_S, Rules
from narcp_ros.bridges.firmware import (
    AUTOPILOT_COMPONENT,
    COMPANION_COMPONENT,
    DO_SET_MODE,
    FIRMWARES,
    VELOCITY_AND_YAW,
    VELOCITY_AND_YAW_RATE,
)
from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.transport import Peer, connect
from narcp_ros.bridges.telemetry import (
    ATTITUDE_TIMEOUT_S,
    Sample,
    SharedFrame,
    VehicleClock,
    euler_yaw_rate,
)
from narcp_ros.core import frames
from narcp_ros.core.state import Command, State
from narcp_ros.support.errors import NarcpError

# MAV_TYPE: quad, coaxial, helicopter, hexa, octo, tri, dodeca, deca, generic multirotor. The
# mode numbers of ArduPilot's planes and rovers mean other things.
COPTER_TYPES = frozenset({2, 3, 4, 13, 14, 15, 29, 35, 43})
CHORES_S = 1.0
MAX_ROUND_TRIP_S = 2.0


@dataclass(frozen=True)
class MavlinkOptions:
    connection: str = "udpin:127.0.0.1:14540"
    target_connection: str = ""  # empty: the same as the pursuer's
    system_id: int = 1
    target_system_id: int = 2  # 0: something else publishes the target
    telemetry_hz: float = 25.0
    geodetic: bool = True


@dataclass
class _Remote:
    """One vehicle as we hear it."""

    role: Role
    system: int
    channel: Channel
    peer: Peer = None
    heard_s: float = -math.inf
    clock: VehicleClock = field(default_factory=VehicleClock)
    attitude: Any = None
    positions: int = 0  # since the last chores
    attitudes: int = 0


class MavlinkClient:
    """Call `poll` often: a message's time of arrival is the time of the call that reads it."""

    def __init__(
        self,
        options: MavlinkOptions,
        frame: SharedFrame,
        rules: Rules,
        publish: Publish,
    ) -> None:
        shared = options.target_connection in ("", options.connection)
        if shared and options.system_id == options.target_system_id:
            raise NarcpError(
                f"Pursuer and target both have system id {options.system_id}; give each its own."
            )
        self._options = options
        self.bridge = Bridge(self, frame, rules, publish)
        self.bridge.counts["foreign_messages"] = 0
        self._channels = [Channel(connect(options.connection), self.bridge.counts)]
        self._own = _Remote("uav", options.system_id, self._channels[0])
        self._remotes = [self._own]
        if options.target_system_id:
            if not shared:
                transport = connect(options.target_connection)
                self._channels.append(Channel(transport, self.bridge.counts))
            self._remotes.append(_Remote("target", options.target_system_id, self._channels[-1]))
        self._position_id = (
            mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT
            if options.geodetic
            else mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED
        )
        self._now_s, self._chores_at_s = 0.0, -math.inf

    def poll(self, now_s: float) -> None:
        self._now_s = now_s
        for channel in self._channels:
            remotes = {r.system: r for r in self._remotes if r.channel is channel}
            for message, peer in channel.receive(now_s):
                remote = remotes.get(message.get_srcSystem())
                if remote is None:
                    self.bridge.counts["foreign_messages"] += 1
                elif message.get_srcComponent() == AUTOPILOT_COMPONENT:  # not its camera or gimbal
                    if now_s - remote.heard_s > MODE_REPORT_TIMEOUT_S:
                        self._chores_at_s = -math.inf
                    remote.peer, remote.heard_s = peer, now_s
                    self._read(remote, message)
        if now_s - self._chores_at_s >= CHORES_S:
            self._chores_at_s = now_s
            for remote in self._remotes:
                self._do_chores(remote)

    def status(self) -> dict[str, str]:
        values = {f"{r.role}_latency_ms": f"{1e3 * r.clock.latency_s:.0f}" for r in self._remotes}
        errors = [channel.transport.error for channel in self._channels]
        return {**values, "connection_error": "; ".join(filter(None, errors)) or "none"}

    def close(self) -> None:
        for channel in self._channels:
            channel.transport.close()

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        if heading is None:
            rate = float(frames.yaw_rate_enu_to_ned(command.yaw_rate))
            mask, turn = VELOCITY_AND_YAW_RATE, (0.0, rate)
        else:
            mask, turn = VELOCITY_AND_YAW, (float(frames.yaw_enu_to_ned(heading)), 0.0)
        message = mav.MAVLink_set_position_target_local_ned_message(
            int(self._now_s * 1e3) % 2**32,
            *(self._own.system, AUTOPILOT_COMPONENT, mav.MAV_FRAME_LOCAL_NED, mask),
            *(0, 0, 0, *frames.enu_to_ned(command.velocity), 0, 0, 0, *turn),
        )
        self._send(self._own, message)

    def request_mode(self, mode: str) -> None:
        assert self.bridge.vehicle.firmware is not None
        self._command(self._own, DO_SET_MODE, *self.bridge.vehicle.firmware.mode_parameters(mode))

    def _read(self, remote: _Remote, message: Any) -> None:
        kind, now_s = message.get_type(), self._now_s
        if message.get_msgId() == self._position_id:
            remote.positions += 1
            self.bridge.report_sample(remote.role, self._sample(remote, message))
        elif kind == "ATTITUDE":
            remote.attitudes += 1
            remote.attitude = message
        elif kind == "TIMESYNC":
            round_trip_s = now_s - message.ts1 / 1e9
            if message.tc1 and 0 <= round_trip_s < MAX_ROUND_TRIP_S:
                remote.clock.note_round_trip(round_trip_s)
        elif kind == "HOME_POSITION" and remote is self._own:
            home = message.latitude / 1e7, message.longitude / 1e7, message.altitude / 1e3
            self.bridge.frame.offer_home(home)
        elif kind == "HEARTBEAT" and remote is self._own:
            known = (f for f in FIRMWARES.values() if f.autopilot_id == message.autopilot)
            firmware = next(known, None) if message.type in COPTER_TYPES else None
            mode = firmware.mode_name(message.custom_mode) if firmware else "unknown"
            armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
            self.bridge.report_mode(firmware, mode, armed, now_s)

    def _sample(self, remote: _Remote, message: Any) -> Sample | None:
        if self._options.geodetic:
            position = message.lat / 1e7, message.lon / 1e7, message.alt / 1e3
            velocity = frames.ned_to_enu((message.vx, message.vy, message.vz)) / 100
        else:
            position = tuple(frames.ned_to_enu((message.x, message.y, message.z)).tolist())
            velocity = frames.ned_to_enu((message.vx, message.vy, message.vz))
        time_s = remote.clock.measured_at(message.time_boot_ms / 1e3, self._now_s)
        attitude, yaw, yaw_rate = remote.attitude, 0.0, 0.0
        since_s = (message.time_boot_ms - attitude.time_boot_ms) / 1e3 if attitude else math.inf
        if abs(since_s) <= ATTITUDE_TIMEOUT_S:
            rate = euler_yaw_rate(
                attitude.roll, attitude.pitch, attitude.pitchspeed, attitude.yawspeed
            )
            if not math.isfinite(attitude.yaw + rate):
                return None
            yaw = float(frames.yaw_ned_to_enu(attitude.yaw + rate * since_s))
            yaw_rate = float(frames.yaw_rate_ned_to_enu(rate))
        elif remote is self._own:  # nothing depends on which way the target faces
            return None
        return Sample(State(position, velocity, yaw, yaw_rate), time_s, self._options.geodetic)

    def _do_chores(self, remote: _Remote) -> None:
        """Say that we are here, and ask again for what a restart has made the vehicle forget."""
        heartbeat = mav.MAVLink_heartbeat_message(
            mav.MAV_TYPE_ONBOARD_CONTROLLER,
            mav.MAV_AUTOPILOT_INVALID,
            0,
            0,
            mav.MAV_STATE_ACTIVE,
            3,
        )
        own = self._own
        if remote is own or (remote.channel, remote.peer) != (own.channel, own.peer):
            self._send(remote, heartbeat)
        if self._now_s - remote.heard_s <= MODE_REPORT_TIMEOUT_S:
            self._send(remote, mav.MAVLink_timesync_message(0, int(self._now_s * 1e9)))
            rate_hz = self._options.telemetry_hz
            for message_id, count in (
                (mav.MAVLINK_MSG_ID_ATTITUDE, remote.attitudes),
                (self._position_id, remote.positions),
            ):
                if count < 0.7 * rate_hz * CHORES_S:
                    interval_us = round(1e6 / rate_hz)
                    self._command(remote, mav.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, interval_us)
            if remote is self._own and self._options.geodetic and self.bridge.frame.follows_home:
                self._command(remote, mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HOME_POSITION)
        remote.positions = remote.attitudes = 0

    def _command(self, remote: _Remote, command: int, *parameters: float) -> None:
        unused = (0,) * (7 - len(parameters))
        message = mav.MAVLink_command_long_message(
            remote.system, AUTOPILOT_COMPONENT, command, 0, *parameters, *unused
        )
        self._send(remote, message)

    def _send(self, remote: _Remote, message: Any) -> None:
        # As a part of the pursuer: with a ground station's id we would mask the loss of one.
        remote.channel.send(message, self._own.system, COMPANION_COMPONENT, remote.peer)
