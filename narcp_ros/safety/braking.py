"""How the vehicle moves and stops: a velocity lag whose acceleration and jerk saturate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from narcp_ros.core.state import Floats, Rows
from narcp_ros.safety.limits import Limits

LONGEST_STEP_S = 0.1  # of a replay; shorter periods are averaged
_APART = np.array([[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]])


def dot(a: Floats, b: Floats) -> Floats:
    """Along the last axis."""
    product: Floats = np.einsum("...i,...i->...", a, b)
    return product


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


@dataclass(frozen=True)
class Motion:
    """N vehicles. Each field has shape (N, 3)."""

    position: Floats
    velocity: Floats
    acceleration: Floats

    def take(self, rows: Rows) -> "Motion":
        return Motion(self.position[rows], self.velocity[rows], self.acceleration[rows])


@dataclass(frozen=True)
class Stopping:
    """What a zero command would do. Each field has shape (N, 3), by the part of each axis."""

    offset_m: Floats  # from where the vehicle is to where it stops
    slope_s: Floats  # how much longer the path gets for each m/s more
    swing_s: Floats  # until the acceleration has swung round to braking


class Response:
    """The vehicle that the limits assume.

    Its motion has two parts, level and vertical, which are limited apart. Without any limit on
    jerk or on the vertical, it is the benchmark's vehicle, whose one part is all three axes.
    """

    def __init__(self, limits: Limits) -> None:
        lag_s, braking_mps2 = limits.vehicle_lag, limits.vehicle_braking
        vertical = (limits.vehicle_vertical_lag, limits.vehicle_vertical_braking)
        self.lag_s = np.array([lag_s, lag_s, vertical[0] or lag_s])
        self.braking_mps2 = np.array([braking_mps2, braking_mps2, vertical[1] or braking_mps2])
        self.jerk_mps3 = limits.vehicle_jerk
        self._parts = _APART if any(vertical) or self.jerk_mps3 else np.ones((3, 3))
        self._axes_in_part = self._parts.sum(axis=0)

    def by_part(self, values: Floats) -> Floats:
        """For each axis, the sum over the axes of its part."""
        return values @ self._parts

    def total(self, by_part: Floats) -> Floats:
        """The sum over the parts."""
        summed: Floats = by_part @ (1 / self._axes_in_part)
        return summed

    def size(self, vectors: Floats) -> Floats:
        return np.sqrt(self.by_part(vectors * vectors))

    def _cap(self, vectors: Floats, most: Floats) -> Floats:
        capped: Floats = vectors * (most / np.maximum(self.size(vectors), most))
        return capped

    def _wanted(self, missing_mps: Floats) -> Floats:
        return self._cap(missing_mps / self.lag_s, self.braking_mps2)

    def _towards(self, wanted: Floats, acceleration: Floats, duration_s: Floats) -> Floats:
        return acceleration + self._cap(wanted - acceleration, self.jerk_mps3 * duration_s)

    def swing(self, velocity: Floats, acceleration: Floats) -> tuple[Floats, Floats, Floats]:
        """What jerk costs when a command comes, given the velocity relative to that command.

        Returns:
            That velocity with all that is gained meanwhile, the acceleration that has to go, and
            the time until it has.
        """
        if not self.jerk_mps3:
            return velocity, np.zeros_like(velocity), np.zeros_like(velocity)
        # Speed still gained while the acceleration dies; none if it is braking already.
        pushing_mps2 = self.size(acceleration) + 1e-9
        share = 1 + self.by_part(acceleration * velocity) / (self.lag_s * pushing_mps2**2)
        gained = acceleration * pushing_mps2 * share.clip(0, 1) / (2 * self.jerk_mps3)
        surplus = acceleration - self._wanted(-velocity - gained)
        swing_s = self.size(surplus) / self.jerk_mps3
        return velocity + surplus * swing_s / 2, surplus, swing_s

    def stop(self, motion: Motion) -> Stopping:
        """Never shorter than the true path: what jerk costs is counted as speed, from the start."""
        velocity, _, swing_s = self.swing(motion.velocity, motion.acceleration)
        speed_mps = self.size(velocity) + 1e-9
        saturated_s = np.maximum(speed_mps / self.braking_mps2 - self.lag_s, 0.0)
        mean_s = self.lag_s + self.braking_mps2 * saturated_s**2 / (2 * speed_mps)
        return Stopping(velocity * mean_s, self.lag_s + saturated_s, swing_s)

    def hold(self, motion: Motion, command: Floats, duration_s: float | Floats) -> Motion:
        """After a command has acted for a short time: a number, or shape (N, 1)."""
        h_s = np.maximum(duration_s, 1e-9)
        velocity, acceleration = motion.velocity, motion.acceleration
        mean = self._wanted(
            (command - velocity) * (-np.expm1(-h_s / self.lag_s) * self.lag_s / h_s)
        )
        if self.jerk_mps3:
            change = self._towards(mean, acceleration, h_s) - acceleration
            mean = acceleration + change * (1 - self.size(change) / (2 * self.jerk_mps3 * h_s))
        after = velocity + mean * h_s
        if self.jerk_mps3:
            acceleration = self._towards(self._wanted(command - after), acceleration, h_s)
        return Motion(motion.position + (velocity + after) * (h_s / 2), after, acceleration)

    def replay(
        self,
        position: Floats,
        velocity: Floats,
        sent: Sequence[Floats],
        onsets: Sequence[Floats],
        duration_s: float | Floats,
        dt_s: float,
    ) -> Motion:
        """After the commands of the last `duration_s` have acted.

        Args:
            sent: One for each period, the newest first. Any left out hold the velocity.
            onsets: The acceleration at which each began to act. Any left out are zero.
        """
        group = max(1, int(LONGEST_STEP_S / dt_s + 1e-9))
        step_s = group * dt_s
        duration_s = np.asarray(duration_s)[..., None]
        steps = max(math.ceil(duration_s.max() / step_s - 1e-9), bool(self.jerk_mps3))
        oldest = steps * group - 1
        known = 0 <= oldest < len(onsets)
        motion = Motion(position, velocity, onsets[oldest] if known else np.zeros_like(velocity))
        for step in reversed(range(steps)):
            h_s = (duration_s - step * step_s).clip(0.0, step_s)
            acting = sent[step * group : step * group + max(math.ceil(h_s.max() / dt_s - 1e-9), 1)]
            command = sum(acting[1:], acting[0]) / len(acting) if acting else velocity
            if self.jerk_mps3 and h_s.min() < step_s - 1e-9:  # it began before the state was taken
                wanted = self._wanted(command - motion.velocity)
                acceleration = self._towards(wanted, motion.acceleration, step_s - h_s + 1e-9)
                motion = Motion(motion.position, motion.velocity, acceleration)
            motion = self.hold(motion, command, h_s)
        return motion


@lru_cache(maxsize=8)
def response_of(limits: Limits) -> Response:
    return Response(limits)


def stopping_distance_m(speed_mps: Floats, limits: Limits) -> Floats:
    """How far a vehicle in steady, level flight goes on once a zero command acts."""
    velocity = np.asarray(speed_mps)[..., None] * (1.0, 0.0, 0.0)
    steady = Motion(velocity * 0, velocity, velocity * 0)
    return response_of(limits).stop(steady).offset_m[..., 0]
