"""Packs examples into rows of tokens, so that no arithmetic is spent on padding."""

from collections.abc import Callable, Sequence
from random import Random

import torch

from narcp_ros.orders.marking.prompt import Prompt
from narcp_training.reader.labels import Labelled

MISSES = 6  # examples that fit no row, before a batch counts as full


def draw_rows(
    draw: Callable[[Random], Labelled | None], rows: int, row_tokens: int, rng: Random
) -> list[list[Labelled]]:
    packed: list[list[Labelled]] = [[] for _ in range(rows)]
    room, misses = [row_tokens] * rows, 0
    while misses < MISSES or not all(packed):
        if not (one := draw(rng)):
            continue
        size = len(one.prompt.tokens)
        if fitting := [row for row in range(rows) if size <= room[row]]:
            packed[fitting[0]].append(one)
            room[fitting[0]] -= size
        else:
            misses += 1
    return packed


def inputs_of(rows: Sequence[Sequence[Prompt]], row_tokens: int) -> list[torch.Tensor]:
    """Tokens, both marks, positions and owners, each (rows, tokens); then the words' places."""
    cells: list[tuple[int, ...]] = []
    places = []
    for number, row in enumerate(rows):
        for owner, prompt in enumerate(row):
            places += [len(cells) + at for at in prompt.word_rows]
            pairs = enumerate(zip(prompt.tokens, prompt.marks, strict=True))
            cells += [(*pair, prompt.standing_mark, at, owner) for at, pair in pairs]
        cells += [(0, 0, 0, 0, -1)] * ((number + 1) * row_tokens - len(cells))
    return [*torch.tensor(cells).T.reshape(5, len(rows), row_tokens), torch.tensor(places)]
