"""What the compiled engines share: a cached prefix, and only the numbers through the model."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.interface import Reading, Singles
from narcp_ros.policy.engines.prefix import Prefix, compute_prefix
from narcp_ros.policy.language import Writer
from narcp_ros.support.errors import NarcpError

MAX_COLOURS = 32  # prefixes kept at once
Context = TypeVar("Context")


class TailEngine(ABC, Generic[Context]):
    name: str

    def __init__(self, compiled: Compiled, writer: Writer) -> None:
        self.compiled, self._writer = compiled, writer
        self._prepared: dict[str, tuple[list[int], Context]] = {}

    @abstractmethod
    def _context(self, prefixes: list[list[int]]) -> Context:
        """Whatever `_run` needs of the three prefixes' tokens."""

    @abstractmethod
    def _run(self, tokens: list[int], context: Context) -> tuple[Singles, Singles]:
        """Logits (3, K) and hidden states (3, width) from the three tails, end to end."""

    def _prefix(self, prefixes: list[list[int]]) -> Prefix:
        return compute_prefix(self.compiled, prefixes)

    def prepare(self, colour: str) -> None:
        if colour in self._prepared:
            return
        if len(self._prepared) >= MAX_COLOURS:
            del self._prepared[next(iter(self._prepared))]
        texts = self._writer.prefixes(colour)
        context = self._context([self.compiled.tokenizer.encode(text).ids for text in texts])
        self._prepared[colour] = [len(text) for text in texts], context

    def read(self, prompts: Sequence[Sequence[str]], colours: Sequence[str]) -> Reading:
        shape, encode = self.compiled.shape, self.compiled.tokenizer.encode
        logits = np.empty((len(prompts), 3, shape.candidates), np.float32)
        hidden = np.empty((len(prompts), 3, shape.width), np.float32)
        tokens_s = 0.0
        for row, (three, colour) in enumerate(zip(prompts, colours, strict=True)):
            self.prepare(colour)
            cuts, context = self._prepared[colour]
            started = time.perf_counter()
            tokens: list[int] = []
            for text, cut, length in zip(three, cuts, shape.tails, strict=True):
                tail = encode(text[cut:], add_special_tokens=False).ids
                if len(tail) != length:
                    raise NarcpError(
                        f"{text!r} has another number of tokens than the prompts that engine "
                        f"{self.name} was compiled for; use engine torch."
                    )
                tokens += tail
            tokens_s += time.perf_counter() - started
            logits[row], hidden[row] = self._run(tokens, context)
        return Reading(logits, hidden, 1e3 * tokens_s)
