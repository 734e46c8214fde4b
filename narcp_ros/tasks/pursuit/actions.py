"""The decoder, which turns a choice on each axis into a command, and the classical controller."""

from typing import NamedTuple

import numpy as np

from narcp_ros.core.state import Commands, Floats
from narcp_ros.core.vehicle import MAX_HORIZONTAL_MPS, MAX_VERTICAL_MPS, MAX_YAW_RATE_RADPS
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.language import LANGUAGE

AXES = tuple(LANGUAGE.axes)  # axis i answers for error i: bearing, elevation, gap
CANDIDATE_VALUES = LANGUAGE.values
_LIMITS = np.array([MAX_YAW_RATE_RADPS, MAX_VERTICAL_MPS, MAX_HORIZONTAL_MPS])
_LOWEST, _HIGHEST = np.min(CANDIDATE_VALUES, axis=1), np.max(CANDIDATE_VALUES, axis=1)


class Gains(NamedTuple):
    """Of the PD controller, on each error. The defaults are `classical`'s."""

    turn: float = 3.0
    climb: float = 1.5
    gap: float = 2.0
    gap_rate: float = 0.5


CLASSICAL = Gains()


def decode_rows(actions: Floats, seen: Observation) -> Floats:
    """Turn actions (N, 3) into limited commands (N, 4). There is no gain on any error here."""
    wanted = actions.copy()
    wanted[:, 2] += seen["target_receding_mps"] - seen["standoff_rate_mps"]
    yaw_rate, climb_mps, forward_mps = np.minimum(np.maximum(wanted, -_LIMITS), _LIMITS).T
    yaw = seen.states("own").yaw
    return np.array([forward_mps * np.cos(yaw), forward_mps * np.sin(yaw), climb_mps, yaw_rate]).T


def decode(actions: Floats, seen: Observation) -> Commands:
    return Commands.from_array(decode_rows(actions, seen))


def encode(commands: Floats, seen: Observation) -> Floats:
    """The decoder, backwards: the actions (N, 3) that come nearest to commands (N, 4)."""
    yaw = seen.states("own").yaw
    forward_mps = commands[:, 0] * np.cos(yaw) + commands[:, 1] * np.sin(yaw)
    speed_mps = forward_mps - seen["target_receding_mps"] + seen["standoff_rate_mps"]
    return np.column_stack([commands[:, 3], commands[:, 2], speed_mps])


def classical_actions(seen: Observation, gains: Gains | Floats = CLASSICAL) -> Floats:
    """PD with feed-forward, clipped to the candidates' range. Gains (4, N) differ by row."""
    turn, climb, gap, gap_rate = gains
    own, target = seen.states("own"), seen.states("target")
    sight_rate_radps = seen["bearing_rate"] + own.yaw_rate
    height_m = target.position[:, 2] - own.position[:, 2]
    actions = [
        turn * seen["bearing"] + sight_rate_radps,
        climb * height_m + target.velocity[:, 2],
        gap * seen["gap"] + gap_rate * seen["gap_rate"],
    ]
    clipped: Floats = np.minimum(np.maximum(np.array(actions).T, _LOWEST), _HIGHEST)
    return clipped
