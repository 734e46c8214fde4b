"""How near a moving target can safely be followed."""

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.safety.assumptions import DRIVING_MPS, gain_in_height_m, run_on_m
from narcp_ros.safety.braking import response_of, stopping_distance_m
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.safety.steering import closing_time_s

PERIOD_S = 0.1  # a shorter one needs no more distance
TURNING_BACK_S, TURNING_BACK_MPS2 = 3.0, 3.0  # it takes so long, or longer at this rate
COMING_BACK_MPS = 5.0  # the most at which it then comes; a slower target comes at its own speed
SURELY_DRIVING_MPS = DRIVING_MPS + 1.0  # the distance tapers up to here, so that it has no step
SURGE_PER_S, MOST_SURGE_MPS = 3.0, 1.0  # noise makes a follower this much faster at times
TIMES_S = np.arange(0.0, 12.0, 0.2)


def safe_distance_m(
    limits: Limits, uncertainty: Uncertainty, target_speed_mps: float, height_m: float
) -> float:
    """The least level distance at which to follow a target from `height_m` above it.

    There the filter leaves a steady follower in peace, and can still get away if the target turns
    back. It is zero where the height alone is enough.
    """
    if not limits.min_separation:
        return 0.0
    age_s, radius_m = float(uncertainty.age_s), float(uncertainty.radius_m)
    sure_m = max(abs(height_m) - float(uncertainty.height_m), 0.0)
    speed_mps, clear_m = np.array(min(target_speed_mps, limits.max_speed)), limits.min_separation
    clear_m += MARGIN_M

    blind_s = age_s + limits.vehicle_delay + closing_time_s(PERIOD_S, limits)
    own_mps = speed_mps + min(SURGE_PER_S * radius_m, MOST_SURGE_MPS, float(speed_mps) / 4)
    range_m = clear_m + radius_m + own_mps * blind_s + stopping_distance_m(own_mps, limits)
    in_peace_m = _level_m(range_m - run_on_m(speed_mps, limits), sure_m)
    bump_m = gain_in_height_m(np.array(0.0), np.array(age_s), limits)
    if height_m > 0 and sure_m > clear_m + radius_m + bump_m:
        in_peace_m *= np.interp(target_speed_mps, (DRIVING_MPS, SURELY_DRIVING_MPS), (1.0, 0.0))

    # A new velocity shows in full only with the second measurement after it.
    late_s = 1.6 * age_s + limits.vehicle_delay + PERIOD_S + limits.vehicle_lag / 4
    response = response_of(limits)
    late_s += limits.vehicle_braking / (2 * response.jerk_mps3) if response.jerk_mps3 else 0.0
    change_mps = float(speed_mps + min(speed_mps, COMING_BACK_MPS, limits.max_speed))
    turning_mps2 = min(change_mps / TURNING_BACK_S + 1e-9, TURNING_BACK_MPS2)
    gained_m = _way_m(change_mps, turning_mps2, TIMES_S)
    gained_m -= _way_m(change_mps, limits.vehicle_braking, TIMES_S - late_s)
    above_m = np.full_like(TIMES_S, sure_m)
    if height_m >= uncertainty.height_m:  # it climbs too, once the target is seen to come
        climbing_s = TIMES_S - late_s - speed_mps / turning_mps2
        above_m += _way_m(limits.max_climb, response.braking_mps2[2], climbing_s)
    level_m = _level_m(clear_m, np.maximum(above_m - radius_m, 0.0))
    # Its place being off and its turning back are independent, so they add as squares.
    turned_m = (level_m + np.hypot(np.maximum(gained_m, 0.0), radius_m)) * (level_m > 0)
    return float(max(in_peace_m, turned_m.max()))


def _level_m(range_m: float | Floats, height_m: float | Floats) -> Floats:
    level: Floats = np.sqrt(np.maximum(np.square(range_m) - np.square(height_m), 0.0))
    return level


def _way_m(change_mps: float, rate_mps2: float, times_s: Floats) -> Floats:
    """The way that a change of speed, begun at time zero, has made at these times."""
    times_s = np.maximum(times_s, 0.0)
    changing_s = np.minimum(times_s, change_mps / rate_mps2)
    way: Floats = rate_mps2 * changing_s * (times_s - changing_s / 2)
    return way
