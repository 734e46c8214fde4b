"""The continuous head: one small network for each axis, on the model's final hidden state."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from narcp_ros.core.state import Floats


class ContinuousHead:
    def __init__(self, path: Path, values: Floats) -> None:
        weights = load_file(path)
        self._inner, self._inner_bias = weights["inner"], weights["inner_bias"]  # (axes, width, H)
        self._outer, self._outer_bias = weights["outer"], weights["outer_bias"]  # (axes, H, 1)
        self._low, self._high = values.min(axis=1), values.max(axis=1)

    def __call__(self, hidden: NDArray[np.float32]) -> Floats:
        """From hidden states (N, axes, width) to actions (N, axes) within the candidates' range."""
        features = np.tanh(hidden.transpose(1, 0, 2) @ self._inner + self._inner_bias)
        actions: Floats = (features @ self._outer + self._outer_bias)[:, :, 0].T.astype(float)
        kept: Floats = np.minimum(np.maximum(actions, self._low), self._high)
        return kept
