"""What `station` measures, and one word for how clean those measurements are."""

import math

import numpy as np

from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.station.observation import Differentiator, PlaceObserver

SIGNAL, CLEAR, NOISY = "signal", "clear", "noisy"  # a label of the prompts, and its words
# Of the place's acceleration. With a clear signal, any more is a delay that a car's bends show.
CLEAR_SMOOTHING_S, NOISY_SMOOTHING_S = 0.1, 0.3
MEMORY_S, AVERAGE_S = 0.5, 2.5
NOISY_FROM_M, CLEAR_FROM_M = 0.072, 0.055
MOST_M = 0.2  # that one stray counts for
LEAP_M = 1.5  # a greater stray in one period is another target, not noise


class Scatter:
    """How far the way to the target strays from where the two velocities said that it would be."""

    def __init__(self) -> None:
        self.noisy, self.mean_m = False, 0.0
        self._last: tuple[complex, complex] | None = None
        self._stray_m = 0j

    def update(self, way_m: complex, rate_mps: complex, dt_s: float) -> bool:
        """Whether the signal is noisy."""
        last, self._last = self._last, (way_m, rate_mps)
        surprise_m = way_m - last[0] - (rate_mps + last[1]) * dt_s / 2 if last else 0j
        if abs(surprise_m) < LEAP_M:
            self._stray_m = self._stray_m * math.exp(-dt_s / MEMORY_S) + surprise_m
        share = -math.expm1(-dt_s / AVERAGE_S)
        self.mean_m += share * (min(abs(self._stray_m), MOST_M) - self.mean_m)
        self.noisy = self.mean_m > (CLEAR_FROM_M if self.noisy else NOISY_FROM_M)
        return self.noisy


class RoadObserver(PlaceObserver):
    def __init__(self) -> None:
        self._clear, self._noisy = map(Differentiator, (CLEAR_SMOOTHING_S, NOISY_SMOOTHING_S))
        self._scatters: list[Scatter] = []

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        own, target, velocity = brief.own, brief.target, brief.place.velocity
        self._scatters = self._scatters or [Scatter() for _ in range(len(own))]
        ways, rates = target.position - own.position, target.velocity - own.velocity
        noisy = [
            scatter.update(complex(way[0], way[1]), complex(rate[0], rate[1]), dt_s)
            for scatter, way, rate in zip(
                self._scatters, ways.tolist(), rates.tolist(), strict=True
            )
        ]
        pull, calmer = self._clear.update(velocity, dt_s), self._noisy.update(velocity, dt_s)
        if any(noisy):
            pull[noisy] = calmer[noisy]
        words = np.array([NOISY if each else CLEAR for each in noisy], dtype=object)
        return self._measure(brief, pull).with_columns(**{SIGNAL: words})
