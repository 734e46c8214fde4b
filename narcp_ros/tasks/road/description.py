"""A vehicle in words. Each stands for a measured value, and none for a gain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.core.vehicle import Vehicles

# For each label of the prompts, the value that each word stands for. Each is one token.
WORDS = {
    "delay": {
        **{"instant": 0.02, "immediate": 0.06, "prompt": 0.11, "timely": 0.17, "behind": 0.24},
        **{"late": 0.32, "delayed": 0.41, "distant": 0.5, "remote": 0.6, "ancient": 0.8},
    },
    "jerk": {
        **{"numb": 3.0, "soft": 4.3, "smooth": 6.0, "gentle": 8.5},
        **{"neat": 12.0, "crisp": 18.0, "sharp": 28.0, "abrupt": 50.0},
    },
    "lag": {
        **{"rapid": 0.2, "quick": 0.26, "brisk": 0.33, "lively": 0.42, "calm": 0.53},
        **{"slow": 0.67, "lazy": 0.85, "sluggish": 1.1, "inert": 1.5},
    },
    "thrust": {
        **{"faint": 1.3, "weak": 2.0, "modest": 2.6, "fair": 3.4},
        **{"firm": 4.4, "strong": 5.7, "mighty": 7.5},
    },
    "yaw_lag": {
        "keen": 0.08,
        "alert": 0.15,
        "easy": 0.24,
        "dull": 0.37,
        "stiff": 0.6,
        "stuck": 1.0,
    },
    "climb_lag": {"light": 0.18, "even": 0.3, "thick": 0.5, "dense": 0.85, "heavy": 1.5},
    "climb_thrust": {"poor": 1.0, "plain": 1.7, "good": 2.8, "great": 4.5},
}
UNKNOWN = "unknown"  # in place of every word, until the vehicle is measured or named
# What the look-ahead takes such a vehicle for. Most settle under that, and the rest swing for the
# few seconds that it takes to measure them.
UNKNOWN_VALUES = (0.31, 15.0, 0.35, 2.5, 0.1, 0.35, 1.3)
DESCRIBED = "described"  # the column (N, 7) of the words' values, in the order of `WORDS`
# How far on the way from one word's value to the next the greater one is taken. It is safer to
# overrate a delay, and to underrate a limit.
_ROUNDING = (0.4, 0.6, 0.5, 0.6, 0.4, 0.4, 0.7)
# A vehicle that takes more lags than this to reach its full acceleration rings by itself, and a
# pilot can keep that going. So its jerk is underrated further.
RINGING_LAGS = 2.0
# Of the words' places, for training. A quick vehicle's commands are the boldest and need the most
# care, but hardly one description in a hundred would be of one by chance.
_OTHER_SPANS = ((0, 5.4), (0, 4.5), (0, 4))
_SPANS = ((0, 9.3), (0.6, 8), (0, 8.25), (0.6, 7), *_OTHER_SPANS)
QUICK_SHARE, _QUICK_SPANS = 0.2, ((0, 1.4), (6.6, 8), (0, 5.5), (2.5, 7), *_OTHER_SPANS)
_VALUES = [np.array(list(words.values())) for words in WORDS.values()]
_TEXTS = [np.array(list(words), dtype=object) for words in WORDS.values()]

Columns = dict[str, NDArray[Any]]


def describe(vehicles: Vehicles, known: Bools | bool = True) -> Columns:
    """The columns of an observation that describe these vehicles."""
    ramp_lags = vehicles.max_acceleration_mps2 / (vehicles.max_jerk_mps3 * vehicles.velocity_lag_s)
    measured = (
        vehicles.delay_s,
        vehicles.max_jerk_mps3 / np.sqrt(np.maximum(ramp_lags / RINGING_LAGS, 1)),
        vehicles.velocity_lag_s,
        vehicles.max_acceleration_mps2,
        vehicles.yaw_lag_s,
        vehicles.vertical_lag_s,
        vehicles.max_vertical_acceleration_mps2,
    )
    indices = [
        np.searchsorted(values[:-1] + share * np.diff(values), each)
        for each, values, share in zip(measured, _VALUES, _ROUNDING, strict=True)
    ]
    return _columns(indices, known)


def undescribed(count: int) -> Columns:
    return _columns([np.zeros(count, dtype=int)] * len(WORDS), False)


def draw_descriptions(rng: np.random.Generator, known: Bools) -> Columns:
    """The slowest words come up less often, since few vehicles need them."""
    spans = np.where(rng.random((len(known), 1, 1)) < QUICK_SHARE, _QUICK_SPANS, _SPANS)
    return _columns(list(rng.uniform(spans[..., 0], spans[..., 1]).astype(int).T), known)


def as_described(described: Floats) -> Vehicles:
    delay_s, jerk_mps3, lag_s, thrust_mps2, yaw_lag_s, *vertical = described.T
    return Vehicles(lag_s, yaw_lag_s, thrust_mps2, delay_s, vertical[0], vertical[1], jerk_mps3)


def _columns(indices: list[Ints], known: Bools | bool) -> Columns:
    words = {
        label: np.where(known, texts[at], UNKNOWN)
        for label, texts, at in zip(WORDS, _TEXTS, indices, strict=True)
    }
    values = [
        np.where(known, each[at], otherwise)
        for each, at, otherwise in zip(_VALUES, indices, UNKNOWN_VALUES, strict=True)
    ]
    return {**words, DESCRIBED: np.column_stack(values)}
