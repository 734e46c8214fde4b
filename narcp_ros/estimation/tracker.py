"""One topic's messages through time: which are measurements, and the state that they give."""

from __future__ import annotations

import math
from dataclasses import replace

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import Vector
from narcp_ros.estimation.altitude import AltitudeSteps
from narcp_ros.estimation.estimate import ZERO, Easing, Measurement, StateEstimate, added
from narcp_ros.estimation.gate import Gate
from narcp_ros.estimation.kalman import SHARP_M
from narcp_ros.estimation.leaps import Leaps
from narcp_ros.estimation.odometry import InvalidState
from narcp_ros.estimation.repeats import (
    LONGEST_HOLD_S,
    MOVING_MPS,
    PATIENCE,
    Cadence,
    Novelty,
    Repeats,
)
from narcp_ros.estimation.trail import LEAP_M, UNKNOWN_NOISE_M, Trail
from narcp_ros.estimation.twist_check import TwistCheck

WILD_IN_A_ROW = 2  # that a target's prediction bridges, beyond its timeout
ABRUPT_MPS = 1.0  # a position that freezes at a greater speed may be a dead sensor's
SLOWED = 0.7  # of its speed just before: then it has braked to a stop
MOVING_CHANGES = 3  # of position in a row, which show that it was on the move
MAX_EASING_S = 1.0
OLDEST_MEMORY_S = 5.0
NOTHING = "its position is exactly zero, as from a sensor that has lost track; check the sensor"
FROZEN = "its position has stopped changing, though its twist says that it moves; check the sensor"


