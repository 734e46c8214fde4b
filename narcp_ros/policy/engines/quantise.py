"""8-bit weights, laid out as int8.c reads them.

Prompts differ in a few digits only, so each input channel stays near a mean of its own, and a
few channels are far larger than the rest. Taking the mean out (its product becomes an fp32 bias)
and moving part of each channel's size into the weights leaves numbers that fit 8 bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.policy.engines.interface import Singles

TILE = 32  # output channels that the kernel finishes at once
DEPTH = 4  # input channels in one dot-product instruction


def quantise(
    matrix: Singles, bias: Singles | None, gain: Singles | None, inputs: Singles
) -> dict[str, NDArray[Any]]:
    """Quantise `y = x @ matrix + bias`, given typical `inputs` (samples, K).

    Args:
        gain: The gain of the norm before the product, if any; `inputs` include it.

    Returns:
        `weights`, int8 (N / TILE, K / DEPTH, TILE, DEPTH); `before`, (2, K): the factor and offset
        for each input; `after`, (3, N): each output's scale, its bias, and its sum of weights.
    """
    mean = inputs.mean(axis=0)
    spread = inputs.std(axis=0)
    spread += 0.1 * np.median(spread) + 1e-12  # a channel that was quiet here may speak in flight
    divisor = np.sqrt(spread / (np.sqrt((matrix * matrix).mean(axis=1)) + 1e-12))
    smoothed = matrix * divisor[:, None]
    scale = np.abs(smoothed).max(axis=0) / 127 + 1e-30
    whole = np.rint(smoothed / scale).astype(np.int8)
    inner, outer = matrix.shape
    tiles = whole.reshape(inner // DEPTH, DEPTH, outer // TILE, TILE).transpose(2, 0, 3, 1)
    offset = mean @ matrix + (0 if bias is None else bias)
    return {
        "weights": np.ascontiguousarray(tiles),
        "before": np.array([(1 if gain is None else gain) / divisor, -mean / divisor], np.float32),
        "after": np.array([scale, offset, whole.sum(axis=0)], np.float32),
    }


def interleave(gate_up: Singles) -> Singles:
    """Put each half tile of gates beside its half tile of ups, so one tile can multiply them."""
    rows = len(gate_up)
    return gate_up.reshape(rows, 2, -1, TILE // 2).transpose(0, 2, 1, 3).reshape(rows, -1)
