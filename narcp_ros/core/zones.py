"""Keep-out zones, in the odometry's frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from narcp_ros.core.state import Floats, Vector
from narcp_ros.support.errors import NarcpError

MAX_CORNERS = 2000
PAIRS_AT_ONCE = 200_000  # of points and edges, which bounds the memory


@dataclass(frozen=True, eq=False)
class Zone:
    """An upright prism over a polygon, or over a circle: one corner with a radius.

    Attributes:
        corners: Shape (C, 2), either way round. The last joins the first.
        radius_m: By which the outline is grown.
        inverted: What is outside the outline is forbidden, as with an inclusion fence.
    """

    corners: Floats
    radius_m: float = 0.0
    low_m: float = -math.inf
    high_m: float = math.inf
    inverted: bool = False
    name: str = ""

    @staticmethod
    def circle(
        centre: Vector, radius_m: float, low_m: float = -math.inf, high_m: float = math.inf
    ) -> Zone:
        return Zone(np.array([centre], dtype=float), radius_m, low_m, high_m)

    def __post_init__(self) -> None:
        corners, called = np.array(self.corners, dtype=float), f"The zone {self.name}".strip()
        shaped = corners.ndim == 2 and corners.shape[1] == 2 and np.isfinite(corners).all()
        if not (shaped and 0 <= self.radius_m < math.inf):
            raise NarcpError(f"{called} is misshapen; give finite x and y, and a radius from 0.")
        if not (1 if self.radius_m else 3) <= len(corners) <= MAX_CORNERS:
            raise NarcpError(
                f"{called} has {len(corners)} corners; give 3 to {MAX_CORNERS}, or a radius."
            )
        if not self.low_m < self.high_m:
            raise NarcpError(f"{called} has no height; put its top above its bottom.")
        corners.flags.writeable = False
        object.__setattr__(self, "corners", corners)

    def distance_m(self, points: Floats) -> Floats:
        """From points, shape (..., 3), to what is forbidden. It is negative within that."""
        level_m, z = self.level_distance_m(points), points[..., 2]
        upright_m = np.maximum(self.low_m - z, z - self.high_m)
        outside_m = np.hypot(np.maximum(level_m, 0.0), np.maximum(upright_m, 0.0))
        distance: Floats = outside_m + np.minimum(np.maximum(level_m, upright_m), 0.0)
        return distance

    def level_distance_m(self, points: Floats) -> Floats:
        """The same as seen from above, for shape (..., 2) or (..., 3)."""
        flat = (points[..., 0] + 1j * points[..., 1]).reshape(-1, 1)
        rows = PAIRS_AT_ONCE // len(self.corners)
        parts = [self._from_outline_m(flat[k : k + rows]) for k in range(0, len(flat) or 1, rows)]
        distance_m = np.concatenate(parts).reshape(points.shape[:-1]) - self.radius_m
        return -distance_m if self.inverted else distance_m

    @cached_property
    def _edges(self) -> tuple[Floats, Floats]:
        """Their starts and ends, as complex numbers."""
        starts = self.corners @ (1, 1j)
        return starts, np.roll(starts, -1)

    def _from_outline_m(self, points: Floats) -> Floats:
        starts, ends = self._edges
        edges, offsets = ends - starts, points - starts
        product = offsets * edges.conjugate()
        shares = (product.real / (np.abs(edges) ** 2 + 1e-18)).clip(0.0, 1.0)
        distance_m = np.abs(offsets - shares * edges).min(axis=1)
        # A ray towards +x crosses the outline an odd number of times from within.
        straddles = (starts.imag > points.imag) != (ends.imag > points.imag)
        crossings = (straddles & ((product.imag > 0) == (edges.imag > 0))).sum(axis=1)
        return np.where(crossings % 2, -distance_m, distance_m)
