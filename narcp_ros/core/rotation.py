"""Quaternions (x, y, z, w), from a body's FLU frame to the ENU world.

Plain floats, because these run once per message, where numpy's overhead would dominate.
"""

import math

import numpy as np

from narcp_ros.core.state import Floats, Vector

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

OPTICAL: Quaternion = (-0.5, 0.5, -0.5, 0.5)  # z ahead, x right and y down, on a level camera
NORM_TOLERANCE = 0.1  # rounding passes; zeros and other quantities in the fields do not
MIN_LEVEL_SQUARED = 1e-6  # a nose that points straight up or down has no yaw rate


def normalised(quaternion: Vector) -> Quaternion | None:
    """The unit quaternion, or None if this is no rotation: zero, not finite or far from unit."""
    x, y, z, w = quaternion
    norm = math.hypot(x, y, z, w)
    if not abs(norm - 1.0) <= NORM_TOLERANCE:
        return None
    return x / norm, y / norm, z / norm, w / norm


def from_yaw(yaw_rad: float) -> Quaternion:
    return 0.0, 0.0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)


def from_euler(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Quaternion:
    """As ROS has them: a positive pitch lowers the nose, and a positive roll lifts the left."""
    rolled = (math.sin(roll_rad / 2), 0.0, 0.0, math.cos(roll_rad / 2))
    pitched = (0.0, math.sin(pitch_rad / 2), 0.0, math.cos(pitch_rad / 2))
    return composed(from_yaw(yaw_rad), composed(pitched, rolled))


def composed(outer: Quaternion, inner: Quaternion) -> Quaternion:
    """`inner`, and then `outer`."""
    (x, y, z, w), (a, b, c, d) = outer, inner
    return (
        w * a + x * d + y * c - z * b,
        w * b + y * d + z * a - x * c,
        w * c + z * d + x * b - y * a,
        w * d - x * a - y * b - z * c,
    )


def matrix_of(quaternion: Quaternion) -> Floats:
    """Its columns are the body's axes in the world."""
    return np.array([rotate(quaternion, axis) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]).T


def inverse(quaternion: Quaternion) -> Quaternion:
    x, y, z, w = quaternion
    return -x, -y, -z, w


def rotate(quaternion: Quaternion, vector: Vector) -> Triple:
    """A body vector in the world frame."""
    x, y, z, w = quaternion
    a, b, c = vector
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


def yaw_of(quaternion: Quaternion) -> float:
    """Where the nose points, seen from above."""
    east, north, _ = rotate(quaternion, (1.0, 0.0, 0.0))
    return math.atan2(north, east)


def tilt_of(quaternion: Quaternion) -> tuple[float, float]:
    """The roll and the pitch of `from_euler`."""
    ahead, left, up = rotate(inverse(quaternion), (0.0, 0.0, 1.0))
    return math.atan2(left, up), math.atan2(-ahead, math.hypot(left, up))


def yaw_rate_of(quaternion: Quaternion, world_rates_radps: Vector) -> float:
    """The rate of `yaw_of`, from the angular velocity in the world frame."""
    east, north, up = rotate(quaternion, (1.0, 0.0, 0.0))
    wx, wy, wz = world_rates_radps
    level_squared = max(east * east + north * north, MIN_LEVEL_SQUARED)
    return float(wz - up * (wx * east + wy * north) / level_squared)
