"""Every candidate's dense reward: how near it is to the speed that stops the vehicle at its place.

A look-ahead of half a second cannot see a stop from 15 m/s, so this is in closed form. Its
constants were searched with the best candidates flying drawn vehicles, on other roads and dashes
than the benchmark's. Only training, the oracle and reports compute it.
"""

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.road.description import DESCRIBED
from narcp_ros.tasks.station.observation import ACCELERATIONS, ERRORS, RATES

BRAKING_SHARE = 0.27  # of the acceleration: two axes share it, and the prompts round coarsely
VERTICAL_LAG_S, VERTICAL_MPS2 = 0.45, 2.0  # the description has neither
KNEE_SHARE = 0.6  # of the least candidate; beyond that, misses count by their ratio


def candidate_rewards(seen: Observation, values: Floats) -> Floats:
    """Shape (N, 4, candidates)."""
    delay_s, jerk_mps3, lag_s, thrust_mps2 = seen[DESCRIBED].T
    errors, rates = seen.table(ERRORS).T, seen.table(RATES).T
    level = stopping_speed(errors[2:], rates[2:], delay_s, jerk_mps3, lag_s, thrust_mps2)
    trailing_s = 0.03 + 0.8 * lag_s + 0.38 * delay_s  # behind a place that accelerates
    best = np.column_stack(
        [
            errors[0] / (0.35 + 1.5 * delay_s),
            stopping_speed(errors[1], rates[1], delay_s, jerk_mps3, VERTICAL_LAG_S, VERTICAL_MPS2),
            *(level + trailing_s * seen.table(ACCELERATIONS).T),
        ]
    )
    knee = KNEE_SHARE * np.where(values == 0, np.inf, np.abs(values)).min(axis=1, keepdims=True)
    rewards: Floats = -((np.arcsinh(values / knee) - np.arcsinh(best[:, :, None] / knee)) ** 2)
    return rewards


def stopping_speed(
    error_m: Floats,
    rate_mps: Floats,
    delay_s: Floats,
    jerk_mps3: Floats,
    lag_s: Floats | float,
    thrust_mps2: Floats | float,
) -> Floats:
    """For the way that is left once the vehicle answers: the least that its three limits allow."""
    # Above 1, the vehicle overshoots any command: its jerk is too low for its acceleration.
    rashness = thrust_mps2 / (3 * jerk_mps3 * lag_s)
    coasting_s = 0.03 + 0.62 * lag_s + 0.3 * delay_s + 0.16 / jerk_mps3
    closing_s = 0.075 + 0.13 * lag_s + 1.15 * delay_s + 0.8 / jerk_mps3 + 0.26 * rashness
    left_m = error_m + rate_mps * coasting_s
    by_thrust = np.sqrt(2 * BRAKING_SHARE * thrust_mps2 * np.abs(left_m))
    by_jerk = np.cbrt(jerk_mps3 * (left_m / (1.1 + 3.1 * rashness)) ** 2)
    most_mps = np.minimum(by_thrust, by_jerk)
    speed_mps: Floats = np.clip(left_m / closing_s, -most_mps, most_mps)
    return speed_mps
