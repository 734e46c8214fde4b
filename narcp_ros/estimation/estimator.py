"""The drone's and its targets' states at a decision, from whichever topics there are."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import States
from narcp_ros.estimation.estimate import ZERO, StateEstimate, advanced
from narcp_ros.estimation.fixes import Anchor, FixStream, read_fix
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds
from narcp_ros.estimation.peers import Peers
from narcp_ros.estimation.sightings import SeenTargets
from narcp_ros.estimation.sources import Sources
from narcp_ros.estimation.streams import OdometryStream, Stream
from narcp_ros.estimation.target import TargetEstimator, Vantage

FIRST = ""  # in place of a name: the first target
MAX_LAG_S = 0.5  # counted for the drone's own velocity, where it comes from positions


class Estimator:
    """Feed `own`, `named[name][source]` and a camera's `seen`, then ask for the `scene`.

    Keep `standoff_m`, `height_m` (above the target in use) and `floor_m` as they are in the
    flight. They say what is small, far and low, and where a target with an unknown datum is.
    """

    def __init__(self, sources: Sources | None = None, peers: Peers | None = None) -> None:
        self._sources = sources = sources or Sources()
        self.own = OdometryStream("uav/odom", sources.state_timeout, sources, own=True)
        self._targets = {
            name: TargetEstimator(name, prefix, sources)
            for name, prefix in sources.prefixes().items()
        }
        self.standoff_m, self.height_m, self.floor_m = 5.0, 0.0, 0.0
        self.peers = peers or Peers((), "/", sources)
        self.anchor: Anchor | None = None
        self.needs_anchor = "fix" in self.targets or bool(self.peers.right_of_way)
        self._resuming = False
        self.seen = SeenTargets()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._targets)

    @property
    def named(self) -> dict[str, dict[str, Stream]]:
        """Each target's streams, by their source."""
        return {name: target.streams for name, target in self._targets.items()}

    @property
    def targets(self) -> dict[str, Stream]:
        """The first target's streams."""
        return next(iter(self.named.values()), {})

    @property
    def streams(self) -> list[Stream]:
        targets = (stream for each in self.named.values() for stream in each.values())
        return [self.own, *targets, *(stream for _, stream in self.peers.streams)]

    def add_target(self, name: str, attributes: Mapping[str, str] | None = None) -> str:
        """One more target, named as in the parameter `targets`. Returns its name in words."""
        prefixes = replace(self._sources, targets=(*self.names, name)).prefixes()
        name, prefix = prefixes.popitem()
        target = TargetEstimator(name, prefix, self._sources, attributes)
        self._targets = {**self._targets, name: target}  # another thread may be reading the names
        self._share_anchor()
        return name

    def forget_target(self, name: str) -> None:
        """It is no longer in the scene, nor kept clear of."""
        self._targets = {other: each for other, each in self._targets.items() if other != name}

    def clear(self) -> None:
        """Forget every state, as after a jump of the clock."""
        self.own.clear()
        self.peers.clear()
        self.seen.clear()
        for target in self._targets.values():
            target.clear()

    def resume(self) -> None:
        """Accept the positions as they are now, after a leap. Any thread may call it."""
        self._resuming = True

    def feed_own_fix(self, message: Any, arrival_s: float) -> None:
        """The drone's own NavSatFix ties the Earth to its odometry."""
        own, stamp_s = self.own.newest(arrival_s), stamp_seconds(message.header.stamp)
        if (
            isinstance(own, StateEstimate)
            and abs(stamp_s - own.stamp_s) <= self._sources.fix_timeout
        ):
            with suppress(InvalidState):  # the last anchor still holds
                fix = read_fix(message, self._sources.max_position_noise)
                then = advanced(own.state, stamp_s - own.stamp_s)
                self._set_anchor(Anchor(fix, then.position, stamp_s))

    def feed_origin(self, message: Any, _arrival_s: float) -> None:
        """A NavSatFix of the zero of the odometry's frame."""
        with suppress(InvalidState):
            self._set_anchor(Anchor(read_fix(message, 0.0), ZERO))

    def _set_anchor(self, anchor: Anchor) -> None:
        self.anchor = self.anchor.followed_by(anchor) if self.anchor else anchor
        self._share_anchor()

    def _share_anchor(self) -> None:
        for stream in self.streams:
            if isinstance(stream, FixStream):
                stream.anchor = self.anchor

    def target_stream(self, now_s: float, name: str = FIRST) -> Stream:
        """The target's best source that is being heard, or else the last one that was."""
        return self._targets[name or self.names[0]].best_stream(now_s)

    def scene(self, now_s: float, in_use: str | None = FIRST) -> Scene | Fault:
        """A fault if the drone's own state is lost. Only the target `in_use` can be too far."""
        if self._resuming:
            self._resuming = False
            self.own.tracker.accept_leaps(now_s)
            for target in self._targets.values():
                target.accept_leaps(now_s)
        estimate = self.own.newest(now_s)
        if isinstance(estimate, Fault):
            return estimate
        if fault := self.own.tracker.fault(now_s, self.standoff_m):
            return fault
        own, names = estimate.at(now_s), self.names
        in_use = next(iter(names), None) if in_use == FIRST else in_use
        vantage = Vantage(own, estimate.frame, self.floor_m, self.standoff_m, self.height_m)
        tracks: dict[str, Track] = {}
        lost = {}
        for name, target in self._targets.items():
            if fault := target.update(now_s, vantage, name == in_use):
                lost[name] = fault
            tracks |= target.tracks(now_s)
        tracks |= self.peers.tracks(now_s, vantage)
        uncertainty = estimate.uncertainty(now_s)
        scene = Scene(
            own=States.of(own),
            tracks=tracks,
            time_s=now_s,
            targets=names,
            lost=lost,
            frame=estimate.frame,
            own_uncertainty=replace(
                uncertainty,
                age_s=uncertainty.age_s + min(estimate.lag_s, MAX_LAG_S),
                radius_m=uncertainty.radius_m + self.own.tracker.leaps.size_m,
            ),
            own_stamp_s=estimate.stamp_s,
            peers=self.peers.right_of_way,
        )
        return self.seen.onto(scene, in_use)

    def warnings(self) -> list[str]:
        """What looks wrong, but is no reason to stop."""
        warnings = [
            text
            for stream in self.streams
            if isinstance(stream, OdometryStream) and (text := stream.twist_warning())
        ]
        warnings += self.peers.warnings()
        return warnings + [text for each in self._targets.values() for text in each.warnings()]
