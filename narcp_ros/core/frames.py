"""ROS's frames (world ENU, body FLU) and the autopilots' (world NED, body FRD).

Every function takes one value or an array of them. Each swap is its own inverse, and has both
names so that a call says which way it goes.
"""

import numpy as np

from narcp_ros.core.state import Floats, Vector, wrap


def ned_to_enu(vectors: Vector) -> Floats:
    """(x, y, z) on the last axis becomes (y, x, -z)."""
    swapped: Floats = np.asarray(vectors, dtype=float)[..., [1, 0, 2]] * (1.0, 1.0, -1.0)
    return swapped


def yaw_ned_to_enu(yaw_rad: float | Floats) -> Floats:
    """Clockwise from north becomes counter-clockwise from east, in [-pi, pi)."""
    return wrap(np.pi / 2 - np.asarray(yaw_rad, dtype=float))


def yaw_rate_ned_to_enu(yaw_rate_rad_s: float | Floats) -> Floats:
    """Clockwise becomes counter-clockwise."""
    return -np.asarray(yaw_rate_rad_s, dtype=float)


enu_to_ned = ned_to_enu
yaw_enu_to_ned = yaw_ned_to_enu
yaw_rate_enu_to_ned = yaw_rate_ned_to_enu
