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


def _rotation(compiled: Compiled, spans: Sequence[range]) -> tuple[Singles, Singles]:
    positions = np.concatenate([np.array(span) for span in spans])
    angles = np.tile(positions[:, None] * compiled.weights.read("frequencies"), 2)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def causal_mask(lengths: Sequence[int]) -> Singles:
    """Additive, for sequences that lie end to end and must not see each other."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return np.where(np.tril(owner[:, None] == owner), np.float32(0), np.float32(-1e30))


def compute_prefix(compiled: Compiled, prefixes: Sequence[Sequence[int]]) -> Prefix:
    shape, lengths = compiled.shape, tuple(map(len, prefixes))
    cos, sin = _rotation(compiled, [range(length) for length in lengths])
    mask, group = causal_mask(lengths), shape.heads // shape.kv_heads

    def normed(x: Singles, name: str) -> Singles:
        size = np.sqrt((x * x).mean(axis=1, keepdims=True) + shape.norm_epsilon)
        result: Singles = x / size * compiled.weights.read(name)
        return result

    def rotated(x: Singles) -> Singles:
        first, second = np.split(x, 2, axis=-1)
        result: Singles = x * cos + np.concatenate([-second, first], axis=-1) * sin
        return result

    x = compiled.weights.mapped("embedding")[np.concatenate(prefixes)]
    keys, values = [], []
    for layer in range(shape.layers):
        qkv = normed(x, f"{layer}.qkv_norm") @ compiled.weights.read(f"{layer}.qkv")
        qkv += compiled.weights.read(f"{layer}.qkv_bias")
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
        x = x + attended.transpose(1, 0, 2).reshape(len(x), -1) @ compiled.weights.read(
            f"{layer}.out"
        )
        both = normed(x, f"{layer}.gate_up_norm") @ compiled.weights.read(f"{layer}.gate_up")
        gate, up = np.split(both, 2, axis=1)
        x = x + (0.5 * gate * (1 + np.tanh(0.5 * gate)) * up) @ compiled.weights.read(
            f"{layer}.down"
        )
    spans = [range(start, start + tail) for start, tail in zip(lengths, shape.tails, strict=True)]
    all_keys, all_values = (
        np.ascontiguousarray(np.stack(part), np.float32) for part in (keys, values)
    )
    return Prefix(np.array(lengths, np.int32), all_keys, all_values, *_rotation(compiled, spans))
