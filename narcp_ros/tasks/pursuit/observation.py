"""What a pilot measures: three errors and how fast each changes."""

import numpy as np

from narcp_ros.core.state import OVERHEAD_M, Floats, States, wrap
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.task import scene_columns
from narcp_ros.tasks.observation import Observation

ERRORS = ("bearing", "elevation", "gap")  # rad, rad, m
RATES = ("bearing_rate", "elevation_rate", "gap_rate")  # per second
MIN_RANGE_M = 1e-6


class PursuitObservation(Observation):
    """The pursuit's columns as attributes. `errors` and `rates` have shape (N, 3)."""

    @property
    def own(self) -> States:
        return self.states("own")

    @property
    def target(self) -> States:
        return self.states("target")

    @property
    def standoff_m(self) -> Floats:
        return self["standoff_m"]

    @property
    def standoff_rate_mps(self) -> Floats:
        return self["standoff_rate_mps"]

    @property
    def target_receding_mps(self) -> Floats:
        """The target's horizontal velocity along the line of sight."""
        return self["target_receding_mps"]

    @property
    def errors(self) -> Floats:
        return self.table(ERRORS)

    @property
    def rates(self) -> Floats:
        return self.table(RATES)


def observe(
    own: States, target: States, standoff_m: Floats, standoff_rate_mps: Floats | None = None
) -> PursuitObservation:
    return measure(Brief(own, target, standoff_m), standoff_rate_mps)


def measure(brief: Brief, standoff_rate_mps: Floats | None = None) -> PursuitObservation:
    """The errors and their rates. Finite for any finite states, zero range included."""
    own, target = brief.own, brief.target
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

    return PursuitObservation(
        {
            "bearing": wrap(np.arctan2(dy, dx) - own.yaw) * beside,
            "elevation": np.arctan2(dz, level_m),
            "gap": range_m - brief.standoff_m,
            "bearing_rate": (east * vy - north * vx) * per_level - own.yaw_rate,
            "elevation_rate": (cos_up * vz - sin_up * level_rate_mps) / range_m,
            "gap_rate": cos_up * level_rate_mps + sin_up * vz - standoff_rate_mps,
            "target_receding_mps": east * target.velocity[:, 0] + north * target.velocity[:, 1],
            "standoff_rate_mps": standoff_rate_mps,
            **scene_columns(brief),
        }
    )
