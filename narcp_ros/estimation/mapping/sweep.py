"""What one message of a sensor shows, without ROS. Nonsense is refused with a NarcpError."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.obstacles import Coverage
from narcp_ros.core.rotation import Quaternion, from_yaw, normalised, rotate
from narcp_ros.core.state import Floats, Vector
from narcp_ros.support.errors import NarcpError

SENSORS = ("points", "depth", "scan", "range")
MAX_POINTS = 1_000_000  # in a cloud or a scan
MAX_PIXELS = 4_200_000
DEPTH_COLUMNS = 240  # of a wider picture, the nearest pixel of each block is kept
MAX_COORDINATE_M = 1e9

Points = NDArray[np.float32]


@dataclass(frozen=True)
class SensorPose:
    """Where a sensor was in the odometry's frame. It looks along its x, and its z is up."""

    position: Floats
    rotation: Floats  # (3, 3): its axes, as columns

    @staticmethod
    def of(position: Vector, orientation: Quaternion | float = 0.0) -> SensorPose:
        """From a quaternion (x, y, z, w), or a yaw."""
        turn = from_yaw(orientation) if isinstance(orientation, float | int) else orientation
        if (unit := normalised(turn)) is None:
            raise NarcpError("The sensor's orientation is no rotation; check its mount.")
        axes = [rotate(unit, axis) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]
        return SensorPose(np.array(position, dtype=float), np.array(axes).T)

    def __post_init__(self) -> None:
        if not (np.abs(np.append(self.position, self.rotation)) < MAX_COORDINATE_M).all():
            raise NarcpError("The sensor's pose is not finite; check its mount and the odometry.")


