"""How much room there is at points and along lines, which have shape (..., 3)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.obstacles import Obstacles, Space
from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.bounds import MARGIN_M, Bounds

BEYOND_CLEARANCE_M = 0.2  # a little more than the filter keeps, so that it leaves a way in peace
FROM_ZONE_M = 0.5
FROM_TARGET_M = 0.8  # a line of sight ends here: the target's own feet and bags hide nothing
MANY_POINTS, WELL_CLEAR_M = 200, 2.0
LINE_STEP_M, MOST_STEPS = 1.0, 48  # a line is held against zones at so many points


def length(vectors: Floats) -> Floats:
    norm: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return norm


@dataclass(frozen=True)
class Room:
    """It never changes, so any thread may ask it. Room is spare: negative where it is lacking."""

    obstacles: Obstacles | None
    zones: Sequence[Zone]
    limits: Bounds

    @property
    def needed_m(self) -> float:
        return self.limits.obstacle_clearance + BEYOND_CLEARANCE_M

    @property
    def heights_m(self) -> tuple[float, float]:
        return self.limits.floor + MARGIN_M, self.limits.ceiling - MARGIN_M

    def at(self, points: Floats, most_m: float) -> Floats:
        return np.minimum(self.from_obstacles(points, points, most_m), self.from_zones(points))

    def along(self, starts: Floats, ends: Floats, most_m: float) -> Floats:
        """The least on each line, and at most `most_m`. A small one is quicker."""
        spare_m = self.from_obstacles(starts, ends, most_m)
        if not (self.zones or self.limits.fence_radius):
            return spare_m
        runs = ends - starts
        count = min(math.ceil(length(runs).max(initial=1e-9) / LINE_STEP_M), MOST_STEPS)
        points = ends - np.multiply.outer(np.arange(count) / count, runs)
        least_m: Floats = np.minimum(spare_m, self.from_zones(points).min(axis=0))
        return least_m

    def from_obstacles(self, starts: Floats, ends: Floats, most_m: float) -> Floats:
        if not self.obstacles:
            return np.full(np.broadcast_shapes(starts.shape, ends.shape)[:-1], most_m)
        return self.obstacles.clearance_m(starts, ends, self.needed_m + most_m) - self.needed_m

    def from_zones(self, points: Floats) -> Floats:
        """And from the fence."""
        spare_m, limits = np.full(points.shape[:-1], np.inf), self.limits
        many = self.zones and spare_m.size > MANY_POINTS
        middle = points.reshape(-1, 3).mean(axis=0) if many else None
        off_m = 0.0 if middle is None else length(points - middle)
        for zone in self.zones:
            # Of a zone that is well clear of them all, a lower bound will do.
            least_m = None if middle is None else zone.distance_m(middle) - off_m
            if least_m is None or least_m.min() < WELL_CLEAR_M:
                least_m = zone.distance_m(points)
            spare_m = np.minimum(spare_m, least_m - FROM_ZONE_M)
        if limits.fence_radius:
            out_m = length(points[..., :2] - limits.fence_center)
            spare_m = np.minimum(spare_m, limits.fence_radius - out_m)
        return spare_m

    def sight_m(self, points: Floats, eyes: Floats, most_m: float) -> Floats:
        """How near each line of sight to a target comes to an obstacle."""
        runs = points - eyes
        if not self.obstacles:
            return np.full(runs.shape[:-1], most_m)
        share = FROM_TARGET_M / np.maximum(length(runs), FROM_TARGET_M)
        return self.obstacles.clearance_m(points, eyes + share[..., None] * runs, most_m)

    def unseen(self, points: Floats) -> Bools:
        """With no sensor that looks round, nothing is."""
        if not (self.obstacles and self.obstacles.coverage):
            return np.zeros(points.shape[:-1], dtype=bool)
        unseen: Bools = self.obstacles.space(points) == Space.UNSEEN
        return unseen

    def lifted(self, points: Floats, spare_m: float) -> Floats:
        """High enough that the ground leaves that much room, and so masks nothing beside them."""
        if not self.obstacles:
            return points
        lowest_m = self.obstacles.ground_below_m + self.needed_m + spare_m
        return np.maximum(points, (-np.inf, -np.inf, lowest_m))

    def view_deg(self) -> tuple[float, float]:
        """The widest that any sensor covers: level, and vertical."""
        sensors = self.obstacles.coverage if self.obstacles else ()
        level_deg = max((sensor.level_deg for sensor in sensors), default=360.0)
        return level_deg, max((sensor.vertical_deg for sensor in sensors), default=180.0)


@dataclass(frozen=True)
class Movers:
    """M tracks to keep away from, each taken to go straight on."""

    position: Floats  # (M, 3)
    velocity: Floats
    radius_m: Floats  # (M,)
    upright: bool = False  # whether each is a column, and not a ball

    @staticmethod
    def of(rows: Sequence[Sequence[float]], upright: bool = False) -> "Movers":
        table = np.array(rows, dtype=float).reshape(-1, 7)
        return Movers(table[:, :3], table[:, 3:6], table[:, 6], upright)

    def spare_m(self, points: Floats, times_s: Floats) -> Floats:
        """`points` has shape (..., T, 3), for T times from now."""
        spare_m = np.full(points.shape[:-1], np.inf)
        for k, radius_m in enumerate(self.radius_m):
            offsets = points - (self.position[k] + times_s[:, None] * self.velocity[k])
            spare_m = np.minimum(spare_m, length(offsets[..., : 3 - self.upright]) - radius_m)
        return spare_m
