"""The bridge's side of MAVLink: it reads both vehicles, and commands only the pursuer."""

import math
from dataclasses import dataclass, field
from typing import Any

from narcp_ros.bridges.bridge import Bridge, Publish
from narcp_ros.bridges.engagement import Phase, Rules
from narcp_ros.bridges.firmware import (
    AUTOPILOT_COMPONENT,
    COMPANION_COMPONENT,
    DO_SET_MODE,
    FAILSAFE_STATES,
)
from narcp_ros.bridges.goals import GOAL_MESSAGE, GoalWatch
from narcp_ros.bridges.health import Estimate, is_landed
from narcp_ros.bridges.mavlink import messages
from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.remote import CHORES_S, Remote
from narcp_ros.bridges.mavlink.transport import connect
from narcp_ros.bridges.telemetry import SharedFrame
from narcp_ros.bridges.vehicle_report import MODE_REPORT_TIMEOUT_S
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError

PING_S = 0.095  # five ticks of the node; the answers show that the pursuer hears us
MODE_POLL_S = 0.195  # by itself, PX4 tells its mode only once a second
MAX_ROUND_TRIP_S = 2.0
UNSIGNED = "Messages arrive without a valid signature; give the vehicle and the bridge one key"


@dataclass(frozen=True)
class MavlinkOptions:
    connection: str = "udpin:127.0.0.1:14540"
    target_connection: str = ""  # empty: the same as the pursuer's
    system_id: int = 1
    target_system_id: int = 2  # 0: something else publishes the target
    telemetry_hz: float = 25.0
    geodetic: bool = True
    key: bytes | None = field(default=None, repr=False)  # for signing
    target_key: bytes | None = field(default=None, repr=False)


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
        if shared and options.target_system_id and options.key != options.target_key:
            raise NarcpError(
                "One connection has one signing key; give the target a target_connection of its "
                "own, or leave target_signing_key_file empty."
            )
        self._options = options
        self.bridge = bridge = Bridge(self, frame, rules, publish, options.geodetic)
        bridge.counts["foreign_messages"] = 0
        self._channels = [Channel(connect(options.connection), bridge.counts, options.key)]
        self._own = Remote("uav", options.system_id, self._channels[0], options.geodetic)
        self._remotes = [self._own]
        if system := options.target_system_id:
            if not shared:
                transport = connect(options.target_connection)
                self._channels.append(Channel(transport, bridge.counts, options.target_key))
            self._remotes.append(Remote("target", system, self._channels[-1], options.geodetic))
        self._now_s = 0.0
        self._chores_at_s = self._ping_at_s = self._mode_poll_at_s = -math.inf
        self._goals = GoalWatch(bridge.engagement, bridge.vehicle, options.telemetry_hz)

    def poll(self, now_s: float) -> None:
        self._now_s = now_s
        for channel in self._channels:
            remotes = {r.system: r for r in self._remotes if r.channel is channel}
            for message, peer in channel.receive(now_s):
                remote = remotes.get(message.get_srcSystem())
                if remote is None:
                    self.bridge.counts["foreign_messages"] += 1
                elif message.get_srcComponent() == AUTOPILOT_COMPONENT:  # not its camera or gimbal
                    if not self._is_heard(remote):
                        self._chores_at_s = -math.inf
                    remote.peer, remote.heard_s = peer, now_s
                    self._read(remote, message)
        if now_s - self._chores_at_s >= CHORES_S:
            self._chores_at_s = now_s
            for remote in self._remotes:
                self._do_chores(remote)
        if self._is_heard(self._own):
            self._watch_pursuer()

    def status(self) -> dict[str, str]:
        values = {f"{r.role}_latency_ms": f"{1e3 * r.clock.latency_s:.0f}" for r in self._remotes}
        errors = [channel.transport.error for channel in self._channels]
        for remote in self._remotes:
            dropping = self._now_s - remote.channel.unsigned_at_s < MODE_REPORT_TIMEOUT_S
            if dropping and not self._is_heard(remote) and UNSIGNED not in errors:
                errors.append(UNSIGNED)
        return {**values, "connection_error": "; ".join(filter(None, errors)) or "none"}

    def close(self) -> None:
        for channel in self._channels:
            channel.transport.close()

    def send_setpoint(self, command: Command, heading: float | None) -> None:
        self._send(self._own, messages.setpoint(self._own.system, command, heading, self._now_s))

    def request_mode(self, mode: str) -> None:
        assert self.bridge.vehicle.firmware is not None
        parameters = self.bridge.vehicle.firmware.mode_parameters(mode)
        self._send(self._own, messages.command(self._own.system, DO_SET_MODE, *parameters))

    def _is_heard(self, remote: Remote) -> bool:
        return self._now_s - remote.heard_s <= MODE_REPORT_TIMEOUT_S

    def _read(self, remote: Remote, message: Any) -> None:
        kind, now_s, bridge = message.get_type(), self._now_s, self.bridge
        remote.heard[message.get_msgId()] += 1
        if message.get_msgId() == remote.position_id:
            bridge.report_state(remote.role, remote.state(message, now_s))
        elif kind == "ATTITUDE":
            remote.attitude = message
        elif kind in ("EKF_STATUS_REPORT", "ESTIMATOR_STATUS"):
            bridge.report_estimate(remote.role, Estimate.from_flags(message.flags))
        elif kind == "TIMESYNC":
            round_trip_s = now_s - message.ts1 / 1e9
            if message.tc1 and -1e-6 < round_trip_s < MAX_ROUND_TRIP_S:
                remote.clock.note_round_trip(round_trip_s)
                if remote is self._own:
                    bridge.report_answer(now_s)
        elif kind == "PARAM_VALUE":
            wanted = remote.firmware and message.param_id in remote.firmware.parameters
            if wanted and math.isfinite(
                value := messages.parameter_value(message, remote.firmware)
            ):
                bridge.parameters[remote.role][message.param_id] = value
        elif kind == "HEARTBEAT":
            self._read_heartbeat(remote, message)
        elif kind == "EXTENDED_SYS_STATE" and remote is self._own:
            bridge.report_landed(is_landed(message.landed_state), now_s)
        elif kind == "SYS_STATUS" and remote is self._own:
            bridge.report_battery(message.battery_remaining / 100, now_s)
        elif kind == "DISTANCE_SENSOR" and remote is self._own:
            if message.orientation == mav.MAV_SENSOR_ROTATION_PITCH_270:
                bridge.report_range(remote.range(message, now_s))
        elif kind == "HOME_POSITION" and remote is self._own:
            home = message.latitude / 1e7, message.longitude / 1e7, message.altitude / 1e3
            bridge.frame.offer_home(home)
        elif message.get_msgId() == GOAL_MESSAGE and remote is self._own:
            bridge.report_goal(now_s)

    def _read_heartbeat(self, remote: Remote, message: Any) -> None:
        remote.firmware = messages.firmware_of(message)
        if remote is self._own:
            firmware = messages.copter_firmware_of(message)
            mode = firmware.mode_name(message.custom_mode) if firmware else "unknown"
            armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
            failsafe = message.system_status in FAILSAFE_STATES
            self.bridge.report_mode(firmware, mode, armed, self._now_s, failsafe)

    def _do_chores(self, remote: Remote) -> None:
        own = self._own
        if remote is own or (remote.channel, remote.peer) != (own.channel, own.peer):
            self._send(remote, messages.heartbeat(mav.MAV_TYPE_ONBOARD_CONTROLLER))
        if not self._is_heard(remote):
            return
        # A parameter that somebody is mending, or whose answer was lost, holds up the flight.
        hurry = remote is own and bool(self.bridge.engagement.failed_checks)
        for request in remote.requests(self._options.telemetry_hz, self._now_s, hurry):
            self._send(remote, request)
        if remote is not own:
            self._ping(remote)
        elif self._options.geodetic and self.bridge.frame.follows_home:
            self._send(own, own.once(mav.MAVLINK_MSG_ID_HOME_POSITION))

    def _watch_pursuer(self) -> None:
        own, now_s = self._own, self._now_s
        if now_s - self._ping_at_s >= PING_S:
            self._ping_at_s = now_s
            self._ping(own)
        enabled = self.bridge.engagement.phase is not Phase.DISABLED
        if enabled and now_s - self._mode_poll_at_s >= MODE_POLL_S:
            self._mode_poll_at_s = now_s
            self._send(own, own.once(mav.MAVLINK_MSG_ID_HEARTBEAT))
        if (rate_hz := self._goals.rate_to_ask(now_s)) is not None:
            self._send(own, own.interval(GOAL_MESSAGE, rate_hz))

    def _ping(self, remote: Remote) -> None:
        self._send(remote, mav.MAVLink_timesync_message(0, int(self._now_s * 1e9)))

    def _send(self, remote: Remote, message: Any) -> None:
        # As a part of the pursuer: with a ground station's id we would mask the loss of one.
        remote.channel.send(message, self._own.system, COMPANION_COMPONENT, remote.peer)
