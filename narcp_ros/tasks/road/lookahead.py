"""Every candidate's dense reward, from a look-ahead through the vehicle that the prompt describes.

The vehicle holds the candidate for a while, and then brakes as its limits allow. The nearer to the
place that it comes to rest, the better. The times were searched with the best candidates flying
drawn vehicles, on other roads than the benchmark's. Only training, the oracle and reports use this.
"""

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.road.description import DESCRIBED
from narcp_ros.tasks.road.observation import NOISY, SIGNAL
from narcp_ros.tasks.station.observation import ACCELERATIONS, ERRORS, RATES

BRAKING_SHARE = 0.46  # of the acceleration: two axes share it, and the prompts round coarsely
CLIMB_THRUST_FACTOR = 1.5  # a climb shares its acceleration with no other axis
CLIMB_DELAY_S = 0.08  # added, since a height is worth less haste than a distance
TURN_S, TURN_BY_DELAY, TURN_BY_LAG = 0.15, 1.6, 1.3  # how long a turn is held
# With a noisy signal, answering so small an error any sooner only follows the noise.
NOISE_M, NOISY_HOLD_S = 0.55, 1.45
KNEE_SHARE = 0.45  # of the least candidate; beyond the way that this makes, misses count by ratio


@dataclass(frozen=True)
class AxisResponse:
    """N vehicles along one axis. Each field has shape (N, 1)."""

    delay_s: Floats
    jerk_mps3: Floats
    lag_s: Floats
    thrust_mps2: Floats
    noisy: Bools

    @property
    def rashness(self) -> Floats:
        """How many lags it takes to reach its full acceleration. Above 1, it overshoots."""
        return self.thrust_mps2 / (self.jerk_mps3 * self.lag_s)

    def hold_s(self, error_m: Floats) -> Floats:
        """Of a candidate: about as long as it takes to see a command act, and to take it back."""
        turning_s = 0.95 / self.jerk_mps3 + 0.25 * self.rashness
        answer_s = 0.115 + 1.06 * self.delay_s + 0.09 * self.lag_s + turning_s
        hold_s: Floats = np.hypot(
            answer_s, self.noisy * NOISY_HOLD_S / np.hypot(1, error_m / NOISE_M)
        )
        return hold_s

    @property
    def trailing_s(self) -> Floats:
        """How late it follows a command that changes steadily."""
        return 0.72 * self.lag_s + 0.57 * self.delay_s + 0.09 / self.jerk_mps3

    def braking_m(self, speed_mps: Floats) -> Floats:
        """The way to a stop, as its delay, its acceleration and its jerk each lengthen it."""
        size_mps = np.abs(speed_mps)
        by_delay_s = 0.05 + 0.13 * self.lag_s + 0.66 * self.delay_s
        by_thrust_s = size_mps / (2 * BRAKING_SHARE * self.thrust_mps2)
        by_jerk_s = (0.54 + 0.89 * self.rashness) * np.sqrt(size_mps / self.jerk_mps3)
        way_m: Floats = speed_mps * np.sqrt(by_delay_s**2 + by_thrust_s**2 + by_jerk_s**2)
        return way_m

    def way_m(
        self, error_m: Floats, rate_mps: Floats, pull_mps2: Floats | float, commands_mps: Floats
    ) -> Floats:
        """Until it rests again, relative to a place that accelerates by `pull_mps2`."""
        hold_s, speed_mps = self.hold_s(error_m), -rate_mps
        reached_mps = commands_mps - pull_mps2 * self.trailing_s
        lost_mps = (speed_mps - reached_mps) * -np.expm1(-hold_s / self.lag_s)
        return reached_mps * hold_s + lost_mps * self.lag_s + self.braking_m(speed_mps - lost_mps)


def candidate_rewards(seen: Observation, values: Floats) -> Floats:
    """Shape (N, 4, candidates)."""
    delay_s, jerk_mps3, lag_s, thrust_mps2, yaw_lag_s, *climb = seen[DESCRIBED].T[:, :, None]
    noisy = (seen[SIGNAL] == NOISY)[:, None]
    level = AxisResponse(delay_s, jerk_mps3, lag_s, thrust_mps2, noisy)
    vertical = AxisResponse(
        delay_s + CLIMB_DELAY_S, jerk_mps3, climb[0], CLIMB_THRUST_FACTOR * climb[1], noisy
    )
    errors, rates = (seen.table(names).T[:, :, None] for names in (ERRORS, RATES))
    ahead_mps2, aside_mps2 = seen.table(ACCELERATIONS).T[:, :, None]
    least = np.where(values == 0, np.inf, np.abs(values)).min(axis=1, keepdims=True)
    tried = np.hstack([-least, 0 * least, least, values])
    turn_s = np.hypot(TURN_S + TURN_BY_DELAY * delay_s + TURN_BY_LAG * yaw_lag_s, 0.3 * noisy)
    ways = np.array(
        [
            tried[0] * turn_s,  # its prompt has no rate, so it starts at rest
            vertical.way_m(errors[1], rates[1], 0.0, tried[1]),
            level.way_m(errors[2], rates[2], ahead_mps2, tried[2]),
            level.way_m(errors[3], rates[3], aside_mps2, tried[3]),
        ]
    )
    back, unaided, forth, each = np.split(ways, [1, 2, 3], axis=2)
    # On a logarithmic scale, or normalising would leave no difference between the mild ones.
    knee = KNEE_SHARE * (forth - back) / 2
    misses = np.arcsinh((each - unaided) / knee) - np.arcsinh((errors - unaided) / knee)
    rewards: Floats = -(misses**2).swapaxes(0, 1)
    return rewards
