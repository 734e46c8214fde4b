"""The ground under the drone, from a rangefinder's returns."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats

FITTED_S = 0.8  # of the latest returns
STEP_M = 0.6  # a return this far off the plane is a stray or, if it repeats, an edge
STEADYING_M2 = 0.3  # holds the slope in directions in which the drone has not lately moved
MAX_SLOPE = 1.0


@dataclass(frozen=True)
class GroundPlane:
    point: Floats  # on it, under the drone
    slope: Floats  # along x and y
    stamp_s: float

    def z_at(self, points: Floats) -> Floats:
        z: Floats = self.point[2] + (points[..., :2] - self.point[:2]) @ self.slope
        return z


class GroundTrail:
    """Fits a plane to the latest returns, so that the ground ahead on a slope is foreseen."""

    def __init__(self) -> None:
        self.plane: GroundPlane | None = None
        self._returns: deque[tuple[float, Floats]] = deque(maxlen=64)
        self._odd_z: float | None = None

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
        mean = points.mean(axis=0)
        level, up = (points - mean)[:, :2], points[:, 2] - mean[2]
        normal = level.T @ level + STEADYING_M2 * np.eye(2)
        slope = np.linalg.solve(normal, level.T @ up + STEADYING_M2 * slope)
        slope = slope.clip(-MAX_SLOPE, MAX_SLOPE)
        z = mean[2] + (point - mean)[:2] @ slope
        self.plane = GroundPlane(np.array([*point[:2], z]), slope, stamp_s)
