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
        context = self._context([self.compiled.tokenizer.encode(text).ids for text in prefixes])
        return [len(text) for text in prefixes], context

    def read(self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]) -> ModelOutput:
        shape, encode = self.compiled.shape, self._tokeniser.encode
        logits = np.empty((len(prompts), shape.prompts, shape.candidates), np.float32)
        hidden = np.empty((len(prompts), shape.prompts, shape.width), np.float32)
        tokens_s = 0.0
        for row, (texts, starts) in enumerate(zip(prompts, prefixes, strict=True)):
            cuts, context = self._prepared(starts)
            started = time.perf_counter()
            tokens: list[int] = []
            for text, cut, length in zip(texts, cuts, shape.tails, strict=True):
                tail = encode(text[cut:])
                if len(tail) != length:
                    raise NarcpError(
                        f"{text!r} has another number of tokens than the prompts that engine "
                        f"{self.name} was compiled for; use engine torch."
                    )
                tokens += tail
            tokens_s += time.perf_counter() - started
            logits[row], hidden[row] = self._run(tokens, context)
        return ModelOutput(logits, hidden, 1e3 * tokens_s)
