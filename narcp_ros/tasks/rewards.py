"""The normalised action reward (NAR)."""

import numpy as np

from narcp_ros.core.state import Floats

EPSILON = 1e-5  # the paper's


def normalise(rewards: Floats, min_std: float = 0.0) -> Floats:
    """Score each candidate (last axis) against the others offered at the same step."""
    centred = rewards - rewards.mean(axis=-1, keepdims=True)
    z: Floats = centred / (np.maximum(rewards.std(axis=-1, keepdims=True), min_std) + EPSILON)
    return z
