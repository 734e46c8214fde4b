"""What has rolled out of the map, so that a dead end is not entered twice."""

import numpy as np

from narcp_ros.core.obstacles import Obstacles, Space
from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.guidance.way.room import length

CELL_M = 0.8
REACH_M = 110.0
MOST_POINTS = 150_000
SPAN = 1 << 20  # cells along each axis, before their keys repeat
STRIDES = np.array([SPAN * SPAN, SPAN, 1])
NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ STRIDES


def keys_of(points: Floats) -> Ints:
    """Of the cells that hold them."""
    keys: Ints = np.rint(points / CELL_M).astype(np.int64) @ STRIDES
    return keys


class Cells:
    """The cells of some points, and those next to them."""

    def __init__(self, points: Floats) -> None:
        self._keys = np.unique(np.unique(keys_of(points))[:, None] + NEIGHBOURS)

    def hold(self, points: Floats) -> Bools:
        if not len(self._keys):
            return np.zeros(len(points), dtype=bool)
        keys = keys_of(points)
        held: Bools = self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys
        return held


class MapMemory:
    """One thread at a time may use it.

    Attributes:
        points: One for each cell that was occupied when it was last seen.
        beyond: Those of them that the map no longer holds.
    """

    def __init__(self) -> None:
        self.points = self.beyond = np.empty((0, 3))

    def note(self, obstacles: Obstacles, drone: Floats) -> None:
        beyond = self.points[obstacles.space(self.points) == Space.UNSEEN]
        ranges_m = length(beyond - drone)
        self.beyond = beyond[np.argsort(ranges_m)[: min((ranges_m < REACH_M).sum(), MOST_POINTS)]]
        points = np.vstack([obstacles.surface, self.beyond])
        self.points = points[np.unique(keys_of(points), return_index=True)[1]]
