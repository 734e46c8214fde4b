"""One topic's newest state, and whether it may be flown on. Times are ROS time in seconds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import State
from narcp_ros.estimation.estimate import Measurement, StateEstimate
from narcp_ros.estimation.odometry import (
    InvalidState,
    finite_xyz,
    stamp_seconds,
    state_from_odometry,
)
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.tracker import NOTHING, Tracker

REST_WAIT_S = 0.3  # for the whole message, after an incomplete one


class Incomplete(InvalidState):
    """A message that its driver may follow with a whole one."""


def declared_noise_m(variances: Sequence[float], most_m: float) -> tuple[float, float]:
    """Level and vertical noise, from a covariance's diagonal. Negative and NaN mean unknown."""
    if not most_m:
        return 0.0, 0.0
    east_m, north_m, up_m = (math.sqrt(value) if value > 0 else 0.0 for value in variances)
    if (level_m := max(east_m, north_m)) > most_m:
        raise InvalidState(
            Reason.NO_FIX,
            f"its covariance says that it may be {level_m:.3g} m off; check the sensor, "
            "or raise max_position_noise",
        )
    return level_m, up_m if up_m <= most_m else math.inf


class Stream(ABC):
    """The newest message by its stamp counts: a bad one is a fault until a good one follows."""

    def __init__(self, topic: str, timeout_s: float, sources: Sources, own: bool = False) -> None:
        self.topic, self.timeout_s = topic, timeout_s
        self._sources, self._own = sources, own
        self.accepted = self.rejected = self.out_of_order = 0
        self.clear()

    def clear(self) -> None:
        self.tracker = self._new_tracker(
            self._sources.accept_leaps in ("all", None if self._own else "target")
        )
        self.arrival_s = -math.inf
        self._stamp_s = -math.inf
        self._rival = False
        self._incomplete: tuple[float, Fault] | None = None
        self._newest: StateEstimate | Fault = self._fault(
            Reason.STATE_MISSING, "nothing has arrived; check the topic's name and publisher"
        )

    def _new_tracker(self, accepts_leaps: bool) -> Tracker:
        return Tracker(self.topic, self.timeout_s, accepts_leaps, own=self._own)

    @abstractmethod
    def _read(self, message: Any) -> Measurement:
        """What the message says, or InvalidState."""

    def note_other_publisher(self) -> None:
        """The next message is from another publisher than the last."""
        self._rival = True

    def feed(self, message: Any, arrival_s: float) -> None:
        stamp_s = stamp_seconds(message.header.stamp)
        rival, self._rival = self._rival, False
        if stamp_s <= self._stamp_s and arrival_s - self.arrival_s <= self.timeout_s:
            self.out_of_order += 1
            with suppress(InvalidState):
                self.tracker.compare(self._read(message), stamp_s, arrival_s, rival)
            return
        self.arrival_s = arrival_s
        try:
            if (ahead_s := stamp_s - arrival_s) > self.timeout_s:
                raise InvalidState(
                    Reason.STATE_FROM_FUTURE,
                    f"its stamp is {ahead_s:.2f} s ahead; synchronise the clocks, "
                    "and check use_sim_time",
                )
            frame = message.header.frame_id.lstrip("/")
            self._newest = self.tracker.update(
                self._read(message), stamp_s, arrival_s, frame, rival
            )
        except InvalidState as error:  # its stamp is not kept: that would lock out good messages
            self.rejected += 1
            fault = self._fault(error.fault.reason, error.fault.detail)
            if isinstance(error, Incomplete) and isinstance(self._newest, StateEstimate):
                self._incomplete = self._incomplete or (arrival_s, fault)
            else:
                self._newest, self._incomplete = fault, None
            return
        self._stamp_s, self._incomplete = stamp_s, None
        self.accepted += 1

    def is_silent(self, now_s: float) -> bool:
        return now_s - self.arrival_s > self.timeout_s

    def newest(self, now_s: float) -> StateEstimate | Fault:
        quiet_s, age_s = now_s - self.arrival_s, now_s - self._stamp_s
        old = isinstance(self._newest, StateEstimate) and age_s > self.timeout_s
        if (self.is_silent(now_s) and math.isfinite(quiet_s)) or (old and quiet_s > age_s / 2):
            cause = f"silent for {quiet_s:.2f} s; check its publisher and the link"
        elif self._incomplete and (old or now_s - self._incomplete[0] > REST_WAIT_S):
            return self._incomplete[1]
        elif old:
            cause = (
                f"its stamp is {age_s:.2f} s old; check its publisher, the clocks and use_sim_time"
            )
        else:
            return self._newest
        return self._fault(Reason.STATE_STALE, cause)

    def _fault(self, reason: Reason, cause: str) -> Fault:
        return Fault(reason, f"{self.topic}: {cause}.")


class OdometryStream(Stream):
    @property
    def twist_frame(self) -> str:
        return self._sources.uav_twist_frame if self._own else self._sources.target_twist_frame

    def twist_warning(self) -> str | None:
        if not self.tracker.twist_check.disagrees:
            return None
        other = "world" if self.twist_frame == "body" else "body"
        return (
            f"{self.topic}: its twist disagrees with its change of position, so the positions are "
            f"trusted. If the twist is in the {other} frame, set "
            f"{'uav' if self._own else 'target'}_twist_frame to {other}."
        )

    def _read(self, message: Any) -> Measurement:
        state, spread = state_from_odometry(message, self.twist_frame), message.pose.covariance
        variances = (spread[0], spread[7], spread[14])
        return Measurement(
            state, True, declared_noise_m(variances, self._sources.max_position_noise)
        )


class PoseStream(Stream):
    """PoseStamped. Only the position is read: pursuit has no use for the target's attitude."""

    def _read(self, message: Any) -> Measurement:
        position, q = finite_xyz(message.pose.position, "position"), message.pose.orientation
        if not any((*position, q.x, q.y, q.z, q.w)):
            raise InvalidState(Reason.NO_FIX, NOTHING)
        noise_m = self._sources.target_position_noise
        return Measurement(State(position), False, (noise_m, noise_m))
