"""The station task's decoder, and the PD controller that it is compared with."""

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import MAX_VERTICAL_MPS, MAX_YAW_RATE_RADPS
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.actions import CLASSICAL, Gains
from narcp_ros.tasks.station.observation import ERRORS, RATES, on_axes

_YAW = 6  # its place in a row of states
_CLASSICAL_RANGE = np.array([1.2, 2.0, 2.5, 2.5])


def decode(actions: Floats, seen: Observation) -> Floats:
    """Add the place's own motion to actions (N, 4), and limit them. No error has a gain here."""
    yaw_rate, climb, ahead, aside = (actions + seen["place_velocity"]).T
    yaw, most_mps = seen["own"][:, _YAW], seen["max_speed_mps"]
    share = 1 / np.maximum(np.hypot(ahead, aside) / most_mps, 1.0)
    cos, sin = share * np.cos(yaw), share * np.sin(yaw)
    commands = np.empty((len(yaw), 4))
    commands[:, 0], commands[:, 1] = cos * ahead - sin * aside, sin * ahead + cos * aside
    commands[:, 2] = np.minimum(np.maximum(climb, -MAX_VERTICAL_MPS), MAX_VERTICAL_MPS)
    commands[:, 3] = np.minimum(np.maximum(yaw_rate, -MAX_YAW_RATE_RADPS), MAX_YAW_RATE_RADPS)
    return commands


def encode(commands: Floats, seen: Observation) -> Floats:
    """The actions that would give these commands."""
    whole = on_axes(commands[:, 3], commands[:, :3], seen["own"][:, _YAW])
    actions: Floats = whole - seen["place_velocity"]
    return actions


def classical_actions(seen: Observation, gains: Gains = CLASSICAL) -> Floats:
    """The gains and ranges that fly the paper's task, with sideways as forward."""
    actions = seen.table(ERRORS) * [gains.turn, gains.climb, gains.gap, gains.gap]
    actions[:, 2:] += gains.gap_rate * seen.table(RATES[2:])
    clipped: Floats = np.clip(actions, -_CLASSICAL_RANGE, _CLASSICAL_RANGE)
    return clipped
