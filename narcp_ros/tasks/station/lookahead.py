"""The dense reward of every candidate, from a short flight of the episode's own vehicle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States, wrap
from narcp_ros.core.vehicle import Vehicle, Vehicles, fly_shaped
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.station.observation import ACCELERATIONS, ERRORS, RATES, on_axes

LOOKAHEAD_S = (0.35, 0.5, 0.42, 0.42)
# A candidate costs as much as the error that it would undo in this time. Without it the best one
# is as bold as each vehicle allows, and their blend makes the late ones swing.
EFFORT_S = (0.023, 0.1, 0.077, 0.077)
POWER = 2.0  # then the best value grows in proportion to small errors
SAMPLES = 6  # of the error, in a look-ahead
_COLUMN = (3, 2, 0, 0)  # where each axis flies in a command: sideways is forward, turned


def vehicle_columns(
    vehicles: Vehicles, now: States, then: States, acceleration: Floats
) -> dict[str, Floats]:
    """What only a simulator knows: the vehicle, and what it does before it obeys a new command.

    `then` and `acceleration` are of the moment when its delay is over.
    """
    coasted = now.advanced(vehicles.delay_s)
    drift = [
        on_axes(wrap(then.yaw - coasted.yaw), then.position - coasted.position, now.yaw),
        on_axes(then.yaw_rate - now.yaw_rate, then.velocity - now.velocity, now.yaw),
        on_axes(0.0, acceleration, now.yaw),
    ]
    return {"vehicle": vehicles.to_array(), "drift": np.stack(drift, axis=1)}


def candidate_rewards(
    seen: Observation, values: Floats, lookahead_s: Sequence[float], vehicle: Vehicle, power: float
) -> Floats:
    """How far each candidate lowers |error|^power, less its effort. Shape (N, 4, candidates).

    Without `vehicle_columns`, as in a recording, `vehicle` flies, accelerating as its place does.
    """
    count, candidates = len(seen), values.shape[1]
    pull = np.column_stack([np.zeros((count, 2)), seen.table(ACCELERATIONS)])
    if "vehicle" in seen:
        vehicles, drift = Vehicles.from_array(seen["vehicle"]), seen["drift"]
    else:
        vehicles, delay_s = Vehicles.of(*[vehicle] * count), vehicle.delay_s
        drift = pull[:, None] * np.array([delay_s**2 / 2, delay_s, 1.0])[:, None]
    errors = seen.table(ERRORS)
    motion = np.stack([errors, seen.table(RATES), seen["place_velocity"], pull], axis=1)
    rows = np.repeat(np.arange(count), candidates)
    known, vehicles = np.concatenate([motion, drift], axis=1)[rows], vehicles.take(rows)
    rewards = np.empty((count, len(ERRORS), candidates))
    for axis, (offered, ahead_s) in enumerate(zip(values, lookahead_s, strict=True)):
        tried = np.tile(offered, count)
        after = _errors_ahead(known[:, :, axis], tried, _COLUMN[axis], ahead_s, vehicles)
        cost = (np.abs(after) ** power).mean(axis=0) + np.abs(EFFORT_S[axis] * tried) ** power
        rewards[:, axis] = np.abs(errors[:, axis, None]) ** power - cost.reshape(count, candidates)
    return rewards


def _errors_ahead(
    known: Floats, tried: Floats, column: int, lookahead_s: float, vehicles: Vehicles
) -> Floats:
    """One axis's error while each value is held, once the delay is over. Shape (SAMPLES, rows)."""
    error, rate, place_speed, pull, moved, sped, accelerating = known.T
    along, delay_s, step_s = np.eye(4)[column], vehicles.delay_s, lookahead_s / SAMPLES
    speed = place_speed - rate
    flown, start = speed * delay_s + moved, np.outer(speed + sped, along)
    own = States(np.zeros((len(tried), 3)), start[:, :3], np.zeros(len(tried)), start[:, 3])
    acceleration, errors = np.outer(accelerating, along[:3]), []
    for step in range(SAMPLES):
        commands = Commands.from_array(np.outer(place_speed + pull * step * step_s + tried, along))
        own, acceleration = fly_shaped(own, acceleration, commands, step_s, vehicles)
        flown = flown + own.position @ along[:3] + own.yaw * along[3]
        own = replace(own, position=0 * own.position, yaw=0 * own.yaw)  # so that yaw never wraps
        time_s = delay_s + (step + 1) * step_s
        errors.append(error + place_speed * time_s + pull * time_s**2 / 2 - flown)
    return np.array(errors)