@dataclass(frozen=True)
class Sweep:
    """Returns, and the space that was searched for them. Make one with a `from_` method.

    Attributes:
        points: Shape (N, 3), in the sensor's frame. Those that are not finite are passed over.
        blank: It cannot be told from a covered lens, so it shows nothing to be free.
        beams: How many were sent, where that is known to be more than returned.
    """

    sensor: str
    stamp_s: float
    pose: SensorPose
    coverage: Coverage
    points: Points
    blank: bool = False
    beams: int = 0

    @staticmethod
    def from_points(
        stamp_s: float,
        pose: SensorPose,
        points: NDArray[Any],
        coverage: Coverage,
        in_world: bool = False,
    ) -> Sweep:
        """A cloud of shape (N, 3). An empty one says that nothing is within its coverage."""
        if points.ndim != 2 or points.shape[1] != 3:
            raise NarcpError(f"The cloud has shape {points.shape}; give x, y and z of each point.")
        _check_size("cloud", len(points), MAX_POINTS, "points")
        with np.errstate(all="ignore"):
            if in_world:
                points = (points - pose.position) @ pose.rotation
            points = np.ascontiguousarray(points, dtype=np.float32)
            sums = np.abs(points) @ np.ones(3, dtype=np.float32)
        if len(points) and not ((sums > 0) & (sums < MAX_COORDINATE_M)).any():
            raise NarcpError("The cloud holds only NaN, infinity or zeros; check the sensor.")
        return Sweep("points", stamp_s, pose, coverage, points)

    @staticmethod
    def from_depth(
        stamp_s: float,
        pose: SensorPose,
        depth: NDArray[Any],
        intrinsics: Vector,
        range_m: float = Coverage.range_m,
    ) -> Sweep:
        """A picture of metres or, in integers, of millimetres. `intrinsics` are fx, fy, cx, cy.

        A pixel of 0, NaN or infinity has no return.
        """
        if depth.ndim != 2 or min(depth.shape) < 2:
            raise NarcpError(f"The depth picture has shape {depth.shape}; give rows and columns.")
        _check_size("depth picture", depth.size, MAX_PIXELS, "pixels")
        (rows, columns), (fx, fy, cx, cy) = depth.shape, intrinsics
        if not (0 < fx < 1e6 and 0 < fy < 1e6 and 0 < cx < columns and 0 < cy < rows):
            raise NarcpError("The camera's info does not fit the depth picture; calibrate it.")
        if not (depth >= 0).any():
            raise NarcpError("The depth picture holds only NaN or negatives; check the camera.")
        level_rad = 2 * math.atan(min(cx + 0.5, columns - cx) / fx)
        vertical_rad = 2 * math.atan(min(cy + 0.5, rows - cy) / fy)
        coverage = Coverage(range_m, math.degrees(level_rad), math.degrees(vertical_rad))
        measured, block = depth > 0, math.ceil(columns / DEPTH_COLUMNS)
        unit_m = np.float32(1e-3 if depth.dtype.kind in "ui" else 1.0)
        ahead_m = _nearest_of_blocks(np.where(measured, depth * unit_m, np.inf), block)
        beams = ahead_m.size
        row, column = np.nonzero(ahead_m < MAX_COORDINATE_M)
        ahead_m, middle = ahead_m[row, column], (block - 1) / 2
        left, up = (cx - middle - block * column) / fx, (cy - middle - block * row) / fy
        points = np.stack([ahead_m, left * ahead_m, up * ahead_m], axis=1, dtype=np.float32)
        return Sweep("depth", stamp_s, pose, coverage, points, not measured.any(), beams)

    @staticmethod
    def from_scan(
        stamp_s: float,
        pose: SensorPose,
        ranges_m: NDArray[Any],
        first_rad: float,
        step_rad: float,
        span_m: tuple[float, float],
    ) -> Sweep:
        """Ranges in the sensor's x-y plane. One outside `span_m`, least to most, is no return."""
        count, (least_m, most_m) = len(ranges_m), span_m
        _check_size("scan", count, MAX_POINTS, "ranges")
        angled = math.isfinite(first_rad) and 0 < abs(step_rad) < math.pi
        if not (count and angled and 0 <= least_m < most_m < math.inf):
            raise NarcpError("The scan lacks ranges, angles or range limits; check its driver.")
        if not (ranges_m >= 0).any():
            raise NarcpError("The scan holds only NaN or negatives; check the sensor.")
        middle_rad = first_rad + step_rad * (count - 1) / 2
        turned = SensorPose(
            pose.position, pose.rotation @ SensorPose.of((0, 0, 0), middle_rad).rotation
        )
        beams = np.flatnonzero((ranges_m >= least_m) & (ranges_m < most_m) & (ranges_m > 0))
        level = ranges_m[beams] * np.exp(1j * step_rad * (beams - (count - 1) / 2))
        points = np.stack([level.real, level.imag, 0 * level.real], axis=1, dtype=np.float32)
        coverage = Coverage(most_m, min(math.degrees(abs(step_rad) * count), 360.0), 0.0)
        blank = not (ranges_m > least_m).any()
        return Sweep("scan", stamp_s, turned, coverage, points, blank, count)

    @staticmethod
    def from_range(
        stamp_s: float, pose: SensorPose, range_m: float, span_m: tuple[float, float]
    ) -> Sweep:
        """The distance to the ground along the sensor's x. One outside `span_m` is no return."""
        least_m, most_m = span_m
        if math.isnan(range_m) or not 0 <= least_m < most_m:
            raise NarcpError("The range is NaN, or its limits are unsound; check the rangefinder.")
        returns = [(range_m, 0.0, 0.0)] * (least_m <= range_m < min(most_m, MAX_COORDINATE_M))
        points = np.array(returns, dtype=np.float32).reshape(-1, 3)
        return Sweep("range", stamp_s, pose, Coverage(min(most_m, MAX_COORDINATE_M), 1, 1), points)

    def in_world(self) -> Floats:
        """The returns, in the odometry's frame."""
        placed: Floats = self.points @ self.pose.rotation.T + self.pose.position
        return placed


def _check_size(what: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise NarcpError(f"The {what} has {size:,} {unit}; thin it to {most:,} or fewer.")


def _nearest_of_blocks(depth_m: NDArray[Any], block: int) -> NDArray[Any]:
    """Unlike skipping pixels, this loses no thin pole."""
    block = min(block, *depth_m.shape)
    rows, columns = (size // block * block for size in depth_m.shape)
    by_row = np.minimum.reduce([depth_m[k:rows:block] for k in range(block)])
    nearest: NDArray[Any] = np.minimum.reduce([by_row[:, k:columns:block] for k in range(block)])
    return nearest
