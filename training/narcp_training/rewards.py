"""Each joint action's reward."""

import numpy as np
import torch
from torch import Tensor

from narcp_ros.core.state import Floats
from narcp_ros.policy.joint import outer_sum
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import Observation, Task
from narcp_ros.tasks.rewards import normalise
from narcp_training.config import RewardConfig


def joint_rewards(
    task: Task, seen: Observation, values: Floats, config: RewardConfig
) -> tuple[Tensor, Tensor]:
    """The dense reward of every joint action, shape (N, K ** axes).

    Returns:
        The reward to train on, and the normalised one, which makes all methods' curves comparable.
    """
    raw = task.candidate_rewards(seen, values)
    if raw.shape != (len(seen), *values.shape) or not np.isfinite(raw).all():
        raise NarcpError(
            f"The task {task.name} gave candidate rewards of shape {raw.shape}; "
            f"return finite numbers of shape {(len(seen), *values.shape)}."
        )
    z = normalise(raw, config.min_std)
    weights = config.dense * np.array(config.axis_weights or [1.0])[:, None]
    trained_on = (z if config.normalise else raw) * weights
    return outer_sum(torch.tensor(trained_on).float()), outer_sum(torch.tensor(z).float())
