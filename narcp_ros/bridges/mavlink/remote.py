"""One vehicle as the MAVLink bridge hears it, and what the bridge must still ask of it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from narcp_ros.bridges.bridge import Role
from narcp_ros.bridges.firmware import Firmware
from narcp_ros.bridges.health import EXTENDED_SYS_STATE, HEALTH_HZ
from narcp_ros.bridges.mavlink import messages
from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.transport import Peer
from narcp_ros.bridges.telemetry import (
    ATTITUDE_TIMEOUT_S,
    DISTANCE_SENSOR,
    RANGE_HZ,
    ReportedRange,
    ReportedState,
    VehicleClock,
    euler_yaw_rate,
)
from narcp_ros.core import frames
from narcp_ros.core.state import State

CHORES_S = 1.0
BATTERY_HZ = 1.0
PARAMETERS_S = 10.0  # so that one which was changed in a ground station is seen
HURRIED_PARAMETERS_S = 2.0
NO_SIGNAL = 1  # a rangefinder's signal_quality; 0 is unknown


@dataclass
class Remote:
    role: Role
    system: int
    channel: Channel
    geodetic: bool
    peer: Peer = None
    heard_s: float = -math.inf
    firmware: Firmware | None = None
    clock: VehicleClock = field(default_factory=VehicleClock)
    attitude: Any = None
    heard: Counter[int] = field(default_factory=Counter)  # by id, since the last `requests`
    parameters_at_s: float = -math.inf
    ranges_asked_s: float = -math.inf

    @property
    def position_id(self) -> int:
        name = "GLOBAL_POSITION_INT" if self.geodetic else "LOCAL_POSITION_NED"
        return int(getattr(mav, f"MAVLINK_MSG_ID_{name}"))

    def requests(self, rate_hz: float, now_s: float, hurry: bool) -> Iterator[Any]:
        """Call every `CHORES_S`. It asks again for what a restart has made the vehicle forget."""
        heard, self.heard = self.heard, Counter()
        # Health first, so that no position comes before the word on it.
        wanted = {self.firmware.estimator_message: HEALTH_HZ} if self.firmware else {}
        if self.role == "uav":
            wanted |= {EXTENDED_SYS_STATE: HEALTH_HZ, mav.MAVLINK_MSG_ID_SYS_STATUS: BATTERY_HZ}
        wanted |= {mav.MAVLINK_MSG_ID_ATTITUDE: rate_hz, self.position_id: rate_hz}
        for message_id, hz in wanted.items():
            if heard[message_id] < 0.7 * hz * CHORES_S:
                yield self.interval(message_id, hz)
        lacks_ranges = self.role == "uav" and heard[DISTANCE_SENSOR] < 0.7 * RANGE_HZ * CHORES_S
        if lacks_ranges and now_s - self.ranges_asked_s >= PARAMETERS_S:  # most have no rangefinder
            self.ranges_asked_s = now_s
            yield self.interval(DISTANCE_SENSOR, RANGE_HZ)
        period_s = HURRIED_PARAMETERS_S if hurry else PARAMETERS_S
        if self.firmware and now_s - self.parameters_at_s >= period_s:
            self.parameters_at_s = now_s
            for name in self.firmware.parameters:
                yield messages.parameter_request(self.system, name)

    def interval(self, message_id: int, rate_hz: float) -> Any:
        """A rate of 0 asks for the vehicle's default."""
        interval_us = round(1e6 / rate_hz) if rate_hz else 0
        return messages.command(
            self.system, mav.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, interval_us
        )

    def once(self, message_id: int) -> Any:
        return messages.command(self.system, mav.MAV_CMD_REQUEST_MESSAGE, message_id)

    def state(self, message: Any, now_s: float) -> ReportedState | None:
        """From a position message and the newest attitude."""
        if self.geodetic:
            position = message.lat / 1e7, message.lon / 1e7, message.alt / 1e3
            velocity = frames.ned_to_enu((message.vx, message.vy, message.vz)) / 100
        else:
            position = tuple(frames.ned_to_enu((message.x, message.y, message.z)).tolist())
            velocity = frames.ned_to_enu((message.vx, message.vy, message.vz))
        time_s = self.clock.measured_at(message.time_boot_ms / 1e3, now_s)
        attitude, yaw, yaw_rate, tilt_rad = self.attitude, 0.0, 0.0, (0.0, 0.0)
        since_s = (message.time_boot_ms - attitude.time_boot_ms) / 1e3 if attitude else math.inf
        if abs(since_s) <= ATTITUDE_TIMEOUT_S:
            rate = euler_yaw_rate(
                attitude.roll, attitude.pitch, attitude.pitchspeed, attitude.yawspeed
            )
            if not math.isfinite(attitude.yaw + rate):
                return None
            yaw = float(frames.yaw_ned_to_enu(attitude.yaw + rate * since_s))
            yaw_rate = float(frames.yaw_rate_ned_to_enu(rate))
            tilt_rad = attitude.roll, -attitude.pitch
        elif self.role == "uav":  # nothing depends on which way the target faces
            return None
        state = State(position, velocity, yaw, yaw_rate)
        return ReportedState(state, time_s, self.geodetic, tilt_rad)

    def range(self, message: Any, now_s: float) -> ReportedRange:
        """From a DISTANCE_SENSOR."""
        lost = message.signal_quality == NO_SIGNAL or not message.current_distance
        range_m = math.inf if lost else message.current_distance / 100
        span_m = message.min_distance / 100, message.max_distance / 100
        return ReportedRange(range_m, span_m, now_s - self.clock.latency_s)
