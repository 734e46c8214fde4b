"""Keep-out zones, in the odometry's frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Floats, Vector
from narcp_ros.support.errors import NarcpError

MAX_CORNERS = 2000
PAIRS_AT_ONCE = 200_000  # of points and edges, which bounds the memory
FEW_CORNERS = 16

Plane = NDArray[np.complex128]  # points, as x + iy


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
        starts, ends = self._edges_for(flat)
        rows = PAIRS_AT_ONCE // len(starts)
        firsts = range(0, len(flat) or 1, rows)
        parts = [_from_outline_m(flat[k : k + rows], starts, ends) for k in firsts]
        distance_m = np.concatenate(parts).reshape(points.shape[:-1]) - self.radius_m
        return -distance_m if self.inverted else distance_m

    @cached_property
    def _edges(self) -> tuple[Plane, Plane]:
        """Their starts and ends."""
        starts = (self.corners @ (1, 1j)).astype(np.complex128)
        return starts, np.roll(starts, -1)

    def _edges_for(self, points: Plane) -> tuple[Plane, Plane]:
        """Those that may be the nearest to one of the points, or level with one."""
        starts, ends = self._edges
        if len(starts) < FEW_CORNERS or len(points) < 3:
            return starts, ends
        middle = points.mean()
        radius_m, apart_m = np.abs(points - middle).max(), _apart_m(middle - starts, ends - starts)
        aside_m = np.abs((starts + ends).imag / 2 - middle.imag) - np.abs((ends - starts).imag) / 2
        needless = (apart_m > apart_m.min() + 2 * radius_m) & (aside_m > radius_m + 1e-6)
        return starts[~needless], ends[~needless]


def _apart_m(offsets: Plane, edges: Plane) -> Floats:
    """From points to edges, given their offsets from each edge's start."""
    shares = ((offsets * edges.conjugate()).real / (np.abs(edges) ** 2 + 1e-18)).clip(0.0, 1.0)
    apart: Floats = np.abs(offsets - shares * edges)
    return apart


def _from_outline_m(points: Plane, starts: Plane, ends: Plane) -> Floats:
    edges, offsets = ends - starts, points - starts
    distance_m = _apart_m(offsets, edges).min(axis=1)
    # A ray towards +x crosses the outline an odd number of times from within.
    straddles = (starts.imag > points.imag) != (ends.imag > points.imag)
    ahead = ((offsets * edges.conjugate()).imag > 0) == (edges.imag > 0)
    signed: Floats = np.where((straddles & ahead).sum(axis=1) % 2, -distance_m, distance_m)
    return signed
