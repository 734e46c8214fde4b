"""A world's true geometry, as plain data. It judges flights, and no pilot ever sees it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints, Vector
from narcp_ros.sim.scenery.solids import BOX, CYLINDER, SPHERE, SolidKind
from narcp_ros.sim.scenery.terrain import LEVEL, Terrain

COLLISION_M = 0.3  # the drone's radius

KINDS = {"spheres": SPHERE, "cylinders": CYLINDER, "boxes": BOX}
LOOKS_A_STEP = 4
POINTS_AT_ONCE = 64  # neighbours on a path, so that few solids are near any of them


@dataclass(frozen=True, eq=False)
class Landscape:
    """Each solid is a row that begins with its centre, as MuJoCo describes them. Lists will do.

    Attributes:
        terrain: None for no ground at all.
        spheres: x, y, z, radius.
        cylinders: x, y, z, radius, half the height. They are upright.
        boxes: x, y, z, half the length, width and height, and the yaw of the length.
    """

    terrain: Terrain | None = LEVEL
    spheres: Floats = field(default_factory=lambda: np.empty(0))
    cylinders: Floats = field(default_factory=lambda: np.empty(0))
    boxes: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        for name, kind in KINDS.items():
            rows = np.asarray(getattr(self, name), dtype=float).reshape(-1, kind.columns)
            object.__setattr__(self, name, rows)

    def __add__(self, other: Landscape) -> Landscape:
        return self.joined(other)

    def joined(self, *others: Landscape) -> Landscape:
        """The solids of all, on this one's terrain."""
        parts = (self, *others)
        return Landscape(self.terrain, *(np.vstack([getattr(p, k) for p in parts]) for k in KINDS))

    @property
    def is_open(self) -> bool:
        """Level ground, with nothing on it."""
        return self.terrain in (LEVEL, None) and not any(len(getattr(self, k)) for k in KINDS)

    def clearance_m(self, points: Floats) -> Floats:
        """From each of (N, 3) points to the nearest solid, not the ground. Negative inside one."""
        clearance_m = np.full(len(points), np.inf)
        for rows in _batches(len(points)):
            first = points[rows.start]
            spread_m = np.linalg.norm(points[rows] - first, axis=1).max()
            for kind, solids in self._solids():
                away_m = kind.distance(solids, first[:, None])
                near = solids[:, ~(away_m > away_m.min() + 2 * spread_m)]
                each_m = kind.distance(near[:, None], points[rows].T[:, :, None])
                clearance_m[rows] = np.minimum(clearance_m[rows], each_m.min(axis=1))
        return clearance_m

    def clearance_along_m(self, path: Floats) -> Floats:
        """The least on the way from each point of a path to the next."""
        steps = np.diff(path, axis=0, append=path[-1:])
        between = path[:, None] + steps[:, None] * np.arange(0, 1, 1 / LOOKS_A_STEP)[:, None]
        least_m: Floats = self.clearance_m(between.reshape(-1, 3)).reshape(len(path), -1).min(1)
        return least_m

    def height_m(self, points: Floats) -> Floats:
        """Of each point, straight above the ground."""
        if not self.terrain:
            return np.full(len(points), np.inf)
        return points[:, 2] - self.terrain.height_m(points[:, 0], points[:, 1])

    def in_sight(self, eyes: Floats, points: Floats) -> Bools:
        """Whether nothing lies between each of (N, 3) eyes and its point. False for NaN."""
        length_m = np.linalg.norm(points - eyes, axis=1)
        directions = (points - eyes).T / np.maximum(length_m, 1e-9)
        hit_m = self._ground_m(eyes.T, directions)
        for rows in _batches(len(eyes)):
            ends = np.vstack([eyes[rows], points[rows]])[:, :2]
            if not len(ends := ends[np.isfinite(ends).all(axis=1)]):
                continue
            middle = ends.mean(axis=0)
            for kind, solids in self._solids(middle, np.linalg.norm(ends - middle, axis=1).max()):
                each_m = kind.hit_m(
                    solids[:, None], eyes.T[:, rows, None], directions[:, rows, None]
                )
                hit_m[rows] = np.minimum(hit_m[rows], each_m.min(axis=1))
        clear: Bools = hit_m >= length_m - 1e-6
        return clear

    def cast(self, origin: Vector, directions: Floats, range_m: float) -> Floats:
        """How far each of (3, N) unit directions runs before it hits. Infinite past `range_m`."""
        start = np.asarray(origin, dtype=float)
        hit_m = self._ground_m(start, directions)
        if near := list(self._solids(start, range_m)):
            bearings = np.arctan2(directions[1].astype("f4"), directions[0].astype("f4"))
            order = np.argsort(bearings)
            for kind, solids in near:
                counts, ranks = _rays_towards(kind, solids, start, bearings[order])
                rays = order.take(ranks, mode="wrap")
                each_m = kind.hit_m(solids.repeat(counts, 1), start, directions.take(rays, 1))
                np.minimum.at(hit_m, rays, each_m)
        hit_m[hit_m > range_m] = np.inf
        return hit_m

    def _ground_m(self, origins: Floats, directions: Floats) -> Floats:
        if not self.terrain:
            return np.full(directions.shape[1], np.inf)
        return self.terrain.hit_m(origins, directions)

    def _solids(
        self, near: Vector = (0.0, 0.0), within_m: float = np.inf
    ) -> Iterator[tuple[SolidKind, Floats]]:
        """As columns, those of each kind that come that near, seen from above."""
        for name, kind in KINDS.items():
            solids = getattr(self, name).T
            away_m = np.hypot(solids[0] - near[0], solids[1] - near[1]) - kind.radius(solids)
            if (close := away_m <= within_m).any():
                yield kind, solids[:, close]


def _batches(count: int) -> list[slice]:
    return [slice(start, start + POINTS_AT_ONCE) for start in range(0, count, POINTS_AT_ONCE)]


def _rays_towards(
    kind: SolidKind, solids: Floats, start: Floats, bearings: Floats
) -> tuple[Ints, Ints]:
    """How many of the sorted bearings pass through each solid's circle, and their ranks in turn.

    Ranks run on past either end, where the bearings wrap.
    """
    east, north, radius_m = solids[0] - start[0], solids[1] - start[1], kind.radius(solids)
    away_m, total = np.hypot(east, north), len(bearings)
    half_rad = np.arcsin(radius_m / np.maximum(away_m, radius_m)) + 1e-5
    edges_rad = np.arctan2(north, east) + np.array([-half_rad, half_rad])
    turns = np.rint(edges_rad / (2 * np.pi)).astype(int)
    ranks = np.searchsorted(bearings, (edges_rad - 2 * np.pi * turns).astype("f4"))
    first, last = ranks + total * turns
    counts = np.where(away_m > radius_m, last - first, total)
    return counts, np.arange(counts.sum()) + np.repeat(first + counts - counts.cumsum(), counts)


OPEN_GROUND = Landscape()
