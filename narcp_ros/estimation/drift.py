"""A fix's altitude that sinks slowly, which may be a receiver's drift and no descent at all."""

import math
from collections import deque
from typing import NamedTuple

from narcp_ros.core.state import State
from narcp_ros.estimation.altitude import MAX_SLOPE

MAX_DRIFT_M = 10.0
WINDOW_S, HILL_M = 10.0, 5.0  # a greater descent within that time is too quick for a drift
SAMPLE_S = 0.5
KEPT_SAMPLES = 5  # in a row, that an altitude must last for: an estimate overshoots a hilltop
CATCH_UP_MPS = 1.0


class _Sample(NamedTuple):
    time_s: float
    travelled_m: float
    z: float
    withheld_m: float


class DriftGuard:
    """Follows every rise, but a descent only as far as no drift could explain it.

    A drift and a gentle slope look alike. Being too high is harmless, and being too low is not.
    """

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque()
        self._level_z = -math.inf  # the least that it is taken to be at
        self._time_s = self._travelled_m = 0.0
        self._most_m = MAX_DRIFT_M  # that may be withheld

    def held(self, state: State, error_m: float, now_s: float) -> tuple[float, float]:
        """The z and the rate of climb to fly by. `error_m` is the altitude's likely error."""
        z, climb_mps = state.position[2], state.velocity[2]
        dt_s = min(max(now_s - self._time_s, 0.0), WINDOW_S) if self._samples else 0.0
        self._time_s = now_s
        self._travelled_m += math.hypot(*state.velocity[:2]) * dt_s
        if not self._samples or now_s >= self._samples[-1].time_s + SAMPLE_S:
            self._sample(z, error_m)
        if self._level_z <= z:
            return z, max(climb_mps, 0.0)
        if self._level_z <= z + self._most_m:
            return self._level_z, 0.0
        sinking_mps = min(climb_mps, 0.0)
        sunk_z = self._level_z + (sinking_mps - CATCH_UP_MPS) * dt_s
        self._level_z = max(z + self._most_m, sunk_z)
        return self._level_z, sinking_mps

    def _sample(self, z: float, error_m: float) -> None:
        samples = self._samples
        samples.append(_Sample(self._time_s, self._travelled_m, z, max(self._level_z - z, 0.0)))
        while samples[0].time_s < self._time_s - WINDOW_S:
            samples.popleft()
        lasted_z = min(sample.z for sample in list(samples)[-KEPT_SAMPLES:])
        self._level_z = max(self._level_z, lasted_z)
        top = max(samples, key=lambda sample: sample.z)
        if HILL_M + error_m < top.z - z < MAX_SLOPE * (self._travelled_m - top.travelled_m):
            self._most_m = min(self._most_m, top.withheld_m)
        elif self._level_z <= z + self._most_m + CATCH_UP_MPS * SAMPLE_S:
            self._most_m = MAX_DRIFT_M
