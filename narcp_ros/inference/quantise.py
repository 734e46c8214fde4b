"""8-bit weights, laid out as int8.c reads them.

Prompts differ in a few digits only, so each input channel stays near a mean of its own, and a
few channels are far larger than the rest. Taking the mean out (its product becomes an fp32 bias)
and moving part of each channel's size into the weights leaves numbers that fit 8 bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Bools
from narcp_ros.inference.tensors import Singles

TILE = 32  # output channels that the kernel finishes at once
DEPTH = 4  # input channels in one dot-product instruction
DAMPING = 0.03  # the share of the inputs' variance that is taken to lie where none was seen
_FOUR = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32)
_HADAMARD = np.kron(_FOUR, _FOUR)
Parts = dict[str, NDArray[Any]]


def quantise(matrix: Singles, bias: Singles | None, gain: Singles | None, inputs: Singles) -> Parts:
    """Quantise `y = x @ matrix + bias`, given a few typical `inputs` (samples, K).

    Args:
        gain: The gain of the norm before the product, if any; `inputs` include it.

    Returns:
        `weights`, int8 (N / TILE, K / DEPTH, TILE, DEPTH); `before`, (2, K): the factor and offset
        for each input; `after`, (3, N): each output's scale, its bias, and its sum of weights.
    """
    divisor = _divisor(inputs.std(axis=0), matrix, 0.5)
    scaled, scale = _to_full_range(matrix * divisor[:, None])
    return _laid_out(np.rint(scaled), scale, divisor, inputs.mean(axis=0)[None], matrix, bias, gain)


def quantise_fitted(
    matrix: Singles,
    bias: Singles | None,
    gain: Singles | None,
    inputs: Singles,
    members: Bools,
    mixed: bool,
) -> Parts:
    """As `quantise`, with a third of the error, given hundreds of inputs.

    Args:
        members: (groups, samples). Each group of rows has a mean of its own, and each after the
            first adds its offsets to `before` and its biases to `after`.
        mixed: Spread each input over 16 channels, so that a row's few spikes do not set its scale.
    """
    shares = members.astype(np.float32)
    means = shares @ inputs / np.maximum(shares.sum(axis=1, keepdims=True), 1)
    rest = inputs - shares.T @ means
    if mixed:
        divisor = _divisor(rest.std(axis=0), matrix, 0.55)
    else:  # a row's largest input sets its scale, so judge a channel by its peaks
        sizes = np.sqrt(np.square(rest / _floored(rest.std(axis=0))).mean(axis=1, keepdims=True))
        peaks = np.square(np.square(rest / (sizes + 1e-9))).mean(axis=0) ** 0.25
        divisor = _divisor(peaks, matrix, 0.75)
    smoothed, seen = matrix * divisor[:, None], rest / divisor
    if mixed:
        smoothed, seen = _mix(smoothed) / len(_HADAMARD), _mix(seen.T).T
    scaled, scale = _to_full_range(smoothed)
    return _laid_out(_round_together(scaled, seen), scale, divisor, means, matrix, bias, gain)


def _floored(spread: Singles) -> Singles:
    """A channel that was quiet here may speak in flight."""
    floored: Singles = spread + 0.1 * np.median(spread) + 1e-12
    return floored


def _divisor(spread: Singles, matrix: Singles, share: float) -> Singles:
    """For each input channel: moves `share` of its size into the weights."""
    weight = np.sqrt((matrix * matrix).mean(axis=1)) + 1e-12
    divisor: Singles = _floored(spread) ** share / weight ** (1 - share)
    return divisor


def _mix(channels: Singles) -> Singles:
    """Along the first axis, as the kernel mixes a row."""
    return (_HADAMARD @ channels.reshape(len(_HADAMARD), -1)).reshape(channels.shape)


def _to_full_range(matrix: Singles) -> tuple[Singles, Singles]:
    scale = np.abs(matrix).max(axis=0) / 127 + 1e-30
    return matrix / scale, scale


def _round_together(scaled: Singles, inputs: Singles) -> Singles:
    """Round one input's weights at a time, each making up for the errors so far, as GPTQ does."""
    moments = (inputs.T @ inputs).astype(float)
    moments[np.diag_indices(len(moments))] += DAMPING * moments.diagonal().mean() + 1e-30
    lower = np.linalg.cholesky(moments)
    carried = np.ascontiguousarray((lower / lower.diagonal()).T, np.float32)
    whole, errors = np.zeros(scaled.shape, np.float32), np.zeros(scaled.shape, np.float32)
    for first in reversed(range(0, len(scaled), TILE)):
        end = first + TILE
        wanted = scaled[first:end] + carried[first:end, end:] @ errors[end:]
        for k in reversed(range(first, end)):
            nudged = wanted[k - first] + carried[k, k + 1 : end] @ errors[k + 1 : end]
            whole[k] = np.rint(nudged).clip(-127, 127)
            errors[k] = scaled[k] - whole[k]
    return whole


def _laid_out(
    whole: Singles,
    scale: Singles,
    divisor: Singles,
    means: Singles,
    matrix: Singles,
    bias: Singles | None,
    gain: Singles | None,
) -> Parts:
    inner, outer = matrix.shape
    tiles = whole.reshape(inner // DEPTH, DEPTH, outer // TILE, TILE).transpose(2, 0, 3, 1)
    factor, biases = (1 if gain is None else gain) / divisor, means @ matrix
    biases += 0 if bias is None else bias
    return {
        "weights": np.ascontiguousarray(tiles, np.int8),
        "before": np.array([factor, *(-means / divisor)], np.float32),
        "after": np.array([scale, biases[0], whole.sum(axis=0), *biases[1:]], np.float32),
    }


def interleave(gate_up: Singles) -> Singles:
    """Put each half tile of gates beside its half tile of ups, so one tile can multiply them."""
    rows = len(gate_up)
    return gate_up.reshape(rows, 2, -1, TILE // 2).transpose(0, 2, 1, 3).reshape(rows, -1)
