"""Where one source's accepted positions lead, and how far the next may be from there."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import replace
from itertools import pairwise

from narcp_ros.core.state import State, Vector
from narcp_ros.estimation.altitude import AltitudeSteps
from narcp_ros.estimation.estimate import ZERO, Measurement, StateEstimate, added
from narcp_ros.estimation.kalman import FINEST_M, SHARP_M, Jitter, Kalman, joined, parts

# A position further from its prediction than all these explain has leapt.
LEAP_M, LEAP_MPS, LEAP_MPS2, LEAP_NOISES = 0.5, 3.0, 4.0, 7.0
ODD_M, ODD_MPS2, ODD_NOISES = 0.5, 2.5, 5.0  # one that is further than these explain may be wild
UNKNOWN_NOISE_M = 1.0  # until a few positions have shown it
SMOOTH_M = 0.1  # the most of a declared noise that smooths positions which do not scatter
NOISES = 2.0  # standard deviations by which a position may be off; one more if it is not smoothed
MISSES = 1.5  # times the recent ones, by which a smoothed position may be off
FADE_NOISES = (2.0, 3.5)  # a velocity of so many standard deviations counts for nothing, and fully
WAY_S, WAY_STEP_S = 7.0, 0.4  # for which positions are kept, and how far apart
WAY_NOISES = (4.0, 6.0)  # the same as FADE_NOISES, for the way that it has come in that time
STRAIGHT = (0.65, 0.8)  # and for that way over its path's length: a swerve says little of the pace


class Trail:
    """Pairs are level, then vertical. With `steps`, no altitude is a miss."""

    def __init__(self, first: Measurement, stamp_s: float, steps: AltitudeSteps | None) -> None:
        self.last, self.stamp_s, self.steps = first, stamp_s, steps
        self.steps_mps: list[float] = []  # from each of the last positions to the next
        self.support = 0  # how many positions it rests on
        self.is_unbroken = False  # whether the last position followed from the one before
        self.jitters = [Jitter(2), Jitter(1)]
        self._filters: list[Kalman] = []
        self._way: list[tuple[float, complex]] = []  # recent level positions, by their stamps
        self.restart(first, stamp_s)

    def copy(self) -> Trail:
        other = copy(self)
        other.jitters, other._filters = [*map(copy, self.jitters)], [*map(copy, self._filters)]
        other.steps = copy(self.steps)
        return other

    @property
    def velocity(self) -> Vector:
        return joined(self._filters[0].velocity, self._filters[1].velocity)

    @property
    def unrest(self) -> float:
        return self._filters[0].unrest

    def noise_m(self, part: int) -> float:
        """From one position to the next. A declared noise beyond the scatter is a slow drift."""
        jitter, declared_m = self.jitters[part], self._declared_m(part)
        # A few altitudes often agree by chance, and they are never better than level positions.
        shown_m = max(jitter.most_m(declared_m), self.jitters[0].most_m(declared_m), SMOOTH_M)
        return max(jitter.noise_m, min(declared_m, shown_m))

    def scatter_m(self, part: int = 0) -> float:
        """The most that the noise from one position to the next is likely to be."""
        return self.jitters[part].most_m(max(UNKNOWN_NOISE_M, self.last.noise_m[0]))

    def miss_m(self, measurement: Measurement, dt_s: float) -> Vector:
        """From the predicted position to this one."""
        moved_m = added(measurement.state.position, self.last.state.position, -1)
        miss_m = added(moved_m, self.velocity, -dt_s)
        if measurement.has_twist:
            return min(miss_m, self.twist_miss_m(measurement, dt_s), key=lambda m: math.hypot(*m))
        return (miss_m[0], miss_m[1], 0.0) if self.steps else miss_m

    def twist_miss_m(self, measurement: Measurement, dt_s: float) -> Vector:
        last, new = self.last.state, measurement.state
        moved_m = added(new.position, last.position, -1)
        return added(moved_m, added(last.velocity, new.velocity), -dt_s / 2)

    def possible_m(self, dt_s: float) -> tuple[float, float]:
        """The greatest miss that motion and noise can explain."""
        motion_m = LEAP_M + dt_s * (LEAP_MPS + LEAP_MPS2 * dt_s + 3 * self._filters[0].spread_mps)
        # Odometry's covariance tells of slow drift, and would hide a leap.
        declared_m = (0.0, 0.0) if self.last.has_twist else self.last.noise_m
        level_m = max(self.scatter_m(0), declared_m[0])
        vertical_m = max(self.scatter_m(1), declared_m[1], level_m)
        return motion_m + LEAP_NOISES * level_m, motion_m + LEAP_NOISES * vertical_m

    def likely_m(self, dt_s: float) -> tuple[float, float]:
        """The greatest miss that is believed at once."""
        level_m, vertical_m = self.possible_m(dt_s)
        if self.last.has_twist:
            return level_m, vertical_m
        motion_m = ODD_M + dt_s * (ODD_MPS2 * dt_s + 3 * self._filters[0].spread_mps)
        return min(level_m, motion_m + ODD_NOISES * max(self.scatter_m(), SMOOTH_M)), vertical_m

    def follow(self, measurement: Measurement, stamp_s: float, dt_s: float) -> None:
        """`dt_s` is since the last position was measured, which may be before its stamp."""
        before, timed = self.last.state.position, dt_s == stamp_s - self.stamp_s
        climb_mps = self._take(measurement, stamp_s, dt_s, timed)
        for part, position in enumerate(parts(self.last.state.position)):
            if part and climb_mps is not None:
                self._filters[1] = Kalman(position, self._filter_noise_m(1), climb_mps, 1.0)
            else:
                self._filters[part].update(position, dt_s, self._filter_noise_m(part))
        self.steps_mps = [*self.steps_mps[-2:], math.dist(self.last.state.position, before) / dt_s]
        self.support, self.is_unbroken = self.support + 1, True

    def restart(self, measurement: Measurement, stamp_s: float, velocity: Vector = ZERO) -> None:
        """Forget the motion so far. A twist counts in place of a `velocity` of zero."""
        self._take(measurement, stamp_s, stamp_s - self.stamp_s, False)
        self.support = self.support + 1 if any(velocity) else 1
        before = self._filters
        rates = parts(velocity if any(velocity) else measurement.state.velocity)
        self._filters = [
            Kalman(position, self._filter_noise_m(part), rates[part])
            for part, position in enumerate(parts(self.last.state.position))
        ]

        if before:
            self._filters[0].keep_habits_of(before[0])

    def jump(self, measurement: Measurement, stamp_s: float) -> None:
        """Go on from there, at the same velocity."""
        self._take(measurement, stamp_s, stamp_s - self.stamp_s, False)
        for kalman, position in zip(self._filters, parts(self.last.state.position), strict=True):
            kalman.position = position

    def stand(
        self, measurement: Measurement, stamp_s: float, spread_mps: float, is_exact: bool
    ) -> None:
        """Take a position that has stopped changing on the level.

        That says nothing of the noise while it moves, unless `is_exact`.
        """
        z = measurement.state.position[2] + (self.steps.shift_m if self.steps else 0.0)
        jitters, steps = [*map(copy, self.jitters)], copy(self.steps)
        stands = abs(z - self.last.state.position[2]) < FINEST_M
        if stands:
            self._filters[1].velocity = 0j
        self.follow(measurement, stamp_s, stamp_s - self.stamp_s)
        if not is_exact:
            self.jitters[0] = jitters[0]
            self.jitters[0].interrupt()
            if stands:
                self.jitters[1], self.steps = jitters[1], steps
                self.jitters[1].interrupt()
        level = parts(measurement.state.position)[0]
        self._filters[0] = Kalman(level, self._filter_noise_m(0), 0j, spread_mps).keep_habits_of(
            self._filters[0]
        )

    def estimate(self, frame: str, twist_is_trusted: bool, faded: bool) -> StateEstimate:
        last, (level, vertical) = self.last, self._filters
        gains = (1.0, 1.0) if last.has_twist else (level.gain, vertical.gain)
        level_m, vertical_m = (
            max(NOISES * last.noise_m[part], (NOISES + gains[part]) * self.noise_m(part))
            for part in (0, 1)
        )
        if last.has_twist and twist_is_trusted:
            return StateEstimate(last.state, self.stamp_s, frame, (level_m, vertical_m))
        position, stray_m = last.state.position, ZERO
        if not last.has_twist:
            position = joined(level.position, vertical.position)
            level_m = max(level_m, MISSES * level.smoothing_error_m)
            stray_m = joined(level.stray_m, vertical.stray_m)
        velocity = joined(self._faded(0), self._faded(1)) if faded else self.velocity
        state = State(position, velocity, last.state.yaw, last.state.yaw_rate)
        error_m = level_m, vertical_m
        return StateEstimate(state, self.stamp_s, frame, error_m, stray_m, level.lag_s)

    def _faded(self, part: int) -> complex:
        """The velocity, but none where noise explains it: a standing target must not charge."""
        kalman = self._filters[part]
        noise_m = self.jitters[part].hint_m(UNKNOWN_NOISE_M)
        noise_m = max(noise_m, self.noise_m(part))
        spread_mps = noise_m * kalman.noise_gain_per_s
        if noise_m <= SHARP_M or not spread_mps:
            return kalman.velocity
        shown = _share(abs(kalman.velocity) / spread_mps, FADE_NOISES) * kalman.velocity
        way_m = self._way[-1][1] - self._way[0][1]
        if part or not way_m:
            return shown
        # Noise hides a walker's pace from one fix to the next, but not the way that they have come.
        ahead = way_m / abs(way_m)
        hidden_mps = max(((kalman.velocity - shown) / ahead).real, 0.0)
        path_m = sum(abs(new - old) for (_, old), (_, new) in pairwise(self._way))
        share = _share(abs(way_m) / noise_m, WAY_NOISES) * _share(abs(way_m) / path_m, STRAIGHT)
        return shown + share * hidden_mps * ahead

    def _filter_noise_m(self, part: int) -> float:
        if self.last.has_twist:
            return max(self.jitters[part].noise_m, FINEST_M / 4)
        return self.noise_m(part)

    def _take(
        self, measurement: Measurement, stamp_s: float, dt_s: float, timed: bool
    ) -> float | None:
        """Make it the last position. Returns the rate of a climb that it shows, if any."""
        climb_mps = None
        if self.steps and self._filters:
            (x, y, z), (level, vertical) = measurement.state.position, self._filters
            climb_mps = self.steps.take(
                z + self.steps.shift_m - self.last.state.position[2],
                vertical.position.real - self.last.state.position[2],
                dt_s,
                self._faded(1).real,
                abs(level.velocity),
                max(self.scatter_m(1), self.noise_m(1)),
            )
            state = replace(measurement.state, position=(x, y, z + self.steps.shift_m))
            measurement = measurement._replace(state=state)
        self.last, self.stamp_s, self.is_unbroken = measurement, stamp_s, False
        way = [each for each in self._way if timed and stamp_s - each[0] <= WAY_S]
        is_due = not way or stamp_s - way[-1][0] >= WAY_STEP_S
        self._way = way + [(stamp_s, parts(measurement.state.position)[0])] * is_due
        for part, position in enumerate(parts(measurement.state.position)):
            if not timed:
                self.jitters[part].interrupt()
            self.jitters[part].update(position, stamp_s, self._declared_m(part))
        return climb_mps

    def _declared_m(self, part: int) -> float:
        declared_m = self.last.noise_m
        return declared_m[part if math.isfinite(declared_m[part]) else 0]


def _share(value: float, none_and_full: tuple[float, float]) -> float:
    none, full = none_and_full
    return min(max((value - none) / (full - none), 0.0), 1.0)
