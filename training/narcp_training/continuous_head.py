"""Fits the continuous head to the look-ahead reward, with the language model frozen."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from narcp_ros.policy.joint import score_axes
from narcp_ros.tasks import Task
from narcp_training.config import Config
from narcp_training.models import LanguagePolicy
from narcp_training.rollouts import Experience

BATCH = 256


def fit_head(
    policy: LanguagePolicy, task: Task, experience: Iterable[Experience], config: Config
) -> dict[str, Tensor]:
    """The weights that `narcp_ros.policy.continuous.ContinuousHead` reads."""
    writer, features, wanted = policy.writer, [], []
    task = task.changed(lookahead_s=config.continuous.lookahead_s or config.reward.lookahead_s)
    with torch.no_grad():
        for part in experience:
            prompts = writer.prompts(part.seen)
            features.append(score_axes(policy.scorer, writer, prompts).hidden.cpu())
            wanted.append(torch.tensor(task.best_actions(part.seen, writer.values)).float())
    hidden, target = torch.cat(features).transpose(0, 1), torch.cat(wanted).T[:, :, None]
    mean, spread = hidden.mean(dim=1, keepdim=True), hidden.std(dim=1, keepdim=True) + 1e-3
    hidden = (hidden - mean) / spread
    low, high = (
        torch.tensor(end(writer.values, axis=1)).view(-1, 1, 1) for end in (np.min, np.max)
    )

    rng, width = torch.Generator().manual_seed(config.seed), config.continuous.width
    axes = len(hidden)
    weights = [
        torch.randn(axes, hidden.shape[2], width, generator=rng) * 0.3 / hidden.shape[2] ** 0.5,
        torch.zeros(axes, 1, width),
        torch.zeros(axes, width, 1),
        torch.zeros(axes, 1, 1),
    ]
    inner, inner_bias, outer, outer_bias = (weight.requires_grad_() for weight in weights)
    optimiser = torch.optim.AdamW(weights, 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, config.continuous.updates)
    for _ in range(config.continuous.updates):
        rows = torch.randint(hidden.shape[1], (BATCH,), generator=rng)
        actions = (hidden[:, rows] @ inner + inner_bias).tanh() @ outer + outer_bias
        goal = target[:, rows]
        # The head's output is clipped in flight, so overshooting a saturated goal costs nothing.
        excused = ((goal >= high - 1e-6) & (actions > goal)) | (
            (goal <= low + 1e-6) & (actions < goal)
        )
        loss = torch.nn.functional.smooth_l1_loss(
            torch.where(excused, goal, actions), goal, beta=0.1
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    folded = {
        "inner": inner / spread.transpose(1, 2),
        "inner_bias": inner_bias - (mean / spread) @ inner,
        "outer": outer,
        "outer_bias": outer_bias,
    }
    return {name: weight.detach().contiguous() for name, weight in folded.items()}
