"""The policy's optimiser. Each group of weights has a `factor` on the learning rate."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from narcp_training.config import OptimiserConfig
from narcp_training.reader.muon import MOMENTUM, evened

QUERIES_AND_KEYS = ("q_proj", "k_proj")  # a model that fuses them with its values gets no factor


class MuonOnMatrices(torch.optim.AdamW):
    """The other weights take AdamW's step."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in (weight for weight in group["params"] if weight.ndim == 2):
                mean = self.state[matrix].setdefault("exp_avg", torch.zeros_like(matrix))
                mean.lerp_(matrix.grad, 1 - MOMENTUM)
                rate = group["lr"] * 0.2 * max(matrix.shape) ** 0.5  # as large as AdamW's steps
                matrix.sub_(evened(matrix.grad.lerp(mean, MOMENTUM)), alpha=rate)
                matrix.grad = None
        super().step()


def make_optimiser(policy: nn.Module, config: OptimiserConfig) -> torch.optim.Optimizer:
    by_factor: defaultdict[float, list[Tensor]] = defaultdict(list)
    for name, weight in policy.named_parameters():
        if weight.requires_grad:
            attends = any(part in QUERIES_AND_KEYS for part in name.split("."))
            by_factor[config.attention_factor if attends else 1.0].append(weight)
    groups = [{"params": weights, "factor": factor} for factor, weights in by_factor.items()]
    kind = MuonOnMatrices if config.kind == "muon" else torch.optim.AdamW
    return kind(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
