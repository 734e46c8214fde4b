"""One topic's positions through time. Every source's are checked and smoothed here."""

from __future__ import annotations

import math

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import State, Vector
from narcp_ros.estimation.leaps import RIVAL_SIGNS, Leaps
from narcp_ros.estimation.odometry import InvalidState
from narcp_ros.estimation.sample import ZERO, Easing, Reading, Sample, added
from narcp_ros.estimation.tracker import FINEST_M, SHARP_M, Jitter, Kalman, joined, parts
from narcp_ros.estimation.twist_check import TwistCheck

# A position further from its prediction than all these explain has leapt.
LEAP_M, LEAP_MPS, LEAP_MPS2, LEAP_NOISES = 0.5, 3.0, 4.0, 7.0
UNKNOWN_NOISE_M = 1.0  # until a few positions have shown it
MAX_SPEED_MPS = 50.0  # a faster move is never a flight
RIVAL_M = 0.3  # two publishers that agree this well do no harm
ZIGZAGS, ZIGZAG_M = 5, (0.5, 5.0)  # level and vertical: on one axis, noise often zigzags
MAX_EASING_S = 1.0
NOTHING = "its position is exactly zero, as from a sensor that has lost track; check the sensor"


class Track:
    def __init__(self, topic: str, timeout_s: float, accepts_leaps: bool, eased: bool) -> None:
        self._timeout_s, self._accepts_leaps, self._eased = timeout_s, accepts_leaps, eased
        self.leaps, self.twist_check = Leaps(topic), TwistCheck()
        self.always_zero = False
        self._jitters = (Jitter(2), Jitter(1))
        self._filters = (Kalman(0j, 0.0), Kalman(0j, 0.0))
        self._last: tuple[Reading, Sample] | None = None
        self._says_nothing = False
        self._before_leap: tuple[Vector, Vector] | None = None  # its speed, and the leaps' sum

    def update(
        self, reading: Reading, stamp_s: float, arrival_s: float, frame: str, rival: bool
    ) -> Sample:
        """Take the newest message. `rival` is whether another publisher sent the last one."""
        position = reading.state.position
        self._check_not_nothing(position, stamp_s)
        dt_s = stamp_s - self._last[1].stamp_s if self._last else 0.0
        leapt = dt_s > 0 and self._check_leap(reading, stamp_s, arrival_s, rival)
        fresh = not 0 < dt_s <= 2 * self._timeout_s or (leapt and self._accepts_leaps)
        self._follow(reading, stamp_s, arrival_s, 0.0 if fresh else dt_s, leapt)
        sample = self._sample(reading, stamp_s, frame)
        if self._last and self._eased and not (fresh or leapt):
            sample = self._ease(self._last[1], sample, reading, arrival_s)
        self._last = reading, sample
        return sample

    def compare(self, position: Vector, stamp_s: float, arrival_s: float, rival: bool) -> None:
        """Take a message that is no newer than the last: a copy, or another publisher's."""
        if self._last and any(position):
            miss_m, allowed_m = self._miss(position, stamp_s)
            apart_m = math.hypot(*miss_m)
            if apart_m > (RIVAL_M if rival else max(allowed_m)):
                self.leaps.note_rival(apart_m, arrival_s, 1 + rival)

    def take_over_from(self, other: Track, now_s: float) -> None:
        """The step from another source of the same target is a leap like any other."""
        if self._last and other._last and not self._accepts_leaps:
            reading, sample = self._last
            miss_m, allowed_m = other._miss(reading.state.position, sample.stamp_s)
            error_m = allowed_m[0] + LEAP_NOISES * sample.noise_m[0]
            leap_m = added(other.leaps.offset_m, miss_m)
            self.leaps.accept()
            if math.hypot(*leap_m) > error_m:
                self.leaps.add(leap_m, error_m, now_s)

    def _check_not_nothing(self, position: Vector, stamp_s: float) -> None:
        """Zeros count only from a vehicle that was on its way there, or has always stood there."""
        if any(position):
            if self.always_zero:
                self._last = None
            self.always_zero = self._says_nothing = False
        elif self._last is None:
            self.always_zero = True
        elif not self._says_nothing:
            reading, sample = self._last
            reach_m = 2 * math.hypot(*sample.state.velocity) * (stamp_s - sample.stamp_s)
            self._says_nothing = math.hypot(*reading.state.position) > LEAP_M + abs(reach_m)
        if self._says_nothing:
            raise InvalidState(Reason.NO_FIX, NOTHING)

    def _miss(self, position: Vector, stamp_s: float) -> tuple[Vector, tuple[float, float]]:
        """From the predicted position to this one, and how far motion and noise may explain it."""
        assert self._last
        last, sample = self._last
        dt_s, (level, vertical) = stamp_s - sample.stamp_s, self._filters
        moved_m = added(position, last.state.position, -1)
        miss_m = added(moved_m, joined(level.velocity, vertical.velocity), -dt_s)
        dt_s = abs(dt_s)
        allowed_m = LEAP_M + dt_s * (LEAP_MPS + LEAP_MPS2 * dt_s + 3 * level.spread_mps)
        # Odometry's covariance tells of slow drift, and would hide a leap.
        declared_m = (0.0, 0.0) if last.has_twist else last.noise_m
        unknown_m = max(UNKNOWN_NOISE_M, last.noise_m[0])
        level_m = max(self._jitters[0].most_m(unknown_m), declared_m[0])
        vertical_m = max(self._jitters[1].most_m(unknown_m), declared_m[1], level_m)
        return miss_m, (allowed_m + LEAP_NOISES * level_m, allowed_m + LEAP_NOISES * vertical_m)

    def _check_leap(self, reading: Reading, stamp_s: float, arrival_s: float, rival: bool) -> bool:
        assert self._last
        last, dt_s = self._last[0].state, stamp_s - self._last[1].stamp_s
        moved_m = added(reading.state.position, last.position, -1)
        miss_m, allowed_m = self._miss(reading.state.position, stamp_s)
        if reading.has_twist:
            by_twist_m = added(moved_m, added(last.velocity, reading.state.velocity), -dt_s / 2)
            miss_m = min(miss_m, by_twist_m, key=lambda miss: math.hypot(*miss))
        if rival and math.hypot(*miss_m) > RIVAL_M:
            self.leaps.note_rival(math.hypot(*miss_m), arrival_s, 2)
        before, self._before_leap = self._before_leap, None
        if math.hypot(miss_m[0], miss_m[1]) <= allowed_m[0] and abs(miss_m[2]) <= allowed_m[1]:
            self.leaps.settled = True
            if reading.has_twist and dt_s <= 2 * self._timeout_s:
                speed_mps = math.hypot(*self._last[1].state.velocity)
                noise_m = max(jitter.most_m(UNKNOWN_NOISE_M) for jitter in self._jitters)
                self.twist_check.update(by_twist_m, speed_mps, dt_s, noise_m)
            return False
        velocity = added(ZERO, moved_m, 1 / dt_s)
        speed_mps = math.hypot(*velocity)
        if before and speed_mps < MAX_SPEED_MPS and math.dist(velocity, before[0]) < speed_mps / 4:
            # The same leap twice running is a speed that was not known.
            self.leaps.offset_m = before[1]
            for kalman, part in zip(self._filters, parts(velocity), strict=True):
                kalman.velocity = part
        elif not self._accepts_leaps:
            self._before_leap = velocity, self.leaps.offset_m
            self.leaps.add(miss_m, allowed_m[0], arrival_s)
        return True

    def _follow(
        self, reading: Reading, stamp_s: float, arrival_s: float, dt_s: float, leapt: bool
    ) -> None:
        """A `dt_s` of zero starts afresh."""
        filters = list(self._filters)
        for part, position in enumerate(parts(reading.state.position)):
            jitter, declared_m = self._jitters[part], reading.noise_m[part]
            if math.isinf(declared_m):
                declared_m = reading.noise_m[0]
            if not dt_s:
                jitter.interrupt()
            jitter.update(position, stamp_s, declared_m)
            if jitter.zigzags >= ZIGZAGS and abs(jitter.bend_m) > ZIGZAG_M[part]:
                self.leaps.note_rival(abs(jitter.bend_m), arrival_s, RIVAL_SIGNS)
            noise_m = max(jitter.noise_m, FINEST_M / 4 if reading.has_twist else declared_m)
            if not dt_s:
                filters[part] = Kalman(position, noise_m, parts(reading.state.velocity)[part])
            elif leapt:
                filters[part].position = position
            else:
                filters[part].update(position, dt_s, noise_m)
        self._filters = filters[0], filters[1]

    def _sample(self, reading: Reading, stamp_s: float, frame: str) -> Sample:
        state, (level, vertical) = reading.state, self._filters
        noise_m = (
            max(self._jitters[0].noise_m, reading.noise_m[0]),
            max(self._jitters[1].noise_m, reading.noise_m[1]),
        )
        if reading.has_twist and self.twist_check.trusted:
            return Sample(state, stamp_s, frame, noise_m)
        position = (
            state.position if reading.has_twist else joined(level.position, vertical.position)
        )
        velocity = joined(level.velocity, vertical.velocity)
        estimate = State(position, velocity, state.yaw, state.yaw_rate)
        stray_m = added(position, state.position, -1)
        return Sample(estimate, stamp_s, frame, noise_m, stray_m, level.lag_s)

    def _ease(self, last: Sample, sample: Sample, reading: Reading, now_s: float) -> Sample:
        """A pilot would answer each step of a noisy estimate with a lunge."""
        noise_m = self._jitters[0].noise_m if reading.has_twist else sample.noise_m[0]
        if noise_m <= SHARP_M:
            return sample
        shown, new = last.at(now_s), sample.at(now_s)
        velocity_mps = ZERO if reading.has_twist else added(shown.velocity, new.velocity, -1)
        step_m = added(shown.position, new.position, -1)
        return sample._replace(
            easing=Easing(step_m, velocity_mps, now_s, min(noise_m, MAX_EASING_S))
        )
