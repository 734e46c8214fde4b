"""The fixed start of each prompt, computed once for each set of labels, in fp32.

The first position has activations so large that 8 bits cannot hold them beside the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.tensors import Singles
from narcp_ros.policy.engines.compiled import Compiled


@dataclass(frozen=True)
class Prefix:
    """What the tails need of the prefixes, which lie end to end."""

    lengths: NDArray[np.int32]
    keys: Singles  # (layers, kv heads, prefix tokens, head width), already rotated
    values: Singles
    cos: Singles  # (tail tokens, head width): the rotation at each tail token's position
    sin: Singles


def _rotation(compiled: Compiled, positions: Sequence[int]) -> tuple[Singles, Singles]:
    angles = np.tile(np.array(positions)[:, None] * compiled.weights.read("frequencies"), 2)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def causal_mask(lengths: Sequence[int]) -> Singles:
    """Additive, for sequences that lie end to end and must not see each other."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return np.where(np.tril(owner[:, None] == owner), np.float32(0), np.float32(-1e30))


def compute_prefix(compiled: Compiled, prefixes: Sequence[Sequence[int]]) -> Prefix:
    starts = [tuple(prefix[: end + 1]) for prefix in prefixes for end in range(len(prefix))]
    distinct = list(dict.fromkeys(starts))  # prompts that begin alike share those rows
    rows, lengths = [distinct.index(start) for start in starts], [len(each) for each in prefixes]
    keys, values = (
        np.ascontiguousarray(np.stack(part)[:, :, rows], np.float32)
        for part in _keys_and_values(compiled, distinct)
    )
    tails = zip(lengths, compiled.shape.tails, strict=True)
    positions = [length + place for length, tail in tails for place in range(tail)]
    return Prefix(np.array(lengths, np.int32), keys, values, *_rotation(compiled, positions))


def _keys_and_values(
    compiled: Compiled, starts: Sequence[tuple[int, ...]]
) -> tuple[list[Singles], list[Singles]]:
    """For each layer, of the last token of each of `starts`."""
    shape, weights = compiled.shape, compiled.weights
    cos, sin = _rotation(compiled, [len(start) - 1 for start in starts])
    sees = [[start[: len(other)] == other for other in starts] for start in starts]
    mask, group = np.where(sees, np.float32(0), np.float32(-1e30)), shape.heads // shape.kv_heads

    def normed(x: Singles, name: str) -> Singles:
        size = np.sqrt((x * x).mean(axis=1, keepdims=True) + shape.norm_epsilon)
        result: Singles = x / size * weights.read(name)
        return result

    def rotated(x: Singles) -> Singles:
        first, second = np.split(x, 2, axis=-1)
        result: Singles = x * cos + np.concatenate([-second, first], axis=-1) * sin
        return result

    x = weights.mapped("embedding")[[start[-1] for start in starts]]
    keys, values = [], []
    for layer in range(shape.layers):
        qkv = normed(x, f"{layer}.qkv_norm") @ weights.mapped(f"{layer}.qkv")
        qkv += weights.read(f"{layer}.qkv_bias")
        heads = qkv.reshape(len(x), -1, shape.head_width).transpose(1, 0, 2)
        query, key, value = np.split(heads, [shape.heads, shape.heads + shape.kv_heads])
        keys.append(rotated(key))
        values.append(value)
        if layer == shape.layers - 1:
            break
        scores = rotated(query) @ keys[-1].repeat(group, axis=0).transpose(0, 2, 1)
        scores = scores * shape.head_width**-0.5 + mask
        odds = np.exp(scores - scores.max(axis=2, keepdims=True))
        attended = odds / odds.sum(axis=2, keepdims=True) @ value.repeat(group, axis=0)
        x = x + attended.transpose(1, 0, 2).reshape(len(x), -1) @ weights.mapped(f"{layer}.out")
        both = normed(x, f"{layer}.gate_up_norm") @ weights.mapped(f"{layer}.gate_up")
        gate, up = np.split(both, 2, axis=1)
        x = x + (0.5 * gate * (1 + np.tanh(0.5 * gate)) * up) @ weights.mapped(f"{layer}.down")
    return keys, values
