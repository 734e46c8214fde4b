"""Both drones' states at the time of a decision, from whichever topics there are."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import State
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds
from narcp_ros.estimation.streams import (
    Anchor,
    FixStream,
    OdometryStream,
    PoseStream,
    Sample,
    Stream,
    advanced,
    read_fix,
)

TARGET_SOURCES = ("auto", "odom", "pose", "fix")


@dataclass(frozen=True)
class Sources:
    """Each field is the policy node's parameter of that name."""

    state_timeout: float = 0.5
    fix_timeout: float = 1.5
    target_source: str = "auto"
    target_position_noise: float = 0.05
    uav_twist_frame: str = "body"
    target_twist_frame: str = "body"


@dataclass(frozen=True)
class Situation:
    """Both states at `time_s`, and the stamps that they were moved forward from."""

    own: State
    target: State
    time_s: float
    frame: str
    own_stamp_s: float
    target_stamp_s: float


class Estimator:
    """Feed messages to `own` and to `targets[source]`, then ask for the `situation`."""

    def __init__(self, sources: Sources | None = None) -> None:
        sources = sources or Sources()
        timeout_s, noise_m = sources.state_timeout, sources.target_position_noise
        self.own = OdometryStream("uav/odom", timeout_s, sources.uav_twist_frame)
        self._fix = FixStream("target/fix", sources.fix_timeout, noise_m)
        best_first: dict[str, Stream] = {
            "odom": OdometryStream("target/odom", timeout_s, sources.target_twist_frame),
            "pose": PoseStream("target/pose", timeout_s, noise_m),
            "fix": self._fix,
        }
        self.targets = {
            name: stream
            for name, stream in best_first.items()
            if sources.target_source in ("auto", name)
        }

    @property
    def streams(self) -> list[Stream]:
        return [self.own, *self.targets.values()]

    def clear(self) -> None:
        """Forget every state, as after a jump of the clock."""
        for stream in self.streams:
            stream.clear()

    def feed_own_fix(self, message: Any, arrival_s: float) -> None:
        """The drone's own NavSatFix ties the Earth to its odometry."""
        own, stamp_s = self.own.newest(arrival_s), stamp_seconds(message.header.stamp)
        if isinstance(own, Sample) and abs(stamp_s - own.stamp_s) <= self._fix.timeout_s:
            with suppress(InvalidState):  # the last anchor still holds
                then = advanced(own.state, stamp_s - own.stamp_s)
                self._fix.anchor = Anchor(read_fix(message), then.position)

    def feed_origin(self, message: Any, _arrival_s: float) -> None:
        """A NavSatFix of the zero of the odometry's frame."""
        with suppress(InvalidState):
            self._fix.anchor = Anchor(read_fix(message), (0.0, 0.0, 0.0))

    def target_stream(self, now_s: float) -> Stream:
        """The best source that is being heard, or else the last one that was."""
        for stream in self.targets.values():
            if not stream.is_silent(now_s):
                return stream
        return max(self.targets.values(), key=lambda stream: stream.arrival_s)

    def situation(self, now_s: float) -> Situation | Fault:
        own = self.own.newest(now_s)
        if isinstance(own, Fault):
            return own
        stream = self.target_stream(now_s)
        target = stream.newest(now_s)
        if isinstance(target, Fault):
            return target
        if target.frame != own.frame and stream is not self._fix:
            return Fault(
                Reason.FRAME_MISMATCH,
                f"{self.own.topic} is in the frame {own.frame!r:.60} and {stream.topic} in "
                f"{target.frame!r:.60}; publish both in one ENU frame.",
            )
        return Situation(
            own.at(now_s), target.at(now_s), now_s, own.frame, own.stamp_s, target.stamp_s
        )

    def warnings(self) -> list[str]:
        """What looks wrong, but is no reason to stop."""
        return [
            f"{stream.topic}: its twist disagrees with its change of position. If the twist is in "
            f"the {other} frame, set {stream.topic.split('/')[0]}_twist_frame to {other}."
            for stream in self.streams
            if isinstance(stream, OdometryStream) and stream.twist_check.disagrees
            for other in ["world" if stream.twist_frame == "body" else "body"]
        ]
