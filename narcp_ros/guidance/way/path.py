"""A way as straight lines between corners."""

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.way.room import length

CATCHING_UP_M = 6.0  # a point is never matched with a later stretch, which may be behind a wall


class Path:
    """No two of its `points`, shape (P, 3), in a row are the same.

    Attributes:
        gone_m: From the first to each.
    """

    def __init__(self, points: Floats) -> None:
        runs_m = length(np.diff(points, axis=0))
        apart = runs_m > 1e-6
        self.points = points[np.concatenate([[True], apart])]
        self.gone_m = np.concatenate([[0.0], np.cumsum(runs_m[apart])])

    @property
    def length_m(self) -> float:
        return float(self.gone_m[-1])

    def at(self, gone_m: Floats | float) -> Floats:
        return np.stack([np.interp(gone_m, self.gone_m, axis) for axis in self.points.T], axis=-1)

    def after(self, gone_m: float) -> "Path":
        return Path(np.vstack([self.at(gone_m), self.points[self.gone_m > gone_m]]))

    def sampled(self, step_m: float, most_m: float) -> Floats:
        end_m = min(self.length_m, most_m)
        return self.at(np.linspace(0.0, end_m, int(end_m / step_m) + 2))

    def left_from(self, point: Floats) -> "Path":
        """From where it passes nearest to that point."""
        gone_m = np.linspace(0.0, min(self.length_m, CATCHING_UP_M), 121)
        return self.after(float(gone_m[length(self.at(gone_m) - point).argmin()]))
