"""What stands still and has a shape of its own: obstacles, sloping ground and keep-out zones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.obstacles import GroundPlane, Obstacles
from narcp_ros.core.state import Floats
from narcp_ros.core.zones import Zone
from narcp_ros.safety.braking import length
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.safety.rollouts import Paths

AMPLE_M = 1.2  # more room than this is not measured
LAST_MARGIN_M = MARGIN_M / 2
LEAST_SLOPE = 0.03  # on flatter ground, the floor below the drone is enough
ZONE_STEP_M = 0.2  # between the points at which a line is tried: twice the margin
MOST_ZONE_STEPS = 60
SURFACE_M = 0.3  # over which a surface's direction is taken, as its points are this far apart
_AROUND = np.vstack([np.eye(3), -np.eye(3)])


class Hazard(Protocol):
    @property
    def reason(self) -> Reason: ...

    def spare_m(self, starts: Floats, ends: Floats) -> Floats:
        """The least room along each straight line, shape (..., 3), negative where too near."""


@dataclass(frozen=True)
class Surfaces:
    obstacles: Obstacles
    clearance_m: float
    reason: Reason = Reason.OBSTACLE

    def spare_m(self, starts: Floats, ends: Floats) -> Floats:
        kept_m = self.clearance_m + LAST_MARGIN_M
        return self.obstacles.clearance_m(starts, ends, kept_m + AMPLE_M) - kept_m


@dataclass(frozen=True)
class Hillside:
    plane: GroundPlane
    height_m: float
    reason: Reason = Reason.FLOOR

    def spare_m(self, starts: Floats, ends: Floats) -> Floats:
        heights_m = [points[..., 2] - self.plane.z_at(points) for points in (starts, ends)]
        spare: Floats = np.minimum(np.minimum(*heights_m) - self.height_m, AMPLE_M)
        return spare


@dataclass(frozen=True)
class KeptOut:
    zone: Zone
    reason: Reason = Reason.KEEP_OUT

    def spare_m(self, starts: Floats, ends: Floats) -> Floats:
        steps = min(math.ceil(length(ends - starts).max() / ZONE_STEP_M), MOST_ZONE_STEPS)
        shares = np.linspace(0.0, 1.0, steps + 1).reshape(-1, *[1] * starts.ndim)
        distance_m = self.zone.distance_m(starts + shares * (ends - starts)).min(axis=0)
        spare: Floats = np.minimum(distance_m - LAST_MARGIN_M, AMPLE_M)
        return spare


def hazards_near(
    obstacles: Obstacles | None, position: Floats, reach_m: float, limits: Limits
) -> list[Hazard]:
    """Those that one drone may meet within that distance. `limits.floor` is a height here."""
    hazards: list[Hazard] = [
        KeptOut(zone) for zone in limits.keep_out if zone.distance_m(position) < reach_m + AMPLE_M
    ]
    if obstacles and obstacles.coverage:
        hazards.append(Surfaces(obstacles, limits.obstacle_clearance))
    if obstacles and (ground := obstacles.ground) and math.hypot(*ground.slope) > LEAST_SLOPE:
        hazards.append(Hillside(ground, max(limits.floor, 0.0)))
    return hazards


def way_out(hazard: Hazard, path: Floats) -> Floats:
    """The unit vector away from a hazard, where a path, shape (V, 3), is nearest to it."""
    worst = int(hazard.spare_m(path[:-1], path[1:]).argmin())
    along = path[worst] + np.linspace(0.0, 1.0, 9)[:, None] * (path[worst + 1] - path[worst])
    around = along[hazard.spare_m(along, along).argmin()] + SURFACE_M * _AROUND
    spare_m = hazard.spare_m(around, around)
    away = spare_m[:3] - spare_m[3:]
    if length(away) < 1e-3:  # in the very middle
        away = _AROUND[spare_m.argmax()]
    unit: Floats = away / length(away)
    return unit


def cut_short(paths: Paths, origin: Floats, hazards: Sequence[Sequence[Hazard]]) -> Paths:
    """Each of N drones' paths ends before it would come too near to one of that drone's hazards."""
    paths = paths.copy()
    for row, near in enumerate(hazards):
        points = paths[:, :, row].transpose(1, 2, 0) + origin[row]  # (T, E, 3)
        blocked = np.zeros(points[1:, :, 0].shape, dtype=bool)
        for hazard in near:
            needed_m = min(float(hazard.spare_m(origin[row], origin[row])), 0.0) - MARGIN_M
            blocked |= hazard.spare_m(points[:-1], points[1:]) < needed_m
        last = np.where(blocked.any(axis=0), blocked.argmax(axis=0), len(blocked))
        times = np.minimum(np.arange(len(points))[:, None], last)
        paths[:, :, row] = np.take_along_axis(paths[:, :, row], times[None], axis=1)
    return paths
