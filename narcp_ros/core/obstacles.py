"""What sensors have shown of the space round the drone. Places are in the odometry's frame."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Bools, Floats
from narcp_ros.support.errors import NarcpError

Cells = NDArray[np.uint8]  # of `Space`
SIGHT_M = 0.3  # a line that passes this near to a surface's points may well meet that surface
ROOM_M = 0.5  # the least between a floor that the ground has lifted and the ceiling
MOST_Z_M = 1e4  # that limits take
Some = TypeVar("Some")


class Space(IntEnum):
    UNSEEN = 0
    FREE = 1
    OCCUPIED = 2


@dataclass(frozen=True)
class Coverage:
    """What a sensor sees, about its axis. The default is a small depth camera's.

    A level view under 180 degrees is a camera's pyramid. A vertical view of 0 is a scan's plane.
    """

    range_m: float = 10.0
    level_deg: float = 87.0
    vertical_deg: float = 58.0

    def __post_init__(self) -> None:
        viewed = 0 < self.level_deg <= 360 and 0 <= self.vertical_deg <= 180
        if not (viewed and 0 < self.range_m < math.inf):
            raise NarcpError(
                f"A sensor cannot cover {self.range_m:g} m over {self.level_deg:g} by "
                f"{self.vertical_deg:g} degrees; give a range above 0, and at most 360 by 180."
            )


@dataclass(frozen=True)
class Grid:
    """Cubes. That of `cells[i, j, k]` begins at `corner + cell_m * (i, j, k)`."""

    cells: Cells
    corner: Floats
    cell_m: float


@dataclass(frozen=True)
class GroundPlane:
    """The ground round the spot under the drone."""

    point: Floats  # on it
    slope: Floats  # along x and y

    def z_at(self, points: Floats) -> Floats:
        z: Floats = self.point[2] + (points[..., :2] - self.point[:2]) @ self.slope
        return z


class Obstacles(ABC):
    """A snapshot, which never changes, so any thread may ask it. Points have shape (..., 3).

    Attributes:
        surface: One measured point in each occupied cell, shape (M, 3). Distances are to these.
        coverage: Of each sensor but the rangefinder. With none, only the ground is known.
        ground: None where it is not measured.
        ground_below_m: The ground's z under the drone. Where that is not measured, it is the
            frame's zero, or the last measured z if that was lower.
        stamp_s: Of the newest measurement.
    """

    grid: Grid
    surface: Floats
    coverage: tuple[Coverage, ...]
    ground: GroundPlane | None
    ground_below_m: float
    stamp_s: float

    @abstractmethod
    def nearest(self, starts: Floats, ends: Floats, within_m: float) -> tuple[Floats, Floats]:
        """Each straight line's least distance to what is occupied, and the point that is so near.

        With nothing nearer than `within_m`, they are that and NaN. A small one is quicker.
        """

    @abstractmethod
    def ground_m(self, points: Floats) -> Floats:
        """The z of the measured ground below each point, or NaN."""

    def distance_m(self, points: Floats, within_m: float = 4.0) -> Floats:
        """To what is occupied, and at most `within_m`. What is unseen does not count."""
        return self.nearest(points, points, within_m)[0]

    def clearance_m(self, starts: Floats, ends: Floats, within_m: float = 4.0) -> Floats:
        """The least `distance_m` along each straight line."""
        return self.nearest(starts, ends, within_m)[0]

    def in_sight(self, starts: Floats, ends: Floats) -> Bools:
        """Whether nothing known lies between. Keep the ends off the ground, which counts too."""
        return self.clearance_m(starts, ends, 2 * SIGHT_M) > SIGHT_M

    def space(self, points: Floats) -> Cells:
        """Each point's `Space`. All beyond the grid is unseen."""
        grid = self.grid
        index = np.floor((points - grid.corner) / grid.cell_m).astype(np.intp)
        inside = np.asarray(((index >= 0) & (index < grid.cells.shape)).all(axis=-1))
        index *= inside[..., None]
        space: Cells = grid.cells[index[..., 0], index[..., 1], index[..., 2]] * inside
        return space


def over_ground(limits: Some, obstacles: Obstacles | None) -> Some:
    """Limits whose floor was a height above the ground, with that floor as a z here."""
    if obstacles is None:
        return limits
    given = cast("Any", limits)
    height_m = given.floor
    if obstacles.ground:  # which is an obstacle too, for a sensor that sees it
        clearance_m = getattr(given, "obstacle_clearance", 0.0) * bool(obstacles.coverage)
        height_m = max(height_m, clearance_m)
    floor_m = min(round(obstacles.ground_below_m + height_m, 2), given.ceiling - ROOM_M - 1e-9)
    return cast("Some", replace(given, floor=min(max(floor_m, -MOST_Z_M), MOST_Z_M)))
