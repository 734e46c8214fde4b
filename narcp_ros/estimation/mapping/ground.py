"""The ground under the drone, from a rangefinder's returns or from the map."""

import math
from collections import deque

import numpy as np

from narcp_ros.core.obstacles import GroundPlane
from narcp_ros.core.state import Floats
from narcp_ros.estimation.mapping.sweep import Sweep
from narcp_ros.estimation.mapping.voxels import CELL_M, Contents

FITTED_S = 0.8  # of the latest returns
STEP_M = 0.6  # a return this far off the plane is a stray or, if it repeats, an edge
STEADYING_M2 = 0.3  # holds the slope in directions in which the drone has not lately moved
MAX_SLOPE = 1.0
STEADY_M, STUCK_M = 0.1, 1.5  # a range that changes by less, while the height does by more
# Squares round the drone, of which the first with ground counts: the half width in cells, the
# columns that must lie on one plane, and within how many metres. A crown's top has too few.
SQUARES = ((4, 45, 0.12), (15, 130, 0.2))
FITTING_SHARE = 0.8
STEEPEST = 0.3  # at which ground beside the drone may rise above it, and still count
LEAST_HEIGHT_M = 0.4  # the map holds nothing nearer to the drone, so such a ground is a misfit


class GroundTrail:
    """Fits a plane to the latest returns, so that the ground ahead on a slope is foreseen."""

    def __init__(self) -> None:
        self.plane: GroundPlane | None = None
        self.stamp_s = -np.inf
        self._returns: deque[tuple[float, Floats]] = deque(maxlen=64)
        self._odd_z: float | None = None
        self._steady: tuple[float, Floats, bool] | None = None  # a range, since where, and exactly?

    def is_stuck(self, sweep: Sweep) -> bool:
        """Ground that seems to follow the drone would lift the floor without end."""
        if not len(sweep.points):
            return False
        range_m, position = float(sweep.points[0, 0]), sweep.pose.position
        if not (self._steady and abs(range_m - self._steady[0]) < STEADY_M):
            self._steady = range_m, position, True
        first_m, since, frozen = self._steady
        self._steady = first_m, since, (frozen := frozen and range_m == first_m)
        # A drone that follows a slope keeps its range too, but not to the last digit.
        east, north, up = np.abs(position - since).tolist()
        return bool(up > STUCK_M and (frozen or up > MAX_SLOPE * math.hypot(east, north)))

    def add(self, stamp_s: float, point: Floats) -> None:
        plane, returns = self.plane, self._returns
        slope = plane.slope if plane else np.zeros(2)
        if plane and abs(point[2] - plane.z_at(point)) > STEP_M:
            odd_z, self._odd_z = self._odd_z, float(point[2])
            if odd_z is None or abs(point[2] - odd_z) > 2 * STEP_M:
                return
            returns.clear()
            slope = np.zeros(2)
        self._odd_z = None
        returns.append((stamp_s, point))
        while returns[0][0] < stamp_s - FITTED_S:
            returns.popleft()
        points = np.array([point for _, point in returns])
        self.plane, self.stamp_s = _fitted(points, point[:2], slope), stamp_s


def mapped_ground(contents: Contents, drone: Floats) -> GroundPlane | None:
    """A sensor that looks ahead may never have seen the very spot under the drone."""
    corner = contents.grid.corner
    place = drone - corner
    x, y = (place[:2] // CELL_M).astype(int).tolist()
    for cells, least, rough_m in SQUARES:
        first = max(x - cells, 0), max(y - cells, 0)
        around = contents.ground[first[0] : max(x + cells + 1, 0), first[1] : max(y + cells + 1, 0)]
        columns = np.argwhere(around < place[2] + cells * CELL_M * STEEPEST)
        points = np.column_stack([(columns + first + 0.5) * CELL_M, around[tuple(columns.T)]])
        while len(points) >= least:
            plane, count = _through(points, place[:2], rough_m)
            if count >= least and plane.point[2] < place[2] - LEAST_HEIGHT_M:
                return GroundPlane(plane.point + corner, plane.slope)
            points = points[points[:, 2] < np.median(points[:, 2])]
    return None


def _through(points: Floats, under: Floats, rough_m: float) -> tuple[GroundPlane, int]:
    """The plane that most of them lie on, and how many do."""
    z, level = points[:, 2], np.zeros(2)
    fits = np.abs(z - _fitted(points, under, level).z_at(points)) < rough_m
    if fits.mean() < FITTING_SHARE:  # as by a roof's edge: two grounds, and no slope joins them
        fits = np.abs(z - np.sort(z)[len(z) // 2]) < 2 * rough_m
    plane = _fitted(points[fits], under, level)
    return plane, int((np.abs(z - plane.z_at(points)) < rough_m).sum())


def _fitted(points: Floats, under: Floats, usual_slope: Floats) -> GroundPlane:
    mean = points.mean(axis=0)
    level, up = (points - mean)[:, :2], points[:, 2] - mean[2]
    normal = level.T @ level + STEADYING_M2 * np.eye(2)
    slope = np.linalg.solve(normal, level.T @ up + STEADYING_M2 * usual_slope)
    slope = slope.clip(-MAX_SLOPE, MAX_SLOPE)
    return GroundPlane(np.array([*under, mean[2] + (under - mean[:2]) @ slope]), slope)
