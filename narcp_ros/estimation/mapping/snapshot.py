"""The map at one moment, as guidance and the filter ask it."""

from functools import cached_property

import numpy as np

from narcp_ros.core.obstacles import Coverage, GroundPlane, Obstacles
from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.voxels import CELL_M, Contents, kernel

PLANE_REACH_M = 6.0  # within which the ground under the drone stands in for any not mapped


class MapSnapshot(Obstacles):
    def __init__(
        self,
        contents: Contents,
        ground: GroundPlane | None,
        coverage: tuple[Coverage, ...],
        ground_below_m: float,
        stamp_s: float,
    ) -> None:
        self._contents, self.ground, self.grid = contents, ground, contents.grid
        self.coverage, self.ground_below_m, self.stamp_s = coverage, ground_below_m, stamp_s

    @cached_property
    def surface(self) -> Floats:  # type: ignore[override]
        surface: Floats = self._contents.points + self.grid.corner
        surface.flags.writeable = False
        return surface

    def nearest(self, starts: Floats, ends: Floats, within_m: float) -> tuple[Floats, Floats]:
        contents, corner = self._contents, self.grid.corner
        shape = np.broadcast_shapes(np.shape(starts), np.shape(ends))[:-1]
        if not len(contents.points):
            return np.full(shape, within_m, dtype=float), np.full((*shape, 3), np.nan)
        lines = np.empty((*shape, 2, 3), dtype=np.float32)
        lines[..., 0, :], lines[..., 1, :] = starts - corner, ends - corner
        distance_m, index = np.empty(shape, dtype=np.float32), np.empty(shape, dtype=np.int32)
        kernel().nearest(
            *(contents.points.ctypes.data, contents.firsts.ctypes.data, lines.ctypes.data),
            *(index.size, within_m, distance_m.ctypes.data, index.ctypes.data),
        )
        found, points = index >= 0, np.full((*shape, 3), np.nan)
        points[found] = contents.points[index[found]] + corner
        return np.where(found, distance_m.astype(float), within_m), points

    def ground_m(self, points: Floats) -> Floats:
        ground, corner = self._contents.ground, self.grid.corner
        index = np.floor((points[..., :2] - corner[:2]) / CELL_M).astype(np.intp)
        inside = np.asarray(((index >= 0) & (index < ground.shape)).all(axis=-1))
        index *= inside[..., None]
        z = ground[index[..., 0], index[..., 1]] + corner[2]
        z = np.where(inside & (z <= points[..., 2]), z, np.nan)
        if plane := self.ground:
            off = points[..., :2] - plane.point[:2]
            near = np.hypot(off[..., 0], off[..., 1]) < PLANE_REACH_M
            z = np.where(np.isnan(z) & near, plane.z_at(points), z)
        return z
