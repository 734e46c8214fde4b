"""The two steps that keep a command inside the boundaries.

`steer` is smooth, and is all that acts in steady flight. `curb` keeps the promise: after any
command that it passes, a zero would still stop the vehicle in time.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints, Rows, States
from narcp_ros.safety.boundaries import Sights, clearance_m, spare_m
from narcp_ros.safety.braking import Motion, dot, length, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits, limit_speed
from narcp_ros.safety.memory import LEVEL, Memory
from narcp_ros.safety.traffic import Traffic

RETURN_MPS = 1.0  # the most at which a vehicle beyond a boundary is brought back
EASE_S = 0.1  # keeps the gain on the clearance moderate
LAST_MARGIN_M = MARGIN_M / 2  # what steering along a boundary may not use up
LATE_M = 0.3
STEEP = 0.87  # the sine of 60 degrees: only from a target higher than that is the way out down
_SHARES = (0.0, 0.25, 0.5, 0.7, 0.85, 0.95)
# Of a command's three axes, to try in its place. The first is a stop.
SHARES = np.array(
    [*((s, s, s) for s in _SHARES), (1, 1, 0), *((s, s, 1) for s in _SHARES)], dtype=float
)


def closing_time_s(dt_s: float, limits: Limits) -> float:
    """The time in which the clearance may be used up."""
    return max(dt_s + min(limits.vehicle_delay, EASE_S), EASE_S)


class Brakes:
    """Keeps one period's commands to those after which N vehicles can stop short of everything.

    Attributes:
        onset: The vehicles when such a command begins to act.
    """

    def __init__(
        self,
        own: States,
        age_s: Floats,
        traffic: Traffic,
        memory: Memory,
        dt_s: float,
        limits: Limits,
    ) -> None:
        self._own, self._age_s, self._traffic = own, age_s, traffic
        self._memory, self._dt_s, self._limits = memory, dt_s, limits
        self.sights = Sights.of(own, traffic, limits)
        self.onset = self._after(limits.vehicle_delay)

    def keep(self, velocity: Floats, evading: Bools | None = None) -> tuple[Floats, Bools]:
        """The commands, and which boundaries changed them, shape (K + 3, N).

        With `evading`, only those rows are looked at, and no target stops them.
        """
        sights = self.sights if evading is None else self.sights.without_targets()
        near = self._near_a_boundary(sights, velocity)
        met = np.zeros((len(self.sights.clearance_m) + 3, len(velocity)), dtype=bool)
        if len(rows := np.flatnonzero(near if evading is None else near & evading)):
            if evading is None:
                sights = self.sights = sights.or_from_above(self.onset, self._traffic, self._limits)
            velocity, first = velocity.copy(), len(met) - len(sights.clearance_m) - 3
            velocity[rows], met[first:, rows] = self._kept(velocity, sights.take(rows), rows)
        return velocity, met

    def _kept(self, velocity: Floats, sights: Sights, rows: Ints) -> tuple[Floats, Bools]:
        dt_s, limits, cases = self._dt_s, self._limits, [case.take(rows) for case in self.cases]
        met = np.zeros((len(sights.clearance_m) + 3, len(rows)), dtype=bool)
        made, velocity = self._memory.made_of(velocity, limits)[rows], velocity[rows]
        if limits.vehicle_creep:
            allowed, met = steer(cases[-1], sights, made, dt_s, limits)
            velocity = velocity + (allowed - made) / (1 - limits.vehicle_creep * LEVEL)
        for case in cases:
            velocity, steered = steer(case, sights, velocity, dt_s, limits)
            met |= steered
        velocity, curbed = curb(cases, sights, limit_speed(velocity, limits), dt_s, limits)
        return velocity, met | curbed

    @cached_property
    def cases(self) -> list[Motion]:
        """A command may act at once, or only when those still on their way have had their turn."""
        return [self._after(0.0), self.onset] if self._limits.vehicle_delay else [self.onset]

    def too_late(self, met: Bools) -> Bools:
        """Of the targets that changed a command, those that a stop is no longer sure to spare."""
        if not met.any():
            return met
        stop = response_of(self._limits).stop(self.onset)
        return met & (spare_m(self.onset, stop, self.sights, self._limits)[0][:-3] < -LATE_M)

    def _after(self, delay_s: float) -> Motion:
        own, age_s, memory = self._own, self._age_s, self._memory
        measured = own.position - own.velocity * age_s[..., None]
        return response_of(self._limits).replay(
            measured, own.velocity, memory.sent, memory.onsets, age_s + delay_s, self._dt_s
        )

    def _near_a_boundary(self, sights: Sights, velocity: Floats) -> Bools:
        """A quick bound that spares most periods the exact work."""
        own, age_s, dt_s, limits = self._own, self._age_s, self._dt_s, self._limits
        response, closing_s = response_of(limits), closing_time_s(dt_s, limits)
        lag_s, most_mps2 = response.lag_s.max(), response.braking_mps2.max()
        blind_s = age_s + limits.vehicle_delay + dt_s
        swing_s = 2 * most_mps2 / limits.vehicle_jerk if limits.vehicle_jerk else 0.0
        speed_mps = length(own.velocity) + most_mps2 * (blind_s + swing_s)
        slope_s = np.maximum(speed_mps / response.braking_mps2.min(), lag_s)
        reach_m = speed_mps * ((slope_s + lag_s) / 2 + blind_s + age_s) + MARGIN_M
        reach_m += closing_s * (2 * speed_mps + slope_s * most_mps2 + length(velocity))
        to_targets_m = sights.clearance_m - 2 * length(sights.flown_m)
        to_targets_m -= sights.closing_mps * (closing_s + limits.vehicle_delay + lag_s)
        to_the_rest_m = clearance_m(own.position, np.empty(0), limits)
        near: Bools = (to_targets_m < reach_m).any(axis=0) | (to_the_rest_m < reach_m).any(axis=0)
        return near


def steer(
    motion: Motion, sights: Sights, command: Floats, dt_s: float, limits: Limits
) -> tuple[Floats, Bools]:
    """Take from the command what it has too much of towards each boundary, and keep the rest."""
    response, closing_s = response_of(limits), closing_time_s(dt_s, limits)
    stop = response.stop(motion)
    spare, towards = spare_m(motion, stop, sights, limits)
    spare -= MARGIN_M
    spare[:-3] -= sights.closing_mps * (closing_s + limits.vehicle_delay + limits.vehicle_lag)
    retreat_mps = np.full_like(spare, RETURN_MPS)
    retreat_mps[:-3] += sights.closing_mps

    # The stopping point moves at gain * command - credit. The gain is over 1 where braking
    # saturates or jerk delays it; a filter that left it out would overcorrect, and chatter.
    gain = stop.slope_s / response.lag_s * (1 + stop.swing_s / dt_s)
    credit = (gain - 1) * motion.velocity
    credit += (gain * response.lag_s - stop.slope_s) * motion.acceleration
    credit = response.by_part(towards * credit)
    leaving = response.by_part(towards * stop.offset_m) <= 0
    allowed_mps = spare / closing_s + response.total(np.where(leaving & (credit < 0), 0.0, credit))
    # Clearance beyond what full acceleration could use up is not rationed.
    usable_mps = response.size(motion.velocity) + stop.slope_s * response.braking_mps2
    ample_mps = np.maximum(spare / closing_s - usable_mps.max(axis=1), 0.0)
    allowed_mps += (gain.max(axis=1) - 1) * ample_mps

    slopes = towards * gain
    overridden = np.zeros(spare.shape, dtype=bool)
    for boundary in range(len(spare)):  # targets first, so that fixed boundaries win a conflict
        excess_mps = dot(slopes[boundary], command) - allowed_mps[boundary]
        if excess_mps.max() > 0:
            normal = way = towards[boundary]
            if (higher := (normal[:, 2:] > 0) & (normal[:, 2:] < STEEP)).any():
                way = np.where(higher, normal * LEVEL, normal)  # give up level speed, not height
            share = dot(normal, way)
            excess_mps /= np.maximum(dot(slopes[boundary], way), share + 1e-9)
            back_mps = dot(normal, command) + retreat_mps[boundary]
            excess_mps = np.minimum(excess_mps, back_mps / np.maximum(share, 1e-9))
            overridden[boundary] = excess_mps > 0
            command = command - np.maximum(excess_mps, 0.0)[:, None] * way
    return command, overridden


def curb(
    cases: Sequence[Motion], sights: Sights, command: Floats, dt_s: float, limits: Limits
) -> tuple[Floats, Bools]:
    """Shorten a command after whose period a zero would no longer stop the vehicle in time.

    Where it is too late already, only a command that does worse than stopping now counts.
    """
    response = response_of(limits)

    def spare_after(rows: Rows, flown: Floats) -> Floats:
        """Shape (cases, boundaries, rows)."""
        seen, spares = sights.take(rows), []
        for case in cases:
            after = response.hold(case.take(rows), flown, dt_s)
            spares.append(spare_m(after, response.stop(after), seen, limits)[0])
        return np.array(spares)

    spare = spare_after(slice(None), command)
    curbed = np.zeros(spare.shape[1:], dtype=bool)
    rows = np.flatnonzero(spare.min(axis=(0, 1)) < LAST_MARGIN_M)
    if len(rows):
        shorter = (SHARES[:, None] * command[rows]).reshape(-1, 3)
        tried = spare_after(np.tile(rows, len(SHARES)), shorter)
        tried = tried.reshape(*spare.shape[:2], len(SHARES), len(rows))
        needed_m = np.minimum(tried[:, :, 0], LAST_MARGIN_M) - 1e-9
        curbed[:, rows] = (spare[..., rows] < needed_m).any(axis=0)
        passed = (tried >= needed_m[:, :, None]).all(axis=(0, 1))
        shorter = shorter.reshape(len(SHARES), len(rows), 3)
        best = np.where(passed, length(shorter - command[rows]), np.inf).argmin(axis=0)
        changed = np.flatnonzero(curbed[:, rows].any(axis=0))
        command = command.copy()
        command[rows[changed]] = shorter[best[changed], changed]
    return command, curbed
