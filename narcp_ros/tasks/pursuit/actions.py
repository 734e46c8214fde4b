"""The three action axes, and the decoder that turns a choice on each into a command."""

import numpy as np

from narcp_ros.core.state import Commands, Floats
from narcp_ros.core.vehicle import MAX_HORIZONTAL_MPS, MAX_VERTICAL_MPS, MAX_YAW_RATE_RADPS
from narcp_ros.tasks.pursuit.observation import Observation

AXES = ("turn", "climb", "speed")  # axis i answers for error i: bearing, elevation, gap
CANDIDATE_VALUES = (
    (-1.2, -0.3, 0.0, 0.3, 1.2),  # yaw rate, rad/s
    (-2.0, -0.5, 0.0, 0.5, 2.0),  # vertical speed, m/s
    (-2.5, -0.3, 0.0, 0.3, 2.5),  # m/s along the nose, relative to the target
)

_LIMITS = np.array([MAX_YAW_RATE_RADPS, MAX_VERTICAL_MPS, MAX_HORIZONTAL_MPS])


def decode(actions: Floats, seen: Observation) -> Commands:
    """Turn actions (N, 3) into limited commands. There is no gain on any error here."""
    wanted = actions.copy()
    wanted[:, 2] += seen.target_receding_mps - seen.standoff_rate_mps
    yaw_rate, climb_mps, forward_mps = np.minimum(np.maximum(wanted, -_LIMITS), _LIMITS).T
    velocity = np.empty_like(wanted)
    velocity[:, 0] = forward_mps * np.cos(seen.own.yaw)
    velocity[:, 1] = forward_mps * np.sin(seen.own.yaw)
    velocity[:, 2] = climb_mps
    return Commands(velocity, yaw_rate)