class Tracker:
    def __init__(
        self,
        topic: str,
        timeout_s: float,
        accepts_leaps: bool = False,
        own: bool = False,
        usual_s: float = 0.0,
        steps: AltitudeSteps | None = None,
    ) -> None:
        """`usual_s` is the interval between measurements to assume, until some are seen."""
        self._timeout_s, self._accepts_leaps, self._own = timeout_s, accepts_leaps, own
        self._steps = steps
        self.leaps, self.twist_check = Leaps(topic), TwistCheck()
        self.always_zero = self._says_nothing = False
        self.oldest_s = 0.0  # the age that its estimates have lately reached
        self.frozen: StateEstimate | None = None  # from before its position froze at speed
        self._repeats = Repeats(max(LONGEST_HOLD_S, min(2 * timeout_s, timeout_s + 1)), usual_s)
        self._known: tuple[Gate, StateEstimate] | None = None
        self._cadence = Cadence()
        self._copied_s: float | None = None  # the last message's stamp, if it was a repeat
        self._stands = False  # whether the last position was unchanged

    def update(
        self,
        measurement: Measurement,
        stamp_s: float,
        arrival_s: float,
        frame: str,
        rival: bool = False,
    ) -> StateEstimate:
        """Take the newest message. `rival` is whether another publisher sent the last one."""
        self._check_not_nothing(measurement.state.position, stamp_s)
        speed_mps = None
        if measurement.has_twist and not self.twist_check.disagrees:
            speed_mps = math.hypot(*measurement.state.velocity)
        if self._known is None or stamp_s <= self._known[0].stamp_s:
            self._repeats.take(_as_sent(measurement), stamp_s)
            gate = Gate(Trail(measurement, stamp_s, self._steps), self.leaps, self._accepts_leaps)
            self._known = gate, gate.trail.estimate(frame, self.twist_check.trusted, not self._own)
            return self._known[1]
        gate, last = self._known
        # Behind a relay, a measurement was made at some time since the last copy.
        gate.timing_s = stamp_s - (self._copied_s or stamp_s)
        if speed_mps is None and not self._repeats.has_seen(_as_sent(measurement)):
            if self._stands or stamp_s - gate.stamp_s > self._repeats.longest_s:
                self._cadence.interrupt()
            held = self._copied_s is not None and self._copied_s > gate.stamp_s
            stamp_s = self._cadence.measured_s(stamp_s, self._copied_s if held else None)
        dt_s, afresh = self._elapsed(gate, measurement, stamp_s, speed_mps)
        novelty = self._repeats.take(_as_sent(measurement), stamp_s, speed_mps)
        self._copied_s = None if novelty is Novelty.NEW else stamp_s
        if novelty is Novelty.HELD:
            if speed_mps is not None and not gate.outlier:
                self._known = gate, _reckoned(last, measurement, stamp_s, self.twist_check.trusted)
            return self._known[1]
        if novelty is Novelty.UNCHANGED and not gate.outlier:
            self._stand(gate.trail, last, measurement, stamp_s, speed_mps)
        else:
            self._move(gate, measurement, stamp_s, dt_s, arrival_s, rival, afresh)
        if gate.outlier:
            return last
        estimate = gate.trail.estimate(frame, self.twist_check.trusted, faded=not self._own)
        self._note_age(last, stamp_s, arrival_s, speed_mps is None)
        if gate.trail.is_unbroken and not self._own:
            estimate = _eased(last, estimate, gate.trail, arrival_s)
        self._known = gate, estimate
        return estimate

    def compare(
        self, measurement: Measurement, stamp_s: float, arrival_s: float, rival: bool
    ) -> None:
        """Take a message that is no newer than the last: a copy, or another publisher's."""
        if self._known and any(measurement.state.position):
            gate = self._known[0]
            moving = math.hypot(*gate.trail.velocity) > MOVING_MPS and not gate.outlier
            if not (moving and self._repeats.has_seen(_as_sent(measurement))):
                gate.compare(measurement, stamp_s, arrival_s, rival)

    def take_over_from(self, other: Tracker, now_s: float) -> None:
        if self._known and other._known:
            self._known[0].take_over_from(other._known[0], now_s)

    def accept_leaps(self, now_s: float) -> None:
        self.leaps.accept()
        if self._known and self._waiting(now_s):
            self._known[0].accept_outlier()

    def fault(self, now_s: float, standoff_m: float) -> Fault | None:
        return self.leaps.fault(now_s, standoff_m) or self._waiting(now_s)

    def other_places(self, now_s: float) -> dict[str, StateEstimate]:
        """Where else than at its estimate it may be, by a few words for each place."""
        if self._known is None:
            return {}
        (gate, estimate), places = self._known, {}
        if gate.outlier:
            places["as last reported"] = estimate.shifted(gate.outlier.miss_m)
        if self.leaps.size_m:
            places["before its leap"] = estimate.shifted(added(ZERO, self.leaps.offset_m, -1))
        if gate.wild and self.leaps.has_rival(now_s):
            places["by its other publisher"] = estimate.shifted(gate.wild.miss_m)
        if self.frozen:
            places["if it went on"] = self.frozen
        return places

    def _waiting(self, now_s: float) -> Fault | None:
        """A target is predicted past a few wild positions. The drone does not fly blind at all."""
        if not (self._known and (outlier := self._known[0].outlier)):
            return None
        bridged_s = self._timeout_s + WILD_IN_A_ROW * outlier.interval_s
        overdue = self._own or now_s - self._known[0].trail.stamp_s > bridged_s
        return self.leaps.waiting(outlier.size_m) if overdue else None

    def _check_not_nothing(self, position: Vector, stamp_s: float) -> None:
        """Zeros count only from a vehicle that was on its way there, or has always stood there."""
        if any(position):
            if self.always_zero:
                self._known = None
            self.always_zero = self._says_nothing = False
        elif self._known is None:
            self.always_zero = True
        elif not self._says_nothing:
            trail = self._known[0].trail
            reach_m = 2 * math.hypot(*self._known[1].state.velocity) * (stamp_s - trail.stamp_s)
            self._says_nothing = math.hypot(*trail.last.state.position) > LEAP_M + abs(reach_m)
        if self._says_nothing:
            raise InvalidState(Reason.NO_FIX, NOTHING)

    def _elapsed(
        self, gate: Gate, measurement: Measurement, stamp_s: float, speed_mps: float | None
    ) -> tuple[float, bool]:
        """The time since the trail's last position was measured, and if that gives no velocity."""
        repeats, dt_s = self._repeats, stamp_s - gate.trail.stamp_s
        since_s, silent = stamp_s - repeats.changed_s, stamp_s - gate.stamp_s > repeats.longest_s
        if silent or gate.outlier:
            return dt_s, silent
        if speed_mps is not None:
            if self._stands and speed_mps > MOVING_MPS:
                moved_m = math.dist(measurement.state.position, gate.trail.last.state.position)
                dt_s = max(dt_s, min(since_s, repeats.longest_s, 2 * moved_m / speed_mps))
            return dt_s, False
        # The first position may have been held for long before anyone listened.
        usual_s = repeats.interval_s or LONGEST_HOLD_S * self._stands
        if not repeats.has_changed and since_s < 0.9 * usual_s:
            return usual_s, True
        if not self._stands:
            return dt_s, False
        if since_s <= repeats.longest_s or self.frozen:
            return since_s, since_s > repeats.longest_s
        return max(dt_s, repeats.interval_s), False

    def _move(
        self,
        gate: Gate,
        measurement: Measurement,
        stamp_s: float,
        dt_s: float,
        arrival_s: float,
        rival: bool,
        afresh: bool,
    ) -> None:
        trail = gate.trail
        twist_miss_m = trail.twist_miss_m(measurement, dt_s) if measurement.has_twist else None
        if dt_s > stamp_s - trail.stamp_s and not self.twist_check.disagrees:
            self.twist_check = TwistCheck()  # the positions were held, and the twist was right
        gate.take(measurement, stamp_s, dt_s, arrival_s, rival, afresh)
        self._stands, self.frozen = False, None
        if twist_miss_m and gate.trail is trail and trail.is_unbroken and not gate.outlier:
            self._check_twist(trail, twist_miss_m, dt_s)

    def _stand(
        self,
        trail: Trail,
        last: StateEstimate,
        measurement: Measurement,
        stamp_s: float,
        speed_mps: float | None,
    ) -> None:
        """It has stopped, or a relay goes on sending what a dead sensor last said."""
        was_moving, dt_s = self._repeats.changes >= MOVING_CHANGES, stamp_s - trail.stamp_s
        if speed_mps is not None and was_moving and speed_mps > ABRUPT_MPS:
            raise InvalidState(Reason.STATE_STALE, FROZEN)
        if measurement.has_twist:
            self._check_twist(trail, trail.twist_miss_m(measurement, dt_s), dt_s)
        elif was_moving and not self._stands:
            *earlier_mps, step_mps = trail.steps_mps or [0.0]
            slowed = step_mps < SLOWED * max(earlier_mps, default=0.0)
            noise_mps = 3 * trail.jitters[0].noise_m / max(self._repeats.interval_s, 0.5)
            fast = min(math.hypot(*last.state.velocity), step_mps - noise_mps) > ABRUPT_MPS
            self.frozen = last if fast and not slowed else None
        unseen_mps = math.hypot(*self.frozen.state.velocity) if self.frozen else ABRUPT_MPS
        repeats = self._repeats
        if (
            speed_mps is None
            and not repeats.has_changed
            and stamp_s - repeats.changed_s < LONGEST_HOLD_S
        ):
            # It is too soon to say that it stands.
            trail.last, trail.stamp_s = trail.last._replace(noise_m=measurement.noise_m), stamp_s
        else:
            trail.stand(
                measurement, stamp_s, unseen_mps, speed_mps is not None or not repeats.has_changed
            )
        self._stands = True

    def _check_twist(self, trail: Trail, miss_m: Vector, dt_s: float) -> None:
        assert self._known
        noise_m = max(jitter.most_m(UNKNOWN_NOISE_M) for jitter in trail.jitters)
        self.twist_check.update(miss_m, math.hypot(*self._known[1].state.velocity), dt_s, noise_m)

    def _note_age(
        self, last: StateEstimate, stamp_s: float, arrival_s: float, untwisted: bool
    ) -> None:
        interval_s, reached_s = self._repeats.interval_s, arrival_s - last.stamp_s
        if self._stands and untwisted:  # it may be as old as the positions of a moving target get
            reached_s = arrival_s - stamp_s + max(interval_s, min(stamp_s - last.stamp_s, 0.1))
        # An outage is not remembered.
        if reached_s <= self._timeout_s or stamp_s - last.stamp_s <= PATIENCE * interval_s:
            fading = (stamp_s - last.stamp_s) / OLDEST_MEMORY_S
            self.oldest_s = reached_s + max(self.oldest_s - reached_s, 0.0) * math.exp(-fading)


