"""Getting out of the way of tracks that stopping does not keep clear of.

A command passes while the vehicle could go on with it, stop after it, or keep pace with the target
in use, and stay clear. Otherwise the tracks in the way are threats, and until they have passed the
vehicle flies the clear velocity that is nearest to the wish and to the one that it has begun.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.safety.braking import Motion, dot, length, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits, limit_speed
from narcp_ros.safety.rollouts import Paths, confined, roll_out
from narcp_ros.safety.traffic import Traffic
from narcp_ros.safety.tubes import MOST_BERTH_M, SPEEDING_S, TURN_S, Tubes

# In horizons. An escape is judged beyond the first, so that fleeing down a track's path is none.
NEAR_TIMES = np.array([0.0, 0.07, 0.15, 0.25, 0.37, 0.5, 0.65, 0.82, 1.0])
FAR_TIMES = np.array([*NEAR_TIMES, 1.6, 3.5])
WEIGHTS = np.array([1, 1, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.1], dtype=np.float32)[:, None, None]
BREACH_WEIGHTS = WEIGHTS[: len(NEAR_TIMES) - 1] ** 3  # a late one may yet be averted
ALARM_SHARE = 0.4  # of the berth, starts an escape; all of it ends one
CLOSING_MPS, CLOSING_PER_RADIUS = 0.1, 0.2  # slower than this, a track's approach may be noise

# What an escape costs, in m/s of difference from the wish
PER_BREACH_M = 3000.0
PER_CROWDING_M2 = 15.0
PER_FENCED_M, FENCED_AT = 10.0, 5  # at that index of the times
PER_HERDED_M = 1.0  # of being left in a threat's lane, to be driven on down it
PER_DIVE_MPS = 5.0
PER_CHANGE_MPS = 0.6
NUDGE_MPS2 = 2.5  # how fast an escape is trimmed
CHUNK = 24  # vehicles whose escapes fit the processor's cache


def _ring(count: int, up: float = 0.0) -> Floats:
    angle_rad = np.arange(count) * (2 * np.pi / count)
    return np.column_stack([np.cos(angle_rad), np.sin(angle_rad), np.full(count, up)])


_UP = np.array([[0.0, 0.0, 1.0]])
FLAT_OUT = np.vstack(
    [_ring(12), _ring(12, 1.0), _ring(8, -1.0), _UP, -_UP, 0 * _UP]
)  # of the limits
ASIDE_MPS = np.vstack([1.2 * _ring(8), 3 * _ring(8), _UP, 2 * _UP])  # from the wish
NUDGES = np.vstack([_ring(6), _UP, -_UP, 0 * _UP])  # from the escape begun
VEERS = np.array([(0.2, 0), (-0.2, 0), (0, 1), (0, 0), (0, -1)])  # of it: a turn, or another climb

Cut = Callable[[Paths, Floats, Ints], Paths]  # from the paths, origins and rows of some vehicles


@dataclass(frozen=True)
class Escape:
    """What N vehicles are getting out of the way of, and how."""

    threats: Bools  # (K, N)
    velocity: Floats  # (N, 3); only where there is a threat


@lru_cache(maxsize=8)
def horizon_s(limits: Limits) -> float:
    """Time enough to step aside from rest, with some to spare for turning round first."""
    aside_m, braking_mps2 = limits.min_separation + 2.0, limits.vehicle_braking
    aside_s = max(math.sqrt(2 * aside_m / braking_mps2), aside_m / limits.max_speed)
    return aside_s + limits.vehicle_lag + limits.max_speed / (2 * braking_mps2) + 1.0


def evade(
    onset: Motion,
    traffic: Traffic,
    late: Bools,
    wish: Floats,
    command: Floats,
    begun: Escape,
    faced: int | None,
    dt_s: float,
    limits: Limits,
    cut: Cut,
) -> Escape:
    """This period's escapes.

    Args:
        onset: The vehicles when this period's command begins to act.
        late: The tracks that it may be too late to stop short of, shape (K, N).
        command: What would be sent for the pilot's `wish` if nothing threatened.
        begun: The last period's threats, and the command that was meant then.
        faced: The index of the target in use.
        cut: Ends paths where obstacles or zones would stop them.
    """
    away = onset.position - traffic.position
    range_m = length(away)
    noise_mps = CLOSING_MPS + CLOSING_PER_RADIUS * traffic.radius_m
    closing = dot(away, traffic.velocity) > noise_mps * range_m
    if not traffic.steady:
        closing |= dot(away, traffic.turning_back_mps()) > noise_mps * range_m
    # Stopping keeps clear of every other track, and the filter's boundaries see to that.
    suspects = closing | traffic.driving | late | begun.threats
    threats = begun.threats & closing
    if not suspects.any():
        return Escape(threats, command)
    near = suspects & _within_reach(onset, traffic, away, dt_s, limits)
    reach_m = (length(traffic.velocity) + limits.max_speed) * horizon_s(limits)
    around = range_m < reach_m + limits.min_separation + traffic.radius_m
    alarmed = np.zeros(len(wish), dtype=bool)
    if len(rows := np.flatnonzero(near.any(axis=0))):
        pace = np.zeros_like(wish) if faced is None else traffic.velocity[faced]
        pace = limit_speed(pace, limits) * wish.any(axis=1, keepdims=True)
        calm = np.stack([0 * command, command, pace], axis=1)[rows]
        after = response_of(limits).hold(onset.take(rows), command[rows], dt_s)
        blocked = _blocked(after, calm, traffic, rows, (around | near)[:, rows], dt_s, limits, cut)
        alarmed[rows] = np.all(blocked.any(axis=0), axis=1)
        in_the_way = blocked[..., 0] & suspects[:, rows]
        threats[:, rows] |= in_the_way & (alarmed[rows] | begun.threats[:, rows])
    velocity, evading = command.copy(), np.flatnonzero(threats.any(axis=0))
    wanted = threats | around
    for first in range(0, len(evading), CHUNK):
        rows = evading[first : first + CHUNK]
        options = _options(wish[rows], begun.velocity[rows], dt_s, limits)
        danger, within_m = _danger(
            onset, options, traffic, rows, wanted[:, rows], threats[:, rows], limits, cut
        )
        cost = danger + _effort(options, wish[rows], begun.velocity[rows], within_m)
        velocity[rows] = options[np.arange(len(rows)), cost.argmin(axis=1)]
        threats[:, rows] &= alarmed[rows] | (danger[:, 0] > 0)
    return Escape(threats, velocity)


def _within_reach(
    onset: Motion, traffic: Traffic, away: Floats, dt_s: float, limits: Limits
) -> Bools:
    """A quick bound on the tracks that a stop might not keep clear of."""
    response, until_s = response_of(limits), horizon_s(limits) + limits.vehicle_delay + dt_s
    velocity = traffic.velocity
    nearest_s = (dot(away, velocity) / (dot(velocity, velocity) + 1e-9)).clip(0.0, until_s)
    miss = away - velocity * nearest_s[..., None]
    miss[..., 2] -= miss[..., 2].clip(-traffic.height_m, traffic.height_m)
    bend_m = length(traffic.acceleration) * until_s * (TURN_S + SPEEDING_S)
    stop_m = length(response.stop(onset).offset_m) + 3 * dt_s * (length(onset.velocity) + 3)
    berth_m = ALARM_SHARE * (MOST_BERTH_M.sum() + traffic.radius_m)
    near: Bools = length(miss) < limits.min_separation + berth_m + bend_m + stop_m
    return near


def _blocked(
    after: Motion,
    calm: Floats,
    traffic: Traffic,
    rows: Ints,
    wanted: Bools,
    dt_s: float,
    limits: Limits,
    cut: Cut,
) -> Bools:
    """Which track is in the way of which of the `calm` commands: shape (K, rows, commands)."""
    times_s = NEAR_TIMES * horizon_s(limits)
    tubes = Tubes.of(traffic, rows, wanted, after.position, times_s + limits.vehicle_delay + dt_s)
    paths = confined(roll_out(after, calm, times_s, limits), after.position, times_s, limits)
    paths = cut(paths, after.position, rows)
    crowding_m = tubes.intrusions_m(paths, limits.min_separation, ALARM_SHARE)[1]
    blocked = np.zeros((*wanted.shape, calm.shape[1]), dtype=bool)
    np.logical_or.at(blocked, (tubes.track, tubes.row), crowding_m.any(axis=0))
    return blocked


def _options(wish: Floats, begun: Floats, dt_s: float, limits: Limits) -> Floats:
    """The velocities to choose from, shape (N, E, 3). The first is the wish."""
    wish, begun, nudge_mps = wish[:, None], begun[:, None], NUDGE_MPS2 * dt_s
    back = wish - begun
    shares = np.minimum(np.array([0.3, 1, 3]) * nudge_mps / (length(back) + 1e-9), 1.0)
    flat_out = FLAT_OUT * (limits.max_speed, limits.max_speed, limits.max_climb)
    options = [wish, wish + ASIDE_MPS, begun + NUDGES * nudge_mps, begun + back * shares[..., None]]
    level = (begun[..., 0] + 1j * begun[..., 1]) * np.exp(1j * VEERS[:, 0])
    climb = np.where(VEERS[:, 0] == 0, VEERS[:, 1] * limits.max_climb, begun[..., 2])
    options.append(np.stack([level.real, level.imag, climb], axis=-1))
    options.append(np.broadcast_to(flat_out, (len(wish), *flat_out.shape)))
    return limit_speed(np.concatenate(options, axis=1), limits)


def _danger(
    onset: Motion,
    options: Floats,
    traffic: Traffic,
    rows: Ints,
    wanted: Bools,
    threats: Bools,
    limits: Limits,
    cut: Cut,
) -> tuple[Floats, Floats]:
    """Of each option, shape (rows, E): a cost that is zero if it gives every track its whole berth,
    and how far it comes within the separation.
    """
    start, times_s = onset.take(rows), FAR_TIMES * horizon_s(limits)
    ahead_s = times_s + limits.vehicle_delay
    tubes = Tubes.of(traffic, rows, wanted, start.position, ahead_s, escaping=True)
    free = roll_out(start, options, times_s, limits)
    paths = cut(confined(free, start.position, times_s, limits), start.position, rows)
    within_m, crowding_m = tubes.intrusions_m(paths, limits.min_separation + MARGIN_M, 1.0)
    near = len(NEAR_TIMES) - 1
    costs = WEIGHTS * PER_CROWDING_M2 * crowding_m * crowding_m
    costs[near:] *= threats[tubes.track, tubes.row, None]
    worst_m = (BREACH_WEIGHTS * within_m[:near]).max(axis=0)
    # The mean rewards leaving soon where the worst is past helping.
    of_tubes = costs.max(axis=0) + costs.mean(axis=0) + PER_BREACH_M * worst_m
    herded = (of_tubes[:, :1] > 0) & threats[
        tubes.track, tubes.row, None
    ]  # if the wish is not clear
    of_tubes += PER_HERDED_M * herded * tubes.in_lane_m(paths, limits.min_separation, near)
    of_tubes *= tubes.likelihood
    firsts = np.searchsorted(tubes.row, np.arange(len(rows)))
    deepest_m = np.maximum.reduceat(worst_m * tubes.likelihood, firsts, dtype=float)
    # Braking for the fence takes acceleration that the escape counts on.
    fenced_m = np.hypot(*(free[:2, FENCED_AT] - paths[:2, FENCED_AT]))
    fenced = PER_FENCED_M * np.maximum(fenced_m - MARGIN_M, 0)
    return np.add.reduceat(of_tubes, firsts, dtype=float) + fenced, deepest_m


def _effort(options: Floats, wish: Floats, begun: Floats, within_m: Floats) -> Floats:
    """Infinite for a dive, unless it keeps the separation better than all else."""
    dive_mps = np.maximum(np.minimum(wish[:, 2:], 0.0) - options[..., 2], 0.0)
    otherwise_m = np.where(dive_mps > 0, np.inf, within_m).min(axis=1, keepdims=True)
    needless = (dive_mps > 0) & (within_m >= otherwise_m - 1e-3)
    effort = length(options - wish[:, None]) + PER_CHANGE_MPS * length(options - begun[:, None])
    return np.where(needless, np.inf, effort + PER_DIVE_MPS * dive_mps)
