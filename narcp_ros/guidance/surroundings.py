"""One flight's row of a scene, as plain numbers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.scene import Scene
from narcp_ros.core.state import States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.bounds import Bounds

# The least level distance, from a target's uncertainty and level speed and the height above it.
SafeDistance = Callable[[Uncertainty, float, float], float]


@dataclass(slots=True)
class Surroundings:
    own: Body
    targets: Mapping[str, Body]  # those that are not lost
    names: Sequence[str]  # of all targets
    tracks: Mapping[str, Body]  # all that the safety filter keeps clear of
    limits: Bounds
    scene: Scene
    row: int
    safe_distance: SafeDistance | None
    clear_m: Mapping[str, float]  # what rules keep from some targets
    reach_m: float  # the furthest that the pilot can be shown

    @property
    def ground_m(self) -> float:
        """The ground's z under the drone: the frame's zero, unless it is measured."""
        return self.scene.obstacles.ground_below_m if self.scene.obstacles else 0.0

    def uncertainty(self, name: str) -> Uncertainty:
        """The target's and the drone's together, rounded so that what follows from it repeats."""
        own, target = self._of_row(self.scene.own_uncertainty), self.scene.tracks[name].uncertainty
        target = self._of_row(target)
        radius_m = math.hypot(own.radius_m, target.radius_m)
        return replace(
            target,
            age_s=round(float(max(own.age_s, target.age_s)), 1),
            radius_m=round(radius_m, 1),
            height_m=round(float(own.height_m + target.height_m), 1),
        )

    def safe_distance_m(self, name: str, height_m: float) -> float:
        if not self.safe_distance:
            return 0.0
        target = self.targets[name]
        speed_mps = round(4 * abs(target.velocity)) / 4
        return self.safe_distance(self.uncertainty(name), speed_mps, round(4 * height_m) / 4)

    def _of_row(self, uncertainty: Uncertainty) -> Uncertainty:
        rows = {k: v[self.row] for k, v in vars(uncertainty).items() if isinstance(v, np.ndarray)}
        return replace(uncertainty, **rows) if rows else uncertainty


def surroundings(
    scene: Scene,
    limits: Bounds,
    safe_distance: SafeDistance | None,
    clear_m: Mapping[str, float],
    reach_m: float,
) -> Iterator[Surroundings]:
    columns = {name: _bodies(track.states) for name, track in scene.tracks.items()}
    usable = [name for name in scene.targets if scene.target(name)]
    for row, own in enumerate(_bodies(scene.own)):
        tracks = {name: column[row] for name, column in columns.items()}
        targets = {name: tracks[name] for name in usable}
        yield Surroundings(
            own, targets, scene.targets, tracks, limits, scene, row, safe_distance, clear_m, reach_m
        )


def _bodies(states: States) -> list[Body]:
    return [Body.of(row) for row in states.to_array().tolist()]
