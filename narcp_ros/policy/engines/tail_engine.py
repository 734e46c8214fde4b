"""What the compiled engines share: a cached prefix, and only the numbers through the model."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.interface import ModelOutput
from narcp_ros.policy.engines.prefix import Prefix, compute_prefix
from narcp_ros.policy.engines.tail_tokens import TailTokeniser
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.writer import Prefixes

MAX_PREPARED = 256  # sets of prefixes kept at once
Context = TypeVar("Context")


class TailEngine(ABC, Generic[Context]):
    name: str
    shortfall = ""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self._tokeniser = TailTokeniser(compiled.tokenizer)
        self._prepared = lru_cache(MAX_PREPARED)(self._prepare)  # any thread may add to it

    @abstractmethod
    def _context(self, prefixes: list[list[int]]) -> Context:
        """Whatever `_run` needs of the prefixes' tokens."""

    @abstractmethod
    def _run(self, tokens: list[int], context: Context) -> tuple[Singles, Singles]:
        """Logits (axes, K) and hidden states (axes, width) from the tails, end to end."""

    def _prefix(self, prefixes: list[list[int]]) -> Prefix:
        return compute_prefix(self.compiled, prefixes)

    def prepare(self, prefixes: Prefixes) -> None:
        self._prepared(prefixes)

    def _prepare(self, prefixes: Prefixes) -> tuple[list[int], Context]:
        return [len(text) for text in prefixes], self._context(self._prefix_tokens(prefixes))

    def _prefix_tokens(self, prefixes: Prefixes) -> list[list[int]]:
        return [self.compiled.tokenizer.encode(text).ids for text in prefixes]

    def _tail_tokens(self, texts: Sequence[str], cuts: Sequence[int]) -> list[int]:
        tokens: list[int] = []
        for text, cut, length in zip(texts, cuts, self.compiled.shape.tails, strict=True):
            tail = self._tokeniser.encode(text[cut:])
            if len(tail) != length:
                raise NarcpError(
                    f"{text!r} has another number of tokens than the prompts that engine "
                    f"{self.name} was compiled for; use engine torch."
                )
            tokens += tail
        return tokens

    def read(self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]) -> ModelOutput:
        shape, tokens_s = self.compiled.shape, 0.0
        sizes = len(prompts), len(shape.tails)
        logits = np.empty((*sizes, shape.candidates), np.float32)
        hidden = np.empty((*sizes, shape.width), np.float32)
        for row, (texts, starts) in enumerate(zip(prompts, prefixes, strict=True)):
            cuts, context = self._prepared(starts)
            started = time.perf_counter()
            tokens = self._tail_tokens(texts, cuts)
            tokens_s += time.perf_counter() - started
            logits[row], hidden[row] = self._run(tokens, context)
        return ModelOutput(logits, hidden, 1e3 * tokens_s)
