"""The normalised action reward (NAR)."""

import numpy as np
import torch
from torch import Tensor

from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.policy.joint import outer_sum
from narcp_ros.tasks.pursuit.lookahead import candidate_rewards
from narcp_ros.tasks.pursuit.observation import Observation
from narcp_training.config import RewardConfig

EPSILON = 1e-5  # the paper's


def normalise(rewards: Floats, min_std: float = 0.0) -> Floats:
    """Score each candidate (last axis) against the others offered at the same step."""
    centred = rewards - rewards.mean(axis=-1, keepdims=True)
    z: Floats = centred / (np.maximum(rewards.std(axis=-1, keepdims=True), min_std) + EPSILON)
    return z


def joint_rewards(
    seen: Observation, values: Floats, config: RewardConfig, vehicle: Vehicle
) -> tuple[Tensor, Tensor]:
    """The dense reward of every joint action, shape (N, K ** 3).

    Returns:
        The reward to train on, and the normalised one, which makes all methods' curves comparable.
    """
    raw = candidate_rewards(seen, values.tolist(), config.lookahead_s, vehicle, config.power)
    z = normalise(raw, config.min_std)
    weights = config.dense * np.array(config.axis_weights)[:, None]
    trained_on = (z if config.normalise else raw) * weights
    return outer_sum(torch.tensor(trained_on).float()), outer_sum(torch.tensor(z).float())
