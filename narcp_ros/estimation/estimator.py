"""The drone's and its targets' states at a decision, from whichever topics there are."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import State
from narcp_ros.core.uncertainty import CERTAIN, Uncertainty
from narcp_ros.estimation.fixes import Anchor, FixStream, read_fix
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds
from narcp_ros.estimation.sample import ZERO, Sample, advanced
from narcp_ros.estimation.sources import TARGET_SOURCES, Sources
from narcp_ros.estimation.streams import OdometryStream, PoseStream, Stream

__all__ = ["FIRST", "TARGET_SOURCES", "Estimator", "Situation", "Sources"]

FIRST = ""  # in place of a name: the first target
SUSPECT_HEIGHT_M = 20.0  # a greater difference may be one of datums
LAST_SEEN_S = 10.0  # for which a lost target's last place is kept clear of
MAX_LAG_S = 0.5  # counted for the drone's own velocity, where it comes from positions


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
    own_doubt: Uncertainty = CERTAIN
    doubts: Mapping[str, Uncertainty] = field(default_factory=dict)  # of `targets`
    last_seen: Mapping[str, tuple[State, Uncertainty]] = field(default_factory=dict)  # just lost

    @property
    def obstacles(self) -> list[tuple[State, Uncertainty]]:
        """All that the safety filter keeps clear of. The target in use, if any, is the first."""
        if self.target and not self.targets:
            return [(self.target, CERTAIN)]
        names = sorted(self.targets, key=lambda name: name != self.in_use)
        known = [(self.targets[name], self.doubts.get(name, CERTAIN)) for name in names]
        return [*known, *self.last_seen.values()]


class Estimator:
    """Feed messages to `own` and to `named[name][source]`, then ask for the `situation`.

    Keep `standoff_m` and `floor_m` as they are in the flight: they say what is small, far and low.
    """

    def __init__(self, sources: Sources | None = None) -> None:
        self._sources = sources = sources or Sources()
        self.own = OdometryStream("uav/odom", sources.state_timeout, sources, own=True)
        self.named = {name: _streams(at, sources) for name, at in sources.prefixes().items()}
        self.names = tuple(self.named)
        self.targets = self.named[self.names[0]]  # the first target's streams
        self.standoff_m, self.floor_m = 5.0, 0.0
        self._anchor: Anchor | None = None
        self._flown_on: dict[str, Stream] = {}
        self._seen: dict[str, tuple[float, State, Uncertainty]] = {}
        self._resuming = False

    @property
    def streams(self) -> list[Stream]:
        return [self.own, *(stream for each in self.named.values() for stream in each.values())]

    def clear(self) -> None:
        """Forget every state, as after a jump of the clock."""
        self._seen.clear()
        for stream in self.streams:
            stream.clear()

    def resume(self) -> None:
        """Accept the positions as they are now, after a leap. Any thread may call it."""
        self._resuming = True

    def feed_own_fix(self, message: Any, arrival_s: float) -> None:
        """The drone's own NavSatFix ties the Earth to its odometry."""
        own, stamp_s = self.own.newest(arrival_s), stamp_seconds(message.header.stamp)
        if isinstance(own, Sample) and abs(stamp_s - own.stamp_s) <= self._sources.fix_timeout:
            with suppress(InvalidState):  # the last anchor still holds
                fix = read_fix(message, self._sources.max_position_noise)
                then = advanced(own.state, stamp_s - own.stamp_s)
                self._set_anchor(Anchor(fix, then.position, stamp_s))

    def feed_origin(self, message: Any, _arrival_s: float) -> None:
        """A NavSatFix of the zero of the odometry's frame."""
        with suppress(InvalidState):
            self._set_anchor(Anchor(read_fix(message, 0.0), ZERO))

    def _set_anchor(self, anchor: Anchor) -> None:
        self._anchor = self._anchor.followed_by(anchor) if self._anchor else anchor
        for stream in self.streams:
            if isinstance(stream, FixStream):
                stream.anchor = self._anchor

    def target_stream(self, now_s: float, name: str = FIRST) -> Stream:
        """The target's best source that is being heard, or else the last one that was."""
        streams = self.named[name or self.names[0]].values()
        for stream in streams:
            if not stream.is_silent(now_s):
                return stream
        return max(streams, key=lambda stream: stream.arrival_s)

    def situation(self, now_s: float, in_use: str | None = FIRST) -> Situation | Fault:
        """A fault if the drone's own state is lost, or that of the target `in_use`."""
        if self._resuming:
            self._resuming = False
            self._flown_on.clear()
            for stream in self.streams:
                stream.track.leaps.accept()
        sample = self._checked(self.own, now_s)
        if isinstance(sample, Fault):
            return sample
        own, targets, doubts, lost = sample.at(now_s), {}, {}, {}
        in_use = self.names[0] if in_use == FIRST else in_use
        stamp_s = now_s
        for name in self.names:
            stream = self.target_stream(now_s, name)
            found = self._target(name, stream, sample.frame, now_s)
            if isinstance(found, Fault):
                lost[name] = found
                continue
            targets[name] = target = found.at(now_s)
            doubt = found.doubt(now_s)
            doubts[name] = Uncertainty(
                max(doubt.age_s, stream.oldest_s),  # which does not rise and fall with each message
                doubt.radius_m + stream.track.leaps.size_m,
                doubt.height_m if self._trusts_height(stream, own, target) else math.inf,
            )
            self._seen[name] = now_s, target, doubts[name]
            if name == in_use:
                stamp_s = found.stamp_s
                if fault := self._too_far(stream, math.dist(own.position, target.position)):
                    return fault
        if in_use in lost:
            return lost[in_use]
        doubt = sample.doubt(now_s)
        own_doubt = Uncertainty(
            age_s=doubt.age_s + min(sample.lag_s, MAX_LAG_S),
            radius_m=doubt.radius_m + self.own.track.leaps.size_m,
            height_m=doubt.height_m,
        )
        return Situation(
            own=own,
            target=targets[in_use] if in_use else None,
            time_s=now_s,
            frame=sample.frame,
            own_stamp_s=sample.stamp_s,
            target_stamp_s=stamp_s,
            targets=targets,
            lost=lost,
            in_use=in_use,
            own_doubt=own_doubt,
            doubts=doubts,
            last_seen=dict(self._last_seen(lost, now_s)),
        )

    def _last_seen(
        self, lost: Iterable[str], now_s: float
    ) -> Iterator[tuple[str, tuple[State, Uncertainty]]]:
        for name in lost:
            if name in self._seen and now_s - self._seen[name][0] < LAST_SEEN_S:
                _, state, doubt = self._seen[name]
                yield name, (State(advanced(state, -float(doubt.age_s)).position), doubt)

    def _checked(self, stream: Stream, now_s: float) -> Sample | Fault:
        newest, leap = stream.newest(now_s), stream.track.leaps.fault(now_s, self.standoff_m)
        return newest if isinstance(newest, Fault) else leap or newest

    def _target(self, name: str, stream: Stream, frame: str, now_s: float) -> Sample | Fault:
        if isinstance(target := stream.newest(now_s), Fault):
            return self._unheard(name, stream) or target
        if target.frame != frame and not isinstance(stream, FixStream):
            return Fault(
                Reason.FRAME_MISMATCH,
                f"{self.own.topic} is in the frame {frame!r:.60} and {stream.topic} in "
                f"{target.frame!r:.60}; publish both in one ENU frame.",
            )
        last, self._flown_on[name] = self._flown_on.get(name, stream), stream
        if last is not stream and last.is_silent(now_s):
            stream.track.take_over_from(last.track, now_s)
        depth_m = min(self.floor_m, 0.0) - target.state.position[2]
        if 0 < self._sources.max_target_depth < depth_m:
            return Fault(
                Reason.TARGET_TOO_LOW,
                f"{stream.topic}: the target is at z = {target.state.position[2]:.0f} m; give both "
                "altitudes in one datum or, on a hill, raise max_target_depth.",
            )
        return self._checked(stream, now_s)

    def _unheard(self, name: str, stream: Stream) -> Fault | None:
        if math.isfinite(stream.arrival_s) or len(self.named[name]) == 1:
            return None
        return Fault(
            Reason.STATE_MISSING,
            f"{stream.topic}: nothing has arrived, nor on pose or fix; check the topic's name and "
            "publisher.",
        )

    def _too_far(self, stream: Stream, range_m: float) -> Fault | None:
        if not 0 < self._sources.give_up_distance < range_m - self.standoff_m:
            return None
        return Fault(
            Reason.TARGET_TOO_FAR,
            f"{stream.topic}: the target is {range_m:.0f} m away; check its position, "
            "or raise give_up_distance.",
        )

    def _trusts_height(self, stream: Stream, own: State, target: State) -> bool:
        if self._sources.trust_height != "auto":
            return self._sources.trust_height == "always"
        near = abs(target.position[2] - own.position[2]) < SUSPECT_HEIGHT_M
        return near and not isinstance(stream, FixStream)

    def warnings(self) -> list[str]:
        """What looks wrong, but is no reason to stop."""
        warnings = []
        for stream in self.streams:
            if isinstance(stream, OdometryStream) and stream.track.twist_check.disagrees:
                other = "world" if stream.twist_frame == "body" else "body"
                whose = "uav" if stream is self.own else "target"
                warnings.append(
                    f"{stream.topic}: its twist disagrees with its change of position, so the "
                    f"positions are trusted. If the twist is in the {other} frame, set "
                    f"{whose}_twist_frame to {other}."
                )
            if stream is not self.own and stream.track.always_zero:
                warnings.append(
                    f"{stream.topic}: its position has always been exactly zero; check that the "
                    "target stands there."
                )
        return warnings


def _streams(prefix: str, sources: Sources) -> dict[str, Stream]:
    """One target's sources, the best first."""
    streams: dict[str, Stream] = {
        "odom": OdometryStream(f"{prefix}/odom", sources.state_timeout, sources),
        "pose": PoseStream(f"{prefix}/pose", sources.state_timeout, sources),
        "fix": FixStream(f"{prefix}/fix", sources.fix_timeout, sources),
    }
    return {kind: each for kind, each in streams.items() if sources.target_source in ("auto", kind)}
