"""The velocity and the noise in a series of positions.

Level and vertical are followed apart, each as one complex number: x + iy, or z.
"""

import math

from narcp_ros.core.rotation import Triple
from narcp_ros.core.state import Vector

MANOEUVRE_M2PS3 = 0.5  # power density of the target's acceleration: about 0.7 m/s in a second
SHARP_M = 0.15  # noisier positions are taken for steady motion, until they show otherwise
CALMEST = 0.02  # the least share of that power: with less, it would trail every hill
SURPRISE = 10.0  # the variances by which recent misses must lean one way to show it
# One that has manoeuvred is expected to do so again, with up to so many times that power.
MAX_UNREST, UNREST_PER_S, UNREST_S = 3.0, 2.0, 30.0
MISS_MEMORY_S = 15.0
START_SPREAD_MPS = 5.0  # of an unknown velocity; tames two close, noisy first samples
MEMORY = 20  # positions, for the noise
FINEST_M = 0.02
FIRST_NOISE_M = 2.0  # the most that the first positions can show

Parts = tuple[complex, complex]


def parts(vector: Vector) -> Parts:
    return complex(vector[0], vector[1]), complex(vector[2])


def joined(level: complex, vertical: complex) -> Triple:
    return level.real, level.imag, vertical.real


class Kalman:
    """A constant-velocity Kalman filter that starts at rest."""

    def __init__(
        self,
        position: complex,
        noise_m: float,
        velocity: complex = 0j,
        spread_mps: float = START_SPREAD_MPS,
    ) -> None:
        self.position, self.velocity = position, velocity
        self.lag_s = 0.0  # by which the velocity trails the true one
        self._covariance = (noise_m**2, 0.0, spread_mps**2)  # position, cross, velocity
        self._from_noise = (1.0, 0.0, 0.0)  # its part that is due to a noise of 1 m
        self._lean_m = 0j
        self.unrest = 0.0
        self._excess_m2 = 0.0  # of the recent squared misses over what noise explains
        self.gain = 1.0  # the last position's share in the estimate

    def keep_habits_of(self, other: "Kalman") -> "Kalman":
        """What it has learnt of the target's manoeuvres outlasts a new start."""
        self.unrest, self._excess_m2 = other.unrest, other._excess_m2
        return self

    @property
    def spread_mps(self) -> float:
        return math.sqrt(max(self._covariance[2], 0.0))

    @property
    def noise_gain_per_s(self) -> float:
        """The velocity's standard deviation for each metre of noise on the positions."""
        return math.sqrt(max(self._from_noise[2], 0.0))

    @property
    def stray_m(self) -> complex:
        """From the recent positions to the estimate, which trails a manoeuvre."""
        return (self.gain - 1) * self._lean_m

    @property
    def smoothing_error_m(self) -> float:
        """By how much smoothing has lately made it miss a target that manoeuvres."""
        return math.sqrt(max(self._excess_m2, 0.0))

    def update(self, measured: complex, dt_s: float, noise_m: float) -> None:
        predicted, noise = self.position + self.velocity * dt_s, noise_m**2
        miss_m = measured - predicted
        pp, pv, vv = self._covariance
        pp, pv = pp + 2 * pv * dt_s + vv * dt_s**2, pv + vv * dt_s
        power = MANOEUVRE_M2PS3
        weight = min(2 * dt_s, 0.6)
        self._lean_m += weight * (miss_m - self._lean_m)
        if noise_m > SHARP_M:
            surprise = abs(self._lean_m) ** 2 * (2 - weight) / (weight * (pp + noise))
            boost = min(max(surprise - SURPRISE, 0.0) / 4, 10.0)
            self.unrest = min(
                self.unrest * math.exp(-dt_s / UNREST_S) + boost * dt_s * UNREST_PER_S, MAX_UNREST
            )
            power *= max((SHARP_M / noise_m) ** 2, CALMEST) + max(boost, self.unrest)
        # The first misses only show that its velocity was not known.
        counts = noise_m > SHARP_M and self._covariance[2] < (START_SPREAD_MPS / 2) ** 2
        excess_m2 = (abs(miss_m) ** 2 - 3 * noise) * counts
        self._excess_m2 += (excess_m2 - self._excess_m2) * -math.expm1(-dt_s / MISS_MEMORY_S)
        pp, pv, vv = pp + power * dt_s**3 / 3, pv + power * dt_s**2 / 2, vv + power * dt_s
        position_gain, velocity_gain = pp / (pp + noise), pv / (pp + noise)
        self.position = predicted + position_gain * miss_m
        self.velocity += velocity_gain * miss_m
        self.lag_s = pp / pv - dt_s / 2
        self._covariance = (position_gain * noise, velocity_gain * noise, vv - velocity_gain * pv)
        self.gain = position_gain
        pp, pv, vv = self._from_noise
        pp, pv = pp + 2 * pv * dt_s + vv * dt_s**2, pv + vv * dt_s
        self._from_noise = (
            (1 - position_gain) ** 2 * pp + position_gain**2,
            (1 - position_gain) * (pv - velocity_gain * pp) + position_gain * velocity_gain,
            vv - 2 * velocity_gain * pv + velocity_gain**2 * (pp + 1),
        )


class Jitter:
    """Measures the noise on each axis by third differences, to which acceleration adds nothing."""

    def __init__(self, axes: int) -> None:
        self.noise_m = 0.0
        self.zigzags = 0  # how many positions in a row went to and fro between two paths
        self.bend_m = 0j  # of the last position but one, from the line through its neighbours
        self._axes, self._count = axes, 0
        self._points: list[tuple[float, complex]] = []

    def most_m(self, unknown_m: float) -> float:
        """The most that the noise is likely to be, from so few positions."""
        return self.noise_m * (1 + 6 / self._count) if self._count else unknown_m

    def hint_m(self, unknown_m: float) -> float:
        """Like `most_m`, but three positions on a line already count."""
        return self.most_m(min(3 * abs(self.bend_m), unknown_m) if self._points[2:] else unknown_m)

    def interrupt(self) -> None:
        self._points = []

    def update(self, position: complex, stamp_s: float, declared_m: float) -> None:
        self._points = points = [*self._points[-3:], (stamp_s, position)]
        if len(points) < 3:
            return
        (first_s, first), (middle_s, middle) = points[-3:-1]
        bend_m = middle - first - (position - first) * ((middle_s - first_s) / (stamp_s - first_s))
        before_m, self.bend_m = self.bend_m, bend_m
        if len(points) < 4:
            return
        self.zigzags = self.zigzags + 1 if abs(bend_m + before_m) < 0.15 * abs(bend_m) else 0
        variance = self.noise_m**2
        # Capped, so that one leap does not pass for noise.
        most = 9 * (variance + max(declared_m, FINEST_M) ** 2) if self._count else FIRST_NOISE_M**2
        seen = min(abs(bend_m - before_m) ** 2 / (5 * self._axes), most)
        self._count = min(self._count + 1, MEMORY)
        self.noise_m = math.sqrt(variance + (seen - variance) / self._count)
