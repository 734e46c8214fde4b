"""Keeps positions that are off their trail out of it, until the next ones show what they were.

One that the next do not bear out was wild, and leaves no trace. Otherwise it began a hard
manoeuvre, or it was a leap.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from narcp_ros.core.state import Vector
from narcp_ros.estimation.estimate import ZERO, Measurement, added
from narcp_ros.estimation.leaps import RIVAL_SIGNS, Leaps
from narcp_ros.estimation.repeats import LONGEST_HOLD_S
from narcp_ros.estimation.trail import LEAP_NOISES, ODD_NOISES, Trail

AGREEING = 3  # positions in a row that make a leap
SURPRISE_M = 1.0
RETURN_S = 5.0  # for which a trail that was left is remembered
GIVE_UP_S = 3.0  # on a trail that no position is on, while they agree on no other
MAX_SPEED_MPS = 50.0  # a faster move is never a flight
RIVAL_M = 0.3  # two publishers that agree this well do no harm
ZIGZAGS, ZIGZAG_M = 5, (0.5, 5.0)  # level and vertical: on one axis, noise often zigzags


@dataclass(frozen=True)
class Outlier:
    """The last of `count` positions in a row that were off the trail alike."""

    position: Vector
    stamp_s: float
    miss_m: Vector  # from the trail's prediction
    velocity: Vector  # from the position before it, off the trail or not
    interval_s: float  # between measurements, when the trail was left
    leap_m: Vector  # the first one's miss
    is_possible: bool  # whether motion and noise could explain that
    count: int = 1

    @property
    def size_m(self) -> float:
        return math.hypot(*self.miss_m)

    def is_motion(self, new: Outlier, most_m: tuple[float, float]) -> bool:
        """Whether `new` goes on the way that this one went: a hard manoeuvre, or a sudden speed."""
        further_m, speed_mps = added(new.miss_m, self.miss_m, -1), math.hypot(*new.velocity)
        if self.is_possible and _goes_on(further_m, self.miss_m) and _within(further_m, most_m):
            return True
        change_m = math.dist(new.velocity, self.velocity) * (new.stamp_s - self.stamp_s)
        steady = change_m < math.hypot(*further_m) / 4 and speed_mps < MAX_SPEED_MPS
        return steady and (_goes_on(further_m, self.miss_m) or not _within(further_m, most_m))

    def agrees_with(self, new: Outlier, most_m: tuple[float, float]) -> bool:
        further_m = added(new.miss_m, self.miss_m, -1)
        return _within(further_m, most_m) and math.hypot(*further_m) < new.size_m / 2

    def is_like(self, other: Outlier) -> bool:
        """Whether both may be from one other publisher, which keeps pace or stands."""
        apart_m = min(
            math.dist(self.miss_m, other.miss_m), math.dist(self.position, other.position)
        )
        return apart_m < self.size_m / 4


class _Departure(NamedTuple):
    """A trail as it was before a surprise, in case the positions come back to it."""

    trail: Trail
    surprise: Outlier
    offset_m: Vector  # the sum of the leaps until then
    was_borne_out: bool


class Gate:
    def __init__(self, trail: Trail, leaps: Leaps, accepts_leaps: bool) -> None:
        self.trail, self._leaps, self._accepts_leaps = trail, leaps, accepts_leaps
        self.outlier: Outlier | None = None
        self.wild: Outlier | None = None  # the last that came to nothing
        self.timing_s = 0.0  # by which the next stamp may be late
        self._left: _Departure | None = None
        self._leap: Outlier | None = None  # if the last change of position was one

    @property
    def stamp_s(self) -> float:
        """Of the last position, on the trail or off it."""
        return (self.outlier or self.trail).stamp_s

    def take(
        self,
        measurement: Measurement,
        stamp_s: float,
        dt_s: float,
        arrival_s: float,
        rival: bool,
        afresh: bool,
    ) -> None:
        """Take a position that was measured `dt_s` after the trail's last one.

        Args:
            rival: Whether another publisher sent the last message.
            afresh: Whether that time is too long or too uncertain to give a velocity.
        """
        before, self.outlier = self.outlier, None
        new = self._off(measurement, stamp_s, dt_s, before)
        if rival and new.size_m > RIVAL_M:
            self._leaps.note_rival(new.size_m, arrival_s, 2)
        if self._comes_back(measurement, new, arrival_s):
            self.trail.follow(measurement, stamp_s, stamp_s - self.trail.stamp_s)
            self.trail.is_unbroken = False
            return
        trail, possible_m = self.trail, self.trail.possible_m(new.interval_s)
        self._reconsider_leap(new)
        if self._leaps.are_undone_by(new.miss_m, possible_m[0]):
            self.wild, self._left = replace(new, miss_m=self._leaps.offset_m), None
            self._leaps.add(new.miss_m, possible_m[0], arrival_s)
            trail.jump(measurement, stamp_s)
        elif before and before.is_motion(new, possible_m):
            self._depart(before, True)
            trail.restart(measurement, stamp_s, new.velocity)
        elif before and before.agrees_with(new, possible_m):
            self._bear_out(before, new, measurement, possible_m[0], arrival_s)
        elif _within(
            new.miss_m, possible_m if self._accepts_leaps else trail.likely_m(new.interval_s)
        ):
            if before:
                self._note_wild(before, arrival_s)
            if new.size_m > SURPRISE_M + ODD_NOISES * trail.noise_m(0):
                self._depart(new, False)
            self._follow(measurement, stamp_s, dt_s, arrival_s, afresh)
        elif self._accepts_leaps or (before and dt_s > GIVE_UP_S + AGREEING * new.interval_s):
            trail.restart(measurement, stamp_s)
        else:
            self.outlier = new

    def compare(
        self, measurement: Measurement, stamp_s: float, arrival_s: float, rival: bool
    ) -> None:
        """Take a position that is no newer than the last, and so only shows another publisher."""
        other = self._off(measurement, stamp_s, stamp_s - self.trail.stamp_s, None)
        if other.size_m > (RIVAL_M if rival else max(self.trail.possible_m(other.interval_s))):
            self._leaps.note_rival(other.size_m, arrival_s, 1 + rival)
            self.wild = other

    def take_over_from(self, other: Gate, now_s: float) -> None:
        """The step from another source of the same target is a leap like any other."""
        trail, dt_s = self.trail, self.trail.stamp_s - other.trail.stamp_s
        x, y, z = other.trail.miss_m(trail.last._replace(has_twist=False), dt_s)
        error_m = other.trail.possible_m(abs(dt_s))[0]
        error_m += LEAP_NOISES * max(trail.noise_m(0), trail.last.noise_m[0])
        leap_m = added(other._leaps.offset_m, (x, y, 0.0 if trail.steps else z))
        self._leaps.accept()
        if math.hypot(*leap_m) > error_m and not self._accepts_leaps:
            self._leaps.add(leap_m, error_m, now_s)

    def accept_outlier(self) -> None:
        """If the next positions bear it out, it is no leap."""
        self.outlier = self.outlier and replace(self.outlier, is_possible=True)

    def _off(
        self, measurement: Measurement, stamp_s: float, dt_s: float, before: Outlier | None
    ) -> Outlier:
        trail = self.trail
        miss_m = trail.miss_m(measurement, dt_s)
        if before:
            further_m, step_s = added(miss_m, before.miss_m, -1), stamp_s - before.stamp_s
        else:
            further_m, step_s = miss_m, dt_s
        return Outlier(
            measurement.state.position,
            stamp_s,
            miss_m,
            added(trail.velocity, further_m, 1 / step_s) if step_s > 0 else ZERO,
            max(before.interval_s, step_s) if before else abs(dt_s),
            miss_m,
            _within(miss_m, trail.possible_m(abs(dt_s))),
        )

    def _depart(self, surprise: Outlier, was_borne_out: bool) -> None:
        if not (self._left or self._accepts_leaps):
            self._left = _Departure(
                self.trail.copy(), surprise, self._leaps.offset_m, was_borne_out
            )

    def _comes_back(self, measurement: Measurement, new: Outlier, arrival_s: float) -> bool:
        """What passed for a manoeuvre or a leap was wild, if this is back on the old trail."""
        left, self._left = self._left, None
        if left is None or new.stamp_s - left.surprise.stamp_s > RETURN_S:
            return False
        miss_m = left.trail.miss_m(measurement, new.stamp_s - left.trail.stamp_s)
        near_m = (
            left.surprise.size_m if left.was_borne_out else min(left.surprise.size_m, new.size_m)
        )
        is_near = math.hypot(*miss_m) < near_m / 2
        if not (is_near and _within(miss_m, left.trail.likely_m(new.interval_s))):
            self._left = left if left.was_borne_out else None
            return False
        self.trail, self._leaps.offset_m, self._leap = left.trail, left.offset_m, None
        self._note_wild(left.surprise, arrival_s)
        return True

    def _reconsider_leap(self, new: Outlier) -> None:
        """A leap, a pause and the same again are the steps of a slow sensor behind a relay."""
        leap, self._leap = self._leap, None
        soon = leap and new.stamp_s - leap.stamp_s <= LONGEST_HOLD_S
        if leap and soon and new.is_possible and _goes_on(new.miss_m, leap.leap_m):
            self._leaps.retract(leap.leap_m)
            self._left = None

    def _bear_out(
        self,
        before: Outlier,
        new: Outlier,
        measurement: Measurement,
        error_m: float,
        arrival_s: float,
    ) -> None:
        count = before.count + 1
        joint = replace(new, leap_m=before.leap_m, is_possible=before.is_possible, count=count)
        if count < AGREEING:
            self.outlier = joint
            return
        self._depart(joint, True)
        if not joint.is_possible and self.trail.support > 1:  # or else it is that one that was wild
            self._leaps.add(joint.leap_m, error_m, arrival_s)
            self._leap = joint
        if math.dist(joint.miss_m, joint.leap_m) < SURPRISE_M + ODD_NOISES * self.trail.scatter_m():
            self.trail.jump(measurement, new.stamp_s)
        else:  # its velocity has changed meanwhile
            self.trail.restart(measurement, new.stamp_s, new.velocity)

    def _follow(
        self, measurement: Measurement, stamp_s: float, dt_s: float, arrival_s: float, afresh: bool
    ) -> None:
        if afresh:
            self.trail.restart(measurement, stamp_s)
            return
        self.trail.follow(measurement, stamp_s, dt_s)
        mistimed_m = self.timing_s * math.hypot(*self.trail.velocity)
        for jitter, least_m in zip(self.trail.jitters, ZIGZAG_M, strict=True):
            if jitter.zigzags >= ZIGZAGS and abs(jitter.bend_m) > least_m + mistimed_m:
                self._leaps.note_rival(abs(jitter.bend_m), arrival_s, RIVAL_SIGNS)

    def _note_wild(self, wild: Outlier, arrival_s: float) -> None:
        if self.wild and wild.is_like(self.wild):
            self._leaps.note_rival(wild.size_m, arrival_s)
        self.wild = wild


def _within(miss_m: Vector, most_m: tuple[float, float]) -> bool:
    return math.hypot(miss_m[0], miss_m[1]) <= most_m[0] and abs(miss_m[2]) <= most_m[1]


def _goes_on(second_m: Vector, first_m: Vector) -> bool:
    """Whether the second move goes at least half as far along the first."""
    return sum(a * (2 * b - a) for a, b in zip(first_m, second_m, strict=True)) > 0
