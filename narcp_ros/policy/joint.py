"""The joint policy, its top k, and how far the composite prompt strays from it."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from narcp_ros.core.state import Floats
from narcp_ros.policy.scorer import Scorer, Scores
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.writer import Writer

TOP_K = 4
MOST_PHRASES = 200  # that the composite view scores at once, in flight
BEAM = 2


def outer_sum(per_axis: Tensor) -> Tensor:
    """From (N, axes, K) to (N, K ** axes), in the order of `Writer.joint_indices`.

    Of log-probabilities this is the joint policy; of rewards, each joint action's reward.
    """
    total, *others = per_axis.unbind(dim=1)
    for axis in others:
        total = (total[:, :, None] + axis[:, None, :]).flatten(1)
    return total


def score_axes(scorer: Scorer, writer: Writer, prompts: Sequence[Sequence[str]]) -> Scores:
    """The sub-policies of N states: shapes (N, axes, K) and (N, axes, width)."""
    scores = scorer.score([text for each in prompts for text in each], writer.words * len(prompts))
    shape = (len(prompts), -1)
    return Scores(scores.log_probs.unflatten(0, shape), scores.hidden.unflatten(0, shape))


def score_composite(
    scorer: Scorer, writer: Writer, prompts: Sequence[str], actions: Tensor | None = None
) -> Tensor:
    """Log-probabilities among the joint `actions` (N, k), or among all, from the one prompt."""
    if actions is None:
        return scorer.score(prompts, [writer.phrases] * len(prompts)).log_probs
    phrases = [[writer.phrases[action] for action in row] for row in actions.tolist()]
    return scorer.score(prompts, phrases).log_probs


def search_composite(scorer: Scorer, writer: Writer, prompt: str) -> Floats:
    """The probabilities of all joint actions after one composite prompt, by a beam search.

    Each round adds as many axes as `MOST_PHRASES` allows to the `BEAM` likeliest phrases so far.
    Actions that it drops get no probability.
    """
    count, axes = len(writer.words[0]), len(writer.words)
    stride = max(n for n in range(1, axes + 1) if count**n <= MOST_PHRASES)
    beam: list[tuple[int, ...]] = [()]
    for first in range(0, axes, stride):
        endings = list(product(range(count), repeat=min(stride, axes - first)))
        tried = [start + ending for start in beam[:BEAM] for ending in endings]
        phrases = [" ".join(writer.words[axis][i] for axis, i in enumerate(each)) for each in tried]
        found = scorer.score([prompt], [phrases]).log_probs[0].double().exp().cpu().numpy()
        beam = [tried[index] for index in np.argsort(-found)]
    probabilities = np.zeros((count,) * axes)
    probabilities[tuple(np.transpose(tried))] = found
    return probabilities.ravel()


def divergence(joint_log_probs: Tensor, composite_log_probs: Tensor) -> Tensor:
    """KL(joint || composite) of each row, both renormalised over the row's actions."""
    joint, composite = joint_log_probs.log_softmax(dim=1), composite_log_probs.log_softmax(dim=1)
    return (joint.exp() * (joint - composite)).sum(dim=1)


@torch.no_grad()
def policy_bias(scorer: Scorer, writer: Writer, seen: Observation, k: int | None = TOP_K) -> float:
    """The mean divergence on the joint policy's top k actions; with None, on all actions."""
    parts = []
    for first in range(0, len(seen), 16):
        some = seen.take(slice(first, first + 16))
        joint = outer_sum(score_axes(scorer, writer, writer.prompts(some)).log_probs)
        best = joint.topk(min(k or joint.shape[1], joint.shape[1]))
        prompts = writer.composite_prompts(some)
        composite = score_composite(scorer, writer, prompts, best.indices)
        parts.append(divergence(best.values, composite).cpu().numpy())
    return float(np.concatenate(parts).mean())