def _as_sent(measurement: Measurement) -> Vector:
    return measurement.state.position if measurement.sent is None else measurement.sent


def _reckoned(
    last: StateEstimate, measurement: Measurement, stamp_s: float, trusted: bool
) -> StateEstimate:
    """Odometry whose position is held may still bring a new twist and heading."""
    old, new = last.state, measurement.state
    if not trusted or (tuple(new.velocity), new.yaw) == (tuple(old.velocity), old.yaw):
        return last
    position = added(old.position, added(old.velocity, new.velocity), (stamp_s - last.stamp_s) / 2)
    return last._replace(state=replace(new, position=position), stamp_s=stamp_s)


def _eased(last: StateEstimate, new: StateEstimate, trail: Trail, now_s: float) -> StateEstimate:
    """A pilot would answer each step of a noisy estimate with a lunge."""
    twisted = trail.last.has_twist
    noise_m = trail.jitters[0].noise_m if twisted else trail.noise_m(0)
    if noise_m <= SHARP_M:
        return new
    shown, state = last.at(now_s), new.at(now_s)
    velocity_mps = ZERO if twisted else added(shown.velocity, state.velocity, -1)
    step_m = added(shown.position, state.position, -1)
    # A twist shows a manoeuvre by itself, so only bare positions need quicker easing for one.
    easing_s = min(noise_m, MAX_EASING_S) / (1 if twisted else 1 + trail.unrest)
    return new._replace(easing=Easing(step_m, velocity_mps, now_s, easing_s))
