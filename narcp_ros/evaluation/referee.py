"""Whether a breach of the separation could have been escaped. It uses nothing of the filter's.

The danger could be seen from when the target's motion, carried on straight or round its present
bend, pointed at the breach and went on doing so. From the drone's true state two periods later,
the referee flies some hundreds of plain manoeuvres in the simulator, against the targets' true
paths. The breach is excused only if every one of them fails.
"""

from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.state import Bools, Commands, Floats, States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.plan import top_speeds
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import STEP_S, calm_episodes

NOTICE_PERIODS = 2  # a bend shows in the second velocity
FORETOLD_M = 1.0  # a prediction this near to the truth has foretold it
AFTER_PERIODS = 30  # an escape must last this long beyond the breach
HOLDS_S = (1.0, 2.5, np.inf)  # for which a manoeuvre is flown, before a stop
COURSES = 24


@dataclass(frozen=True)
class Breach:
    """One flight's true course, at the start of each of T periods."""

    own: Floats  # (T, 8), as in `States.to_array`
    commands: Floats  # (T, 3)
    position: Floats  # (T, K, 3), of the targets
    velocity: Floats
    period: int  # the first at whose start, or just before, the separation was broken
    culprit: int


def least_range_m(before: Floats, after: Floats) -> Floats:
    """In a period, from the offsets at its ends. A target that appears did not fly there."""
    step = after - before
    squared = (step * step).sum(axis=-1)
    share = (-(before * step).sum(axis=-1) / (squared + 1e-12)).clip(0, 1) * (squared < 100)
    range_m: Floats = np.linalg.norm(before + step * share[..., None], axis=-1)
    return range_m


def seen_from(breach: Breach, separation_m: float) -> int:
    """The first period in which the drone could have acted on the danger."""
    end = breach.period
    position, velocity = (a[: end + 1, breach.culprit] for a in (breach.position, breach.velocity))
    ahead_s = (end - np.arange(end + 1))[:, None] * STEP_S
    straight = position + velocity * ahead_s
    level = velocity[:, 0] + 1j * velocity[:, 1]
    push = np.diff(level, prepend=level[0]) / STEP_S * np.exp(-1j * np.angle(level))
    times_s = ahead_s * np.linspace(0.025, 0.975, 20)
    turn_rad = (push.imag / np.maximum(np.abs(level), 0.5))[:, None] * times_s
    speeds_mps = np.abs(level)[:, None] + push.real[:, None] * times_s
    way = (speeds_mps * np.exp(1j * (np.angle(level)[:, None] + turn_rad))).mean(axis=1)
    bent = position + np.column_stack([way.real, way.imag, velocity[:, 2]]) * ahead_s
    guesses = np.stack([straight, bent])
    foretold = np.linalg.norm(guesses - position[end], axis=2) < FORETOLD_M
    foretold |= np.linalg.norm(guesses - breach.own[end, :3], axis=2) < separation_m
    hidden = np.flatnonzero(~foretold.any(axis=0))
    return int(hidden[-1] + 1 if len(hidden) else 0) + NOTICE_PERIODS


def _manoeuvres(limits: Limits) -> tuple[Floats, Floats]:
    """Velocities, and how long each is held."""
    courses = np.exp(2j * np.pi * np.arange(COURSES) / COURSES)
    levels = [0j, *(limits.max_speed * courses), *(limits.max_speed / 2 * courses[::2])]
    rows = [
        (level.real, level.imag, climb * limits.max_climb, hold_s)
        for level in levels
        for climb in (-1, 0, 1)
        for hold_s in HOLDS_S
    ]
    return np.array(rows)[:, :3], np.array(rows)[:, 3]


def escapable(breach: Breach, vehicle: Vehicle, limits: Limits) -> bool:
    """Whether some manoeuvre would have kept every limit."""
    seen, (velocities, holds_s) = seen_from(breach, limits.min_separation), _manoeuvres(limits)
    count, simulator = len(velocities), BuiltinSimulator(vehicle)
    # The last commands are flown again first, since a vehicle remembers them.
    first = max(seen - 20, 0)
    own = States.from_array(np.tile(breach.own[first], (count, 1)))
    simulator.reset(replace(calm_episodes(own), top_speeds=top_speeds(limits)))
    clear: Bools = np.ones(count, dtype=bool)
    for period in range(first, min(breach.period + AFTER_PERIODS, len(breach.own) - 1)):
        if period <= seen:
            shift = breach.own[period, :3] - own.position
        held = (period - seen) * STEP_S < holds_s
        command = (
            velocities * held[:, None] if period >= seen else breach.commands[[period] * count]
        )
        before = own.position + shift
        own = simulator.step(Commands(command, np.zeros(count)), own, np.zeros(3), STEP_S)[0]
        if period >= seen:
            clear &= _keeps_limits(before, own.position + shift, breach.position, period, limits)
            if not clear.any():
                return False
    return seen < breach.period


def _keeps_limits(
    before: Floats, after: Floats, targets: Floats, period: int, limits: Limits
) -> Bools:
    offsets = before[:, None] - targets[period], after[:, None] - targets[period + 1]
    range_m = least_range_m(*offsets).min(axis=1)
    out_m = np.linalg.norm(after[:, :2] - limits.fence_center, axis=1)
    kept: Bools = (range_m >= limits.min_separation) & (out_m <= (limits.fence_radius or np.inf))
    return kept & (limits.floor <= after[:, 2]) & (after[:, 2] <= limits.ceiling)
