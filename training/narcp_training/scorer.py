"""The scorer with two short cuts for training: our own decoder, and a sample of the vocabulary."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from narcp_ros.core.state import Floats
from narcp_ros.policy.packing import Packed
from narcp_ros.policy.scorer import Scorer, Vocabulary
from narcp_training import llama

EVEN_SHARE = 0.1  # of a sample is spread over all tokens, in case that the survey misleads


def draw_tokens(importance: Floats, size: int, offset: float) -> tuple[Any, Floats]:
    """About `size` different tokens, and the chance that each had of being drawn.

    Chances follow `importance`, up to 1. A sum over the drawn tokens, each divided by its
    chance, is an unbiased estimate of the sum over all. `offset` is uniform in [0, 1).
    """
    certain = np.zeros(len(importance), dtype=bool)
    for _ in range(4):  # what the certain tokens cannot use goes to the others
        rest = np.where(certain, 0, importance)
        chances = np.where(certain, 1, rest * (size - certain.sum()) / rest.sum())
        certain = chances >= 1
    chances = np.minimum(chances, 1)
    order = np.argsort(chances, kind="stable")  # evenly spaced along it, so all sizes are met
    drawn = order[np.diff(np.floor(offset + np.cumsum(chances[order])), prepend=0) > 0]
    return drawn, chances[drawn]


class TrainingScorer(Scorer):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        base = model.get_base_model()
        self.lean = base.device.type == "cpu" and llama.supports(base)
        if self.lean:
            self.row_tokens = 96  # a new row costs only attention, and that grows with its width
        self._surveyed: list[Tensor] | None = None
        super().__init__(model, tokenizer)

    def _read(self, packed: Packed, slots: list[int]) -> Tensor:
        if self.lean:
            return llama.hidden_at(self.model, packed, np.array(slots))
        return super()._read(packed, slots)

    def _normalisers(self, hidden: Tensor) -> Tensor:
        if self._surveyed is None:
            return super()._normalisers(hidden)
        self._surveyed.append(hidden)
        return hidden.new_zeros(len(hidden))

    @torch.no_grad()
    def sample_vocabulary(
        self, prompts: Sequence[str], phrases: Sequence[str], size: int, offset: float
    ) -> Vocabulary:
        """About `size` tokens whose weighted sum stands for the softmax's sum over all.

        The tokens that the model favours within `phrases` after `prompts` are all among them.
        """
        weight, bias = self.vocabulary
        if not 0 < size <= len(weight) / 2:
            return self.vocabulary
        surveyed: list[Tensor] = []
        self._surveyed = surveyed
        try:
            self.score(prompts, [phrases] * len(prompts))
        finally:
            self._surveyed = None
        if not surveyed:  # each phrase is one token, so the sum cancels
            return self.vocabulary
        hidden = torch.nn.functional.pad(surveyed[0], (0, 0, 0, -len(surveyed[0]) % 16))
        logits = (weight @ hidden.to(weight.dtype).T).T[: len(surveyed[0])].float()
        likely = (logits if bias is None else logits + bias).softmax(dim=1).mean(dim=0)
        importance = (1 - EVEN_SHARE) * likely.double().cpu().numpy() + EVEN_SHARE / len(weight)
        words = " " + " ".join({word: None for phrase in phrases for word in phrase.split()})
        importance[self.tokenizer.encode(words, add_special_tokens=False)] = 1
        tokens, chances = map(self._tensor, draw_tokens(importance, size, offset))
        boost = -chances.log().float()
        return weight[tokens], boost if bias is None else boost + bias[tokens]

    @contextmanager
    def using(self, vocabulary: Vocabulary | None) -> Iterator[None]:
        whole, self.vocabulary = self.vocabulary, vocabulary or self.vocabulary
        try:
            yield
        finally:
            self.vocabulary = whole
