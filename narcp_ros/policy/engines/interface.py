"""What every engine provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.inference.tensors import Singles
from narcp_ros.tasks.writer import Prefixes


@dataclass(frozen=True)
class ModelOutput:
    """The model's answer to the prompts of N states."""

    logits: Singles  # (N, axes, candidates)
    hidden: Singles  # (N, axes, width)
    tokens_ms: float  # the part of the time that went into tokenising

    @property
    def probabilities(self) -> Floats:
        odds = np.exp(self.logits - self.logits.max(axis=2, keepdims=True), dtype=float)
        shares: Floats = odds / odds.sum(axis=2, keepdims=True)
        return shares


class PolicyEngine(Protocol):
    name: str
    shortfall: str  # why it is slower than it should be here, as "cause; fix", or empty

    def prepare(self, prefixes: Prefixes) -> None:
        """Do, before a flight, whatever depends on the prompts' fixed starts alone."""

    def read(
        self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]
    ) -> ModelOutput: ...
