"""The dense reward of every candidate, from a short flight of the nominal vehicle."""

from collections.abc import Sequence

import numpy as np

from narcp_ros.core.state import Floats, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle, fly
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.actions import decode
from narcp_ros.tasks.pursuit.observation import ERRORS, observe

LOOKAHEAD_S = (0.6, 0.6, 0.6)
GRID = 9  # values tried on each axis; the error is nearly linear between them


def errors_ahead(
    seen: Observation,
    axis: int,
    values: Sequence[float] | Floats,
    lookahead_s: float,
    vehicle: Vehicle = NOMINAL,
) -> Floats:
    """One axis's error after holding each value with the other axes at zero, shape (N, values).

    It needs only a state, so it serves any simulator and any recording.
    """
    rows = np.repeat(np.arange(len(seen)), len(values))
    own, target = seen.states("own").take(rows), seen.states("target").take(rows)
    if axis == 2:
        # Speed's prompt has no bearing, and a target behind would reverse its rewards.
        own = States(own.position, own.velocity, own.yaw + seen["bearing"][rows], own.yaw_rate)
    start = observe(own, target, seen["standoff_m"][rows], seen["standoff_rate_mps"][rows])
    actions = np.zeros((len(rows), 3))
    actions[:, axis] = np.tile(values, len(seen))
    own = fly(own.advanced(vehicle.delay_s), decode(actions, start), lookahead_s, vehicle)
    elapsed_s = vehicle.delay_s + lookahead_s
    standoff_m = start.standoff_m + start.standoff_rate_mps * elapsed_s
    errors = true_errors(own, target.advanced(elapsed_s), standoff_m)
    return errors[:, axis].reshape(len(seen), len(values))


def candidate_rewards(
    seen: Observation,
    values: Sequence[Sequence[float]],
    lookahead_s: Sequence[float] = LOOKAHEAD_S,
    vehicle: Vehicle = NOMINAL,
    power: float = 1.0,
) -> Floats:
    """phi(s') - phi(s) with phi = -|error|^power, shape (N, 3, candidates)."""
    after = [errors_ahead(seen, i, values[i], lookahead_s[i], vehicle) for i in range(3)]
    before = seen.table(ERRORS)[:, :, None]
    rewards: Floats = np.abs(before) ** power - np.abs(np.stack(after, 1)) ** power
    return rewards


def best_actions(
    seen: Observation, values: Floats, lookahead_s: Sequence[float], vehicle: Vehicle
) -> Floats:
    """On each axis, the value in the candidates' range with the best reward. Shape (N, 3)."""
    best = np.empty((len(seen), 3))
    for axis, seconds in enumerate(lookahead_s):
        tried = np.linspace(values[axis].min(), values[axis].max(), GRID)
        errors = errors_ahead(seen, axis, tried, seconds, vehicle)
        fine = np.linspace(tried[0], tried[-1], 100 * (GRID - 1) + 1)
        blend = np.array([np.interp(fine, tried, one_hot) for one_hot in np.eye(GRID)])
        best[:, axis] = fine[np.abs(errors @ blend).argmin(axis=1)]
    return best
