"""Packs token sequences as trees, so that a start that they share is computed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Ints

Tokens = tuple[int, ...]
ROW_TOKENS = 192  # attention costs the square of a row; a new row costs only its shared start


@dataclass(frozen=True)
class Packed:
    tokens: Ints  # (rows, width)
    positions: Ints  # (rows, width): the depth in the tree
    visible: NDArray[np.bool_]  # (rows, width, width): each token sees its ancestors and itself
    origins: Ints  # (rows, width): where each token first stands, for a row repeats shared starts
    paths: dict[Tokens, list[int]]  # each sequence's tokens, as indices into the flattened rows


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


def _row_starts(lengths: list[int], shared: list[int], width: int) -> list[int]:
    starts, used = [0], 0
    for index, (length, common) in enumerate(zip(lengths, shared, strict=True)):
        used += length - common
        if used > width:
            starts.append(index)
            used = length
    return starts


def pack(sequences: Iterable[Tokens], multiple: int = 1, row_tokens: int = ROW_TOKENS) -> Packed:
    """Lay the sequences out depth first, in rows of equal width: a multiple of `multiple`."""
    ordered = sorted(set(sequences))
    lengths = [len(sequence) for sequence in ordered]
    shared = [0, *(shared_length(*pair) for pair in pairwise(ordered))]
    total = sum(lengths) - sum(shared)
    rows = -(-total // row_tokens)
    width = -(-max(*lengths, total // rows) // multiple) * multiple
    while len(starts := _row_starts(lengths, shared, width)) > rows:
        width += multiple

    size = len(starts) * width
    tokens, positions, origins = np.zeros((3, size), dtype=np.int64)
    subtree_end = np.arange(size) + 1
    paths: dict[tuple[int, ...], list[int]] = {}
    for row, (first, last) in enumerate(pairwise([*starts, len(ordered)])):
        path: list[int] = []
        free = row * width
        for index in range(first, last):
            sequence = ordered[index]
            kept = min(shared[index], len(path))
            end = free + len(sequence) - kept
            path = [*path[:kept], *range(free, end)]
            tokens[free:end] = sequence[kept:]
            positions[free:end] = range(kept, len(sequence))
            origins[free:end] = range(free, end)
            if index == first > 0:
                origins[path[: shared[index]]] = origins[paths[ordered[index - 1]][: shared[index]]]
            subtree_end[path] = end
            paths[sequence], free = path, end
    node = np.arange(size).reshape(-1, width)
    query, key = node[:, :, None], node[:, None, :]
    visible = (key <= query) & (query < subtree_end.reshape(-1, 1, width))
    tokens, positions, origins = (each.reshape(-1, width) for each in (tokens, positions, origins))
    return Packed(tokens, positions, visible, origins, paths)
