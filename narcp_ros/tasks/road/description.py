"""A vehicle in four words. Each stands for a measured value, and none for a gain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Floats, Ints
from narcp_ros.core.vehicle import Vehicles

# For each label of the prompts, the value that each word stands for. Each is one token.
WORDS = {
    "delay": {
        **{"instant": 0.05, "prompt": 0.12, "timely": 0.2, "late": 0.3},
        **{"delayed": 0.4, "distant": 0.5, "remote": 0.6, "ancient": 0.8},
    },
    "jerk": {"soft": 4.0, "smooth": 6.0, "gentle": 10.0, "crisp": 18.0, "sharp": 40.0},
    "lag": {
        **{"quick": 0.22, "brisk": 0.3, "lively": 0.4, "calm": 0.55},
        **{"slow": 0.75, "lazy": 1.0, "sluggish": 1.4},
    },
    "thrust": {"faint": 1.3, "weak": 2.0, "modest": 2.8, "firm": 4.0, "strong": 5.5, "mighty": 7.5},
}
UNKNOWN = "unknown"  # in place of every word
DESCRIBED = "described"  # the column (N, 4) of the words' values, in the order of `WORDS`
# How far on the way from one word's value to the next the greater one is taken. It is safer to
# overrate a delay, and to underrate a limit.
_ROUNDING = (0.35, 0.6, 0.5, 0.7)
_VALUES = [np.array(list(words.values())) for words in WORDS.values()]
_TEXTS = [np.array(list(words), dtype=object) for words in WORDS.values()]

Columns = dict[str, NDArray[Any]]


def describe(vehicles: Vehicles) -> Columns:
    """The columns of an observation that describe these vehicles."""
    measured = (
        vehicles.delay_s,
        vehicles.max_jerk_mps3,
        vehicles.velocity_lag_s,
        vehicles.max_acceleration_mps2,
    )
    return _columns(
        [
            np.searchsorted(values[:-1] + share * np.diff(values), each)
            for each, values, share in zip(measured, _VALUES, _ROUNDING, strict=True)
        ]
    )


def draw_descriptions(rng: np.random.Generator, count: int) -> Columns:
    return _columns([rng.integers(len(values), size=count) for values in _VALUES])


def as_described(described: Floats, yaw_lag_s: float) -> Vehicles:
    delay_s, jerk_mps3, lag_s, thrust_mps2 = described.T
    yaw = np.full(len(described), yaw_lag_s)
    return Vehicles(lag_s, yaw, thrust_mps2, delay_s, lag_s, thrust_mps2, jerk_mps3)


def _columns(indices: list[Ints]) -> Columns:
    words = {label: texts[at] for label, texts, at in zip(WORDS, _TEXTS, indices, strict=True)}
    values = [each[at] for each, at in zip(_VALUES, indices, strict=True)]
    return {**words, DESCRIBED: np.column_stack(values)}
