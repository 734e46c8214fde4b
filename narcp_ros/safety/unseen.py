"""How fast the drone may go, so that it can stop within what it has seen to be free."""

from functools import lru_cache

import numpy as np

from narcp_ros.core.obstacles import Obstacles, Space
from narcp_ros.core.state import Bools, Floats
from narcp_ros.safety.braking import length, stopping_distance_m
from narcp_ros.safety.limits import Limits

STEP_M = 0.3
BLIND_M = 0.9  # a narrow view covers no whole cell this near to the sensor
LEAST_LOOK_M = 1.5
MET_M = 0.35  # a line this near to a surface's point has met it: what lies behind is no matter
SHADOWED_M = 0.7  # the map frees nothing right beside a surface, and the clearance covers that
HALF_WIDTH_M, WIDENING = 0.5, 0.2  # of the lane that must have been seen, and for each metre on
NOTICING_S = 0.2  # until a surface that has come into view is in the map
SLOWING = 2.0  # m/s off the command, for each m/s by which the vehicle is too fast
SPEEDS_MPS = np.linspace(0.0, 32.0, 129)
_SHARES = np.linspace(0.0, 1.0, 7)[1:, None]


def unseen_on(obstacles: Obstacles, points: Floats, position: Floats) -> Bools:
    """Which points, shape (L, S, 3), of L lines from `position` lie in space not seen."""
    unseen: Bools = obstacles.space(points) == Space.UNSEEN
    unseen &= length(points - position) > BLIND_M
    if unseen.any():
        distance_m = obstacles.distance_m(points, SHADOWED_M)
        unseen &= (distance_m >= SHADOWED_M) & ~np.logical_or.accumulate(distance_m < MET_M, axis=1)
    return unseen


def seen_speed_mps(
    obstacles: Obstacles, position: Floats, velocity: Floats, dt_s: float, limits: Limits
) -> float:
    """The most in the direction of `velocity`. It is never under `unseen_speed`."""
    speed_mps, needs_m = float(length(velocity)), _needs_m(dt_s, limits)
    look_m = max(float(np.interp(speed_mps, SPEEDS_MPS, needs_m)), LEAST_LOOK_M)
    along_m, ahead = np.arange(BLIND_M + 0.01, look_m + STEP_M, STEP_M), velocity / speed_mps
    aside_m = np.minimum(WIDENING * along_m, HALF_WIDTH_M)[:, None] * (-ahead[1], ahead[0], 0.0)
    lanes = position + along_m[:, None] * ahead + np.array([0, 1, -1])[:, None, None] * aside_m
    unseen = unseen_on(obstacles, lanes, position).any(axis=0)
    if not unseen.any():
        return speed_mps
    free_m = along_m[unseen.argmax()] - STEP_M
    seen_mps = float(np.interp(free_m, needs_m, SPEEDS_MPS)) * (free_m >= LEAST_LOOK_M)
    return max(seen_mps, limits.unseen_speed)


def stops_unseen(obstacles: Obstacles, position: Floats, paths: Floats) -> Bools:
    """Which stopping paths, shape (E, V, 3), enter space not seen."""
    starts = paths[:, :-1, None]
    points = (starts + _SHARES * (paths[:, 1:, None] - starts)).reshape(len(paths), -1, 3)
    return np.asarray(unseen_on(obstacles, points, position).any(axis=1))


def creep_mps(speed_mps: float, limits: Limits) -> float:
    """The most that may be commanded of a vehicle that is bound for the unseen at that speed."""
    return max(limits.unseen_speed - SLOWING * max(speed_mps - limits.unseen_speed, 0.0), 0.0)


@lru_cache(maxsize=8)
def _needs_m(dt_s: float, limits: Limits) -> Floats:
    """The free way that each of SPEEDS_MPS needs. An obstacle may stand right at its end."""
    blind_s = limits.vehicle_delay + dt_s + NOTICING_S
    stopping_m = SPEEDS_MPS * blind_s + stopping_distance_m(SPEEDS_MPS, limits)
    return stopping_m + limits.obstacle_clearance
