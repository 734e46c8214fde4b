"""The Muon optimiser in fp32. PyTorch's own is in bf16, which most CPUs emulate, and slowly."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.775, 2.0315)  # five rounds of it take every singular value to about 1


def evened(matrix: Tensor) -> Tensor:
    """The matrix with the same directions, and all of them about equally strong."""
    if matrix.shape[0] > matrix.shape[1]:
        return evened(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    linear, cubic, fifth = QUINTIC
    for _ in range(5):
        square = x @ x.T
        x = linear * x + (cubic * square + fifth * square @ square) @ x
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.001})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            mean.lerp_(matrix.grad, 1 - MOMENTUM)
            rate = group["lr"] * 0.2 * max(matrix.shape) ** 0.5  # steps as large as AdamW's
            matrix.sub_(evened(matrix.grad.lerp(mean, MOMENTUM)), alpha=rate)
