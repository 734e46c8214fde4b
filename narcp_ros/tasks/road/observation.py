"""What `station` measures, with velocities that agree with the positions, and one word for how
clean those measurements are."""

import math
from dataclasses import replace

import numpy as np

from narcp_ros.guidance.body import capped
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.station.observation import Differentiator, PlaceObserver

SIGNAL, CLEAR, NOISY = "signal", "clear", "noisy"  # a label of the prompts, and its words
# Of the place's acceleration. With a clear signal, any more is a delay that a car's bends show.
CLEAR_SMOOTHING_S, NOISY_SMOOTHING_S = 0.1, 0.3
MEMORY_S, AVERAGE_S = 0.3, 2.5
SLIP_PER_S2 = 6.0  # with that memory, a slip shows in about half a second
LEAST_SLIP_MPS, MOST_SLIP_MPS = 0.04, 0.6  # less is noise, and more is no estimator's doing
NOISY_FROM_M, CLEAR_FROM_M = 0.06, 0.045
MOST_M = 0.2  # that one stray counts for
LEAP_M = 1.5  # a greater stray in one period is another target, not noise
LONGEST_S = 0.25  # that one period counts for


class Slip:
    """How much faster a level position moves than its velocity says.

    An autopilot's estimator pulls its position towards the satellites' without telling of that in
    its velocity, by tenths of a metre a second and for seconds on end.

    Attributes:
        stray_m: What neither the velocity nor the slip explains of the last moments' motion.
    """

    def __init__(self) -> None:
        self.mps = self.stray_m = 0j
        self._last: tuple[complex, complex] | None = None

    def update(self, at_m: complex, velocity_mps: complex, dt_s: float) -> None:
        last, self._last = self._last, (at_m, velocity_mps)
        if not last:
            return
        surprise_m = at_m - last[0] - (self.mps + (velocity_mps + last[1]) / 2) * dt_s
        surprise_m -= capped(surprise_m, abs(velocity_mps - last[1]) * dt_s / 2)  # when it changed
        if abs(surprise_m) < LEAP_M:
            self.stray_m = self.stray_m * math.exp(-dt_s / MEMORY_S) + surprise_m
            gained_mps = SLIP_PER_S2 * min(dt_s, LONGEST_S) * self.stray_m
            self.mps = capped(self.mps + gained_mps, MOST_SLIP_MPS)


class Signal:
    """The slips of a drone and its target, and how far the way between them strays even so."""

    def __init__(self) -> None:
        self.noisy, self._mean_m = False, 0.0
        self._own, self._target = Slip(), Slip()

    def update(self, own: list[float], target: list[float], dt_s: float) -> None:
        """Each state is a position and then a velocity."""
        for slip, row in ((self._own, own), (self._target, target)):
            slip.update(complex(row[0], row[1]), complex(row[3], row[4]), dt_s)
        stray_m = min(abs(self._target.stray_m - self._own.stray_m), MOST_M)
        self._mean_m += -math.expm1(-dt_s / AVERAGE_S) * (stray_m - self._mean_m)
        self.noisy = self._mean_m > (CLEAR_FROM_M if self.noisy else NOISY_FROM_M)

    def place_slip_mps(self, anchored: bool) -> complex:
        """The place's, in the velocities that the drone reports and is commanded in."""
        slip_mps = anchored * self._target.mps - self._own.mps
        return 0j if self.noisy else slip_mps - capped(slip_mps, LEAST_SLIP_MPS)


class RoadObserver(PlaceObserver):
    def __init__(self) -> None:
        self._clear, self._noisy = map(Differentiator, (CLEAR_SMOOTHING_S, NOISY_SMOOTHING_S))
        self._signals: list[Signal] = []

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        own, target, place = brief.own, brief.target, brief.place
        signals = self._signals = self._signals or [Signal() for _ in range(len(own))]
        rows = zip(signals, own.to_array().tolist(), target.to_array().tolist(), strict=True)
        for signal, mine, its in rows:
            signal.update(mine, its, dt_s)
        noisy = [signal.noisy for signal in signals]
        pull, calmer = (each.update(place.velocity, dt_s) for each in (self._clear, self._noisy))
        if any(noisy):
            pull[noisy] = calmer[noisy]
        if any(slips := [signal.place_slip_mps(brief.anchored) for signal in signals]):
            velocity = place.velocity + [(slip.real, slip.imag, 0.0) for slip in slips]
            brief = replace(brief, guided_place=replace(place, velocity=velocity))
        words = np.array([NOISY if each else CLEAR for each in noisy], dtype=object)
        return self._measure(brief, pull).with_columns(**{SIGNAL: words})
