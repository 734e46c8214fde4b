"""What a pilot measures: three errors and how fast each changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import OVERHEAD_M, Floats, Rows, States, wrap

MIN_RANGE_M = 1e-6


@dataclass(frozen=True)
class Observation:
    """N situations. `errors` and `rates` have shape (N, 3): bearing, elevation, gap."""

    own: States
    target: States
    standoff_m: Floats
    standoff_rate_mps: Floats
    errors: Floats  # rad, rad, m
    rates: Floats  # rad/s, rad/s, m/s
    target_receding_mps: Floats  # the target's horizontal velocity along the line of sight

    def __len__(self) -> int:
        return len(self.errors)

    def take(self, rows: Rows) -> Observation:
        return observe(
            self.own.take(rows),
            self.target.take(rows),
            self.standoff_m[rows],
            self.standoff_rate_mps[rows],
        )


def concatenate(parts: Sequence[Observation]) -> Observation:
    return observe(
        States.from_array(np.concatenate([part.own.to_array() for part in parts])),
        States.from_array(np.concatenate([part.target.to_array() for part in parts])),
        np.concatenate([part.standoff_m for part in parts]),
        np.concatenate([part.standoff_rate_mps for part in parts]),
    )


def observe(
    own: States, target: States, standoff_m: Floats, standoff_rate_mps: Floats | None = None
) -> Observation:
    """Measure the errors and their rates. Finite for any finite states, zero range included."""
    if standoff_rate_mps is None:
        standoff_rate_mps = np.zeros(len(own))
    dx, dy, dz = (target.position - own.position).T
    vx, vy, vz = (target.velocity - own.velocity).T
    level_m = np.hypot(dx, dy)
    range_m = np.maximum(np.hypot(level_m, dz), MIN_RANGE_M)
    beside = level_m >= OVERHEAD_M
    per_level = beside / np.maximum(level_m, OVERHEAD_M)
    east, north = dx * per_level, dy * per_level
    level_rate_mps = east * vx + north * vy
    cos_up, sin_up = level_m / range_m, dz / range_m

    errors, rates = np.empty((2, len(own), 3))
    errors[:, 0] = wrap(np.arctan2(dy, dx) - own.yaw) * beside
    errors[:, 1] = np.arctan2(dz, level_m)
    errors[:, 2] = range_m - standoff_m
    rates[:, 0] = (east * vy - north * vx) * per_level - own.yaw_rate
    rates[:, 1] = (cos_up * vz - sin_up * level_rate_mps) / range_m
    rates[:, 2] = cos_up * level_rate_mps + sin_up * vz - standoff_rate_mps
    receding_mps = east * target.velocity[:, 0] + north * target.velocity[:, 1]
    return Observation(own, target, standoff_m, standoff_rate_mps, errors, rates, receding_mps)


def true_errors(own: States, target: States, standoff_m: Floats) -> Floats:
    """Bearing, elevation and gap as the benchmark scores them, shape (N, 3).

    Unlike a pilot's reading, the bearing counts even with the target overhead.
    """
    dx, dy, dz = (target.position - own.position).T
    level_m = np.hypot(dx, dy)
    bearing_rad = wrap(np.arctan2(dy, dx) - own.yaw)
    gap_m = np.hypot(level_m, dz) - standoff_m
    return np.column_stack([bearing_rad, np.arctan2(dz, level_m), gap_m])
