"""One topic's newest state, and whether it may be flown on. Times are ROS time in seconds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.geodesy import geodetic_to_enu, is_fix
from narcp_ros.core.state import State, Vector
from narcp_ros.estimation.odometry import (
    InvalidState,
    finite_xyz,
    stamp_seconds,
    state_from_odometry,
)
from narcp_ros.estimation.tracker import PositionTracker
from narcp_ros.estimation.twist_check import TwistCheck


def advanced(state: State, seconds: float) -> State:
    """`States.advanced` for one state, without numpy's overhead."""
    (x, y, z), (vx, vy, vz) = state.position, state.velocity
    position = (x + vx * seconds, y + vy * seconds, z + vz * seconds)
    yaw = math.remainder(state.yaw + state.yaw_rate * seconds, math.tau)
    return State(position, state.velocity, yaw, state.yaw_rate)


@dataclass(frozen=True)
class Sample:
    state: State
    stamp_s: float
    frame: str

    def at(self, time_s: float) -> State:
        """Moved forward to that time. A stamp a little ahead of it moves nothing."""
        return advanced(self.state, max(time_s - self.stamp_s, 0.0))


class Stream(ABC):
    """The newest message by its stamp counts: a bad one is a fault until a good one follows."""

    def __init__(self, topic: str, timeout_s: float) -> None:
        self.topic, self.timeout_s = topic, timeout_s
        self.accepted = self.rejected = self.out_of_order = 0
        self.clear()

    def clear(self) -> None:
        self.arrival_s = -math.inf
        self._stamp_s = -math.inf
        self._newest: Sample | Fault = self._fault(
            Reason.STATE_MISSING, "nothing has arrived; check the topic's name and publisher"
        )

    @abstractmethod
    def _read(self, message: Any, stamp_s: float) -> State:
        """The message's state, or InvalidState."""

    def feed(self, message: Any, arrival_s: float) -> None:
        stamp_s = stamp_seconds(message.header.stamp)
        if stamp_s <= self._stamp_s and arrival_s - self.arrival_s <= self.timeout_s:
            self.out_of_order += 1
            return
        self.arrival_s = arrival_s
        try:
            if (ahead_s := stamp_s - arrival_s) > self.timeout_s:
                # Its stamp is not kept: it would put every good message out of order.
                raise InvalidState(
                    Reason.STATE_FROM_FUTURE,
                    f"its stamp is {ahead_s:.2f} s ahead; synchronise the clocks, "
                    "and check use_sim_time",
                )
            self._stamp_s, frame = stamp_s, message.header.frame_id.lstrip("/")
            self._newest = Sample(self._read(message, stamp_s), stamp_s, frame)
            self.accepted += 1
        except InvalidState as error:
            self._newest = self._fault(error.fault.reason, error.fault.detail)
            self.rejected += 1

    def is_silent(self, now_s: float) -> bool:
        return now_s - self.arrival_s > self.timeout_s

    def newest(self, now_s: float) -> Sample | Fault:
        if self.is_silent(now_s) and math.isfinite(self.arrival_s):
            cause = f"silent for {now_s - self.arrival_s:.2f} s; check its publisher and the link"
        elif isinstance(self._newest, Sample) and now_s - self._stamp_s > self.timeout_s:
            cause = (
                f"its stamp is {now_s - self._stamp_s:.2f} s old; check its publisher, "
                "the clocks and use_sim_time"
            )
        else:
            return self._newest
        return self._fault(Reason.STATE_STALE, cause)

    def _fault(self, reason: Reason, cause: str) -> Fault:
        return Fault(reason, f"{self.topic}: {cause}.")


class OdometryStream(Stream):
    def __init__(self, topic: str, timeout_s: float, twist_frame: str = "body") -> None:
        super().__init__(topic, timeout_s)
        self.twist_frame = twist_frame
        self.twist_check = TwistCheck()

    def _read(self, message: Any, stamp_s: float) -> State:
        state = state_from_odometry(message, self.twist_frame)
        self.twist_check.update(state, stamp_s)
        return state


class PoseStream(Stream):
    """PoseStamped. Only the position is read: pursuit has no use for the target's attitude."""

    def __init__(self, topic: str, timeout_s: float, noise_m: float) -> None:
        self._tracker = PositionTracker(noise_m)
        super().__init__(topic, timeout_s)

    def clear(self) -> None:
        super().clear()
        self._tracker.reset()
        self._tracked_s = -math.inf

    def _position(self, message: Any) -> Vector:
        return finite_xyz(message.pose.position, "position")

    def _read(self, message: Any, stamp_s: float) -> State:
        position = self._position(message)
        if stamp_s - self._tracked_s > 2 * self.timeout_s:
            self._tracker.reset()
        self._tracked_s = stamp_s
        if (state := self._tracker.update(position, stamp_s)) is None:
            raise InvalidState(Reason.STATE_MISSING, "its position jumped; waiting for the next")
        return state


@dataclass(frozen=True)
class Anchor:
    """One place, known both on the Earth and in the odometry's frame."""

    fix: Vector
    position: Vector


def read_fix(message: Any) -> Vector:
    """A NavSatFix's latitude, longitude and altitude, or InvalidState."""
    fix = (message.latitude, message.longitude, message.altitude)
    if message.status.status == -1:  # NO_FIX. Drivers that never set it leave 0 or -2, UNKNOWN
        raise InvalidState(Reason.NO_FIX, "the receiver has no fix; wait for satellites")
    if not is_fix(fix):
        raise InvalidState(
            Reason.STATE_NOT_FINITE, "latitude, longitude and altitude are not a place on Earth"
        )
    return fix


class FixStream(PoseStream):
    """NavSatFix, brought into the odometry's frame through `anchor`."""

    anchor: Anchor | None = None

    def _position(self, message: Any) -> Vector:
        fix = read_fix(message)
        if self.anchor is None:
            raise InvalidState(
                Reason.NO_FIX, "it cannot be placed; publish uav/fix or narcp/origin as well"
            )
        return np.add(self.anchor.position, geodetic_to_enu(fix, self.anchor.fix))
