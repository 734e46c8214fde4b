"""The drone's and its targets' states at a decision, from whichever topics there are."""

import math
from contextlib import suppress
from typing import Any

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import State, States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.estimation.fixes import Anchor, FixStream, read_fix
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds
from narcp_ros.estimation.sample import ZERO, Sample, advanced
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.streams import OdometryStream, PoseStream, Stream

FIRST = ""  # in place of a name: the first target
SUSPECT_HEIGHT_M = 20.0  # a greater difference may be one of datums
LAST_SEEN_S = 10.0  # for which a lost target's last place is kept clear of
MAX_LAG_S = 0.5  # counted for the drone's own velocity, where it comes from positions


class Estimator:
    """Feed messages to `own` and to `named[name][source]`, then ask for the `scene`.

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

    def scene(self, now_s: float, in_use: str | None = FIRST) -> Scene | Fault:
        """A fault if the drone's own state is lost. Only the target `in_use` can be too far."""
        if self._resuming:
            self._resuming = False
            self._flown_on.clear()
            for stream in self.streams:
                stream.track.leaps.accept()
        sample = self._checked(self.own, now_s)
        if isinstance(sample, Fault):
            return sample
        own, tracks, lost = sample.at(now_s), {}, {}
        in_use = self.names[0] if in_use == FIRST else in_use
        for name in self.names:
            stream = self.target_stream(now_s, name)
            found = self._target(name, stream, sample.frame, now_s)
            if isinstance(found, Fault):
                lost[name] = found
                if track := self._last_seen(name, now_s):
                    tracks[name] = track
                continue
            target, doubt = found.at(now_s), found.doubt(now_s)
            uncertainty = Uncertainty(
                max(doubt.age_s, stream.oldest_s),  # which does not rise and fall with each message
                doubt.radius_m + stream.track.leaps.size_m,
                doubt.height_m if self._trusts_height(stream, own, target) else math.inf,
            )
            tracks[name] = Track(States.of(target), uncertainty, found.stamp_s)
            self._seen[name] = now_s, target, uncertainty
            range_m = math.dist(own.position, target.position)
            if name == in_use and (fault := self._too_far(stream, range_m)):
                lost[name] = fault
        doubt = sample.doubt(now_s)
        own_uncertainty = Uncertainty(
            age_s=doubt.age_s + min(sample.lag_s, MAX_LAG_S),
            radius_m=doubt.radius_m + self.own.track.leaps.size_m,
            height_m=doubt.height_m,
        )
        return Scene(
            own=States.of(own),
            tracks=tracks,
            time_s=now_s,
            targets=self.names,
            lost=lost,
            frame=sample.frame,
            own_uncertainty=own_uncertainty,
            own_stamp_s=sample.stamp_s,
        )

    def _last_seen(self, name: str, now_s: float) -> Track | None:
        if name not in self._seen or now_s - self._seen[name][0] >= LAST_SEEN_S:
            return None
        _, state, uncertainty = self._seen[name]
        place = advanced(state, -float(uncertainty.age_s)).position
        return Track(States.of(State(place)), uncertainty)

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
