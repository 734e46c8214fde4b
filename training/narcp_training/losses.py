"""The terms of the NAR-CP loss. Policies are log-probabilities over joint actions, (N, A)."""

import numpy as np
import torch
from torch import Tensor

from narcp_ros.core.state import Ints
from narcp_training.config import ConsistencyConfig


def advantages(
    rewards: Tensor, values: Tensor, terminated: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """GAE from rewards (T, N), values (T + 1, N), and which steps ended their episode.

    Nothing follows a termination. An episode that is only cut off is bootstrapped.
    """
    goes_on = gamma * ~terminated
    result = rewards + goes_on * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        result[step] += goes_on[step] * gae_lambda * result[step + 1]
    return result


def drawn_actions(log_probs: Tensor, noise: Tensor) -> Tensor:
    """One action for each number of `noise` (N, samples), which is uniform in [0, 1)."""
    below = log_probs.exp().double().cumsum(dim=1)
    return torch.searchsorted(below, noise * below[:, -1:], right=True)


def group_advantages(rewards: Tensor, log_probs: Tensor, entropy_weight: float) -> Tensor:
    """Of several actions that were drawn in each state, (N, samples): each less the others' mean.

    The entropy bonus is paid as a reward. At the best policy all advantages are then zero, so the
    gradient's noise dies away as the policy nears it.
    """
    paid, samples = rewards - entropy_weight * log_probs, rewards.shape[1]
    return (paid - paid.mean(dim=1, keepdim=True)) * samples / (samples - 1)


def clipped_ppo(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def all_candidate(log_probs: Tensor, rewards: Tensor, temperature: float) -> Tensor:
    """Cross-entropy to softmax(reward / temperature). It needs no sampled action."""
    return -((rewards / temperature).softmax(dim=1) * log_probs).sum(dim=1)


def entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(dim=-1)


def compared_actions(
    log_probs: Tensor, joint_indices: Ints, config: ConsistencyConfig, noise: Tensor
) -> Tensor:
    """The joint actions that consistency compares: the top k, then any extra ones, all distinct.

    Args:
        noise: Uniform in [0, 1), shaped like `log_probs`; it draws the extra actions.
    """
    chosen = log_probs.topk(config.top_k).indices
    best = joint_indices[chosen[:, 0].cpu().numpy()]
    one_away = np.count_nonzero(joint_indices[None] != best[:, None], axis=2) == 1
    for count, bonus in ((config.neighbours, torch.tensor(one_away)), (config.random, 0.0)):
        priority = (noise + bonus).to(chosen.device).scatter(1, chosen, -1.0)
        chosen = torch.cat([chosen, priority.topk(count).indices], dim=1)
    return chosen
