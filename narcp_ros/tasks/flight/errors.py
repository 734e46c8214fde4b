"""How far a drone truly is from facing its target at the stand-off."""

import numpy as np

from narcp_ros.core.state import Floats, States, wrap


def true_errors(own: States, target: States, standoff_m: Floats) -> Floats:
    """Bearing, elevation and gap as the benchmark scores them, shape (N, 3).

    Unlike a pilot's reading, the bearing counts even with the target overhead.
    """
    dx, dy, dz = (target.position - own.position).T
    level_m = np.hypot(dx, dy)
    bearing_rad = wrap(np.arctan2(dy, dx) - own.yaw)
    gap_m = np.hypot(level_m, dz) - standoff_m
    return np.column_stack([bearing_rad, np.arctan2(dz, level_m), gap_m])
