"""The joint policy, its top k, and how far the composite prompt strays from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from narcp_ros.policy.language import Writer
from narcp_ros.policy.scorer import Scorer, Scores
from narcp_ros.tasks.pursuit.observation import Observation

TOP_K = 4


def outer_sum(per_axis: Tensor) -> Tensor:
    """From (N, 3, K) to (N, K ** 3), in the order of `Writer.joint_indices`.

    Of log-probabilities this is the joint policy; of rewards, each joint action's reward.
    """
    turn, climb, speed = per_axis.unbind(dim=1)
    return (turn[:, :, None, None] + climb[:, None, :, None] + speed[:, None, None, :]).flatten(1)


def score_axes(scorer: Scorer, writer: Writer, prompts: Sequence[Sequence[str]]) -> Scores:
    """The three sub-policies of N states: shapes (N, 3, K) and (N, 3, width)."""
    scores = scorer.score(
        [text for three in prompts for text in three], writer.words * len(prompts)
    )
    return Scores(scores.log_probs.unflatten(0, (-1, 3)), scores.hidden.unflatten(0, (-1, 3)))


def score_composite(
    scorer: Scorer, writer: Writer, prompts: Sequence[str], actions: Tensor | None = None
) -> Tensor:
    """Log-probabilities among the joint `actions` (N, k), or among all, from the one prompt."""
    if actions is None:
        return scorer.score(prompts, [writer.phrases] * len(prompts)).log_probs
    phrases = [[writer.phrases[action] for action in row] for row in actions.tolist()]
    return scorer.score(prompts, phrases).log_probs


def divergence(joint_log_probs: Tensor, composite_log_probs: Tensor) -> Tensor:
    """KL(joint || composite) of each row, both renormalised over the row's actions."""
    joint, composite = joint_log_probs.log_softmax(dim=1), composite_log_probs.log_softmax(dim=1)
    return (joint.exp() * (joint - composite)).sum(dim=1)


@torch.no_grad()
def policy_bias(
    scorer: Scorer, writer: Writer, seen: Observation, colours: Sequence[str], k: int | None = TOP_K
) -> float:
    """The mean divergence on the joint policy's top k actions; with None, on all actions."""
    parts = []
    for first in range(0, len(seen), 16):
        rows = slice(first, first + 16)
        some, named = seen.take(rows), colours[rows]
        joint = outer_sum(score_axes(scorer, writer, writer.prompts(some, named)).log_probs)
        best = joint.topk(min(k or joint.shape[1], joint.shape[1]))
        prompts = writer.composite_prompts(some, named)
        composite = score_composite(scorer, writer, prompts, best.indices)
        parts.append(divergence(best.values, composite).cpu().numpy())
    return float(np.concatenate(parts).mean())
