"""The station task's decoder, and the PD controller that it is compared with."""

import cmath

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import MAX_VERTICAL_MPS, MAX_YAW_RATE_RADPS
from narcp_ros.guidance.body import clipped
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.actions import CLASSICAL, Gains
from narcp_ros.tasks.station.observation import ERRORS, RATES, on_axes

_YAW = 6  # its place in a row of states
_CLASSICAL_RANGE = np.array([1.2, 2.0, 2.5, 2.5])


def decode(actions: Floats, seen: Observation) -> Floats:
    """Add the place's own motion to actions (N, 4), and limit them. No error has a gain here."""
    columns = actions + seen["place_velocity"], seen["own"], seen["max_speed_mps"]
    commands = []
    for wanted, own, most_mps in zip(*[column.tolist() for column in columns], strict=True):
        yaw_rate, climb, ahead, aside = wanted
        level = complex(ahead, aside)
        level *= cmath.rect(1 / max(abs(level) / most_mps, 1.0), own[_YAW])
        climb = clipped(climb, -MAX_VERTICAL_MPS, MAX_VERTICAL_MPS)
        yaw_rate = clipped(yaw_rate, -MAX_YAW_RATE_RADPS, MAX_YAW_RATE_RADPS)
        commands.append((level.real, level.imag, climb, yaw_rate))
    return np.array(commands).reshape(-1, 4)


def encode(commands: Floats, seen: Observation) -> Floats:
    """The actions that would give these commands."""
    whole = on_axes(commands[:, 3], commands[:, :3], seen["own"][:, _YAW])
    actions: Floats = whole - seen["place_velocity"]
    return actions


def classical_actions(seen: Observation, gains: Gains = CLASSICAL) -> Floats:
    """The gains and ranges that fly the paper's task, with sideways as forward."""
    actions = seen.table(ERRORS) * [gains.turn, gains.climb, gains.gap, gains.gap]
    actions[:, 2:] += gains.gap_rate * seen.table(RATES[2:])
    kept: Floats = np.minimum(np.maximum(actions, -_CLASSICAL_RANGE), _CLASSICAL_RANGE)
    return kept
