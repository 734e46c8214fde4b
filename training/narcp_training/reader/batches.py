"""Draws the examples of one update, and packs them into rows of a fixed length."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch

from narcp_ros.orders.prompt import Prompt, Prompter
from narcp_ros.orders.words import split
from narcp_ros.support.errors import NarcpError
from narcp_training.reader.examples import Examples
from narcp_training.reader.labels import Labels, label

SPARE_TOKENS = 4  # a row with no more room than this is full


@dataclass(frozen=True)
class Packed:
    prompt: Prompt
    labels: Labels
    start: int  # counted through all rows

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.prompt.tokens) + len(self.labels.verbs))


def check_phrases(examples: Examples) -> None:
    """Refuse a phrase that can never be learned, before any time is spent."""
    rng = Random(0)
    for phrase in examples.book.orders:
        for tries_left in reversed(range(5)):  # a slip or a name may spoil one draw
            example = examples.of([phrase], rng)
            try:
                label(example, split(example.words, examples.spellings))
                break
            except NarcpError as error:
                if not tries_left:
                    raise NarcpError(f"{phrase.place}: {error}; correct the line.") from None


def draw_batch(
    examples: Examples, prompter: Prompter, rows: int, length: int, rng: Random
) -> list[Packed]:
    """Long examples are placed first, so that they are not the ones to be left out."""
    drawn: list[tuple[int, Prompt, Labels]] = []
    total = 0
    while total < rows * (length - SPARE_TOKENS):
        example = examples.draw(rng)
        if not (words := split(example.words, prompter.spellings)):
            continue
        try:
            labels = label(example, words)
        except NarcpError:
            continue
        sense = min(1.0, rng.uniform(0.3, 1.3))
        prompt = prompter.write(words, example.targets, example.standing, sense)
        if (size := len(prompt.tokens) + len(labels.verbs)) <= length:
            drawn.append((size, prompt, labels))
            total += size
    used, batch = [0] * rows, []
    for size, prompt, labels in sorted(drawn, key=lambda three: -three[0]):
        if (row := next((r for r in range(rows) if used[r] + size <= length), None)) is not None:
            batch.append(Packed(prompt, labels, row * length + used[row]))
            used[row] += size
    return batch


def inputs_of(
    batch: Sequence[Packed], prompter: Prompter, rows: int, length: int
) -> list[torch.Tensor]:
    """The network's tokens, marks, positions and masks."""
    columns = np.zeros((3, rows * length), np.int64)
    masks = np.zeros((2, rows, length, length), bool)
    for packed in batch:
        prompt, verbs = packed.prompt, packed.labels.verbs
        written = [prompter.verb_row(prompt, step, verb) for step, verb in enumerate(verbs)]
        columns[:, packed.span] = np.column_stack(
            [np.stack([prompt.tokens, prompt.marks, prompt.positions]), *written]
        )
        row, first = divmod(packed.start, length)
        inside = slice(first, first + len(prompt.tokens) + len(verbs))
        masks[:, row, inside, inside] = prompt.masks(len(verbs))
    return [*torch.from_numpy(columns).view(3, rows, length), torch.from_numpy(masks)]
