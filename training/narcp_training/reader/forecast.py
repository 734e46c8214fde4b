"""Foresees an example's loss from its pairs of words, so that little time goes on the easy ones."""

from collections.abc import Callable
from itertools import pairwise
from random import Random
from zlib import crc32

import torch
from torch import nn

from narcp_ros.orders.marking.columns import TARGET, WATCHED
from narcp_training.reader.labels import Labelled

SLOTS = 1 << 18
FIRST_SHARE, FIRST_VARIANCE = 0.08, 0.05  # of a pair that no example has had
NOISE, DRIFT = 0.3, 0.001  # variances: of an example's loss, and of a share as the model learns
MOST_LOSS = 2.0
RIVALS = (1, 3, 3, 3)  # some examples are taken as they come, so that no kind is forgotten


class Forecast(nn.Module):
    """A Kalman filter on each pair's share of the loss, without the covariances."""

    def __init__(self, is_known: Callable[[str], bool]) -> None:
        """Words that the phrases lack are drawn at random, and so all count as one."""
        super().__init__()
        self.is_known = is_known
        state = torch.tensor([[FIRST_SHARE], [FIRST_VARIANCE]]).repeat(1, SLOTS)
        self.register_buffer("state", state)
        self._shares, self._variances = state.numpy()

    def _slots(self, one: Labelled) -> list[int]:
        texts = [
            word.kind
            or ("T" if role in (TARGET, WATCHED) else word.text * self.is_known(word.text))
            for word, role in zip(one.prompt.words, one.roles, strict=True)
        ]
        verbs = [one.fields[step][0] for step in one.step_of_word]
        pairs = zip(pairwise(["", *texts]), verbs, strict=True)
        return sorted({crc32(str(pair).encode()) % SLOTS for pair in pairs})

    def loss(self, one: Labelled) -> float:
        return float(self._shares[self._slots(one)].sum())

    def learn(self, one: Labelled, loss: float) -> None:
        slots = self._slots(one)
        variances = self._variances[slots] + DRIFT
        gains = variances / (variances.sum() + NOISE)
        shares = self._shares[slots] + gains * (min(loss, MOST_LOSS) - self.loss(one))
        self._shares[slots], self._variances[slots] = shares.clip(0), variances * (1 - gains)

    def hardest(self, draw: Callable[[Random], Labelled | None], rng: Random) -> Labelled | None:
        """Of a few that are drawn, the one with the most loss for each token that it costs."""
        drawn = filter(None, [draw(rng) for _ in range(rng.choice(RIVALS))])
        return max(drawn, key=lambda e: self.loss(e) / len(e.prompt.tokens), default=None)
