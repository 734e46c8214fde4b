"""The drone's and its targets' states at a decision, from whichever topics there are."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import State
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds
from narcp_ros.estimation.sources import TARGET_SOURCES, Sources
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

__all__ = ["FIRST", "TARGET_SOURCES", "Estimator", "Situation", "Sources"]

FIRST = ""  # in place of a name: the first target


@dataclass(frozen=True)
class Situation:
    """The states at `time_s`, and the stamps that they were moved forward from."""

    own: State
    target: State | None  # the one in use
    time_s: float
    frame: str
    own_stamp_s: float
    target_stamp_s: float  # with no target in use, `time_s`
    targets: Mapping[str, State] = field(default_factory=dict)  # all that are known, in order
    lost: Mapping[str, Fault] = field(default_factory=dict)  # the rest, and why
    in_use: str | None = None


class Estimator:
    """Feed messages to `own` and to `named[name][source]`, then ask for the `situation`."""

    def __init__(self, sources: Sources | None = None) -> None:
        sources = sources or Sources()
        self._fix_timeout_s = sources.fix_timeout
        self.own = OdometryStream("uav/odom", sources.state_timeout, sources.uav_twist_frame)
        self.named = {name: _streams(at, sources) for name, at in sources.prefixes().items()}
        self.names = tuple(self.named)
        self.targets = self.named[self.names[0]]  # the first target's streams

    @property
    def streams(self) -> list[Stream]:
        return [self.own, *(stream for each in self.named.values() for stream in each.values())]

    def clear(self) -> None:
        """Forget every state, as after a jump of the clock."""
        for stream in self.streams:
            stream.clear()

    def resume(self) -> None:
        """Accept the positions as they are now, after a leap. Any thread may call it."""

    def feed_own_fix(self, message: Any, arrival_s: float) -> None:
        """The drone's own NavSatFix ties the Earth to its odometry."""
        own, stamp_s = self.own.newest(arrival_s), stamp_seconds(message.header.stamp)
        if isinstance(own, Sample) and abs(stamp_s - own.stamp_s) <= self._fix_timeout_s:
            with suppress(InvalidState):  # the last anchor still holds
                then = advanced(own.state, stamp_s - own.stamp_s)
                self._set_anchor(Anchor(read_fix(message), then.position))

    def feed_origin(self, message: Any, _arrival_s: float) -> None:
        """A NavSatFix of the zero of the odometry's frame."""
        with suppress(InvalidState):
            self._set_anchor(Anchor(read_fix(message), (0.0, 0.0, 0.0)))

    def _set_anchor(self, anchor: Anchor) -> None:
        for stream in self.streams:
            if isinstance(stream, FixStream):
                stream.anchor = anchor

    def target_stream(self, now_s: float, name: str = FIRST) -> Stream:
        """The target's best source that is being heard, or else the last one that was."""
        streams = self.named[name or self.names[0]].values()
        for stream in streams:
            if not stream.is_silent(now_s):
                return stream
        return max(streams, key=lambda stream: stream.arrival_s)

    def situation(self, now_s: float, in_use: str | None = FIRST) -> Situation | Fault:
        """A fault if the drone's own state is lost, or that of the target `in_use`."""
        own = self.own.newest(now_s)
        if isinstance(own, Fault):
            return own
        found = {name: self._target(name, own, now_s) for name in self.names}
        in_use = self.names[0] if in_use == FIRST else in_use
        used = found[in_use] if in_use else None
        if isinstance(used, Fault):
            return used
        known = {name: each.at(now_s) for name, each in found.items() if isinstance(each, Sample)}
        return Situation(
            own=own.at(now_s),
            target=known[in_use] if in_use else None,
            time_s=now_s,
            frame=own.frame,
            own_stamp_s=own.stamp_s,
            target_stamp_s=used.stamp_s if used else now_s,
            targets=known,
            lost={name: each for name, each in found.items() if isinstance(each, Fault)},
            in_use=in_use,
        )

    def _target(self, name: str, own: Sample, now_s: float) -> Sample | Fault:
        stream = self.target_stream(now_s, name)
        target = stream.newest(now_s)
        if isinstance(target, Fault) or target.frame == own.frame or isinstance(stream, FixStream):
            return target
        return Fault(
            Reason.FRAME_MISMATCH,
            f"{self.own.topic} is in the frame {own.frame!r:.60} and {stream.topic} in "
            f"{target.frame!r:.60}; publish both in one ENU frame.",
        )

    def warnings(self) -> list[str]:
        """What looks wrong, but is no reason to stop."""
        return [
            f"{stream.topic}: its twist disagrees with its change of position. If the twist is in "
            f"the {other} frame, set {whose}_twist_frame to {other}."
            for stream in self.streams
            if isinstance(stream, OdometryStream) and stream.twist_check.disagrees
            for other in ["world" if stream.twist_frame == "body" else "body"]
            for whose in ["uav" if stream is self.own else "target"]
        ]


def _streams(prefix: str, sources: Sources) -> dict[str, Stream]:
    """One target's sources, the best first."""
    timeout_s, noise_m = sources.state_timeout, sources.target_position_noise
    streams: dict[str, Stream] = {
        "odom": OdometryStream(f"{prefix}/odom", timeout_s, sources.target_twist_frame),
        "pose": PoseStream(f"{prefix}/pose", timeout_s, noise_m),
        "fix": FixStream(f"{prefix}/fix", sources.fix_timeout, noise_m),
    }
    return {kind: each for kind, each in streams.items() if sources.target_source in ("auto", kind)}
