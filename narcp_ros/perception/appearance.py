"""How a thing looks: its colours, to know it again and to name them."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.orders.description import COLOURS
from narcp_ros.perception.boxes import Box, Picture, cut_out

CLEAR_SHARE, POSSIBLE_SHARE = 0.45, 0.2  # of a part's pixels, that one colour has
_HUE_ENDS_DEG = (14, 42, 70, 170, 258, 305, 342)  # of the first seven COLOURS; red then comes again
_WIDTH, _HEIGHT, _MARGIN = 16, 32, 6  # of the box and what is round it, as they are sampled
_LIGHTS, _TINTS = 8, 13
_BINS = _LIGHTS * _TINTS**2


def _blur(count: int) -> Floats:
    weights: Floats = np.exp(-0.5 * (np.subtract.outer(*[np.arange(count)] * 2) / 0.6) ** 2)
    return np.asarray(weights / weights.sum(axis=0))


def _part(top: float, bottom: float) -> Floats:
    """Weights for those rows of the box, mostly its middle."""
    rows = (np.arange(-_MARGIN, _HEIGHT + _MARGIN) + 0.5) / _HEIGHT
    columns = (np.arange(-_MARGIN, _WIDTH + _MARGIN) + 0.5) / _WIDTH
    return np.outer((top <= rows) & (rows < bottom), np.maximum(1 - (2 * columns - 1) ** 2, 0))


_LIGHT_BLUR, _TINT_BLUR = _blur(_LIGHTS), _blur(_TINTS)
_PARTS = (_part(0.15, 0.5), _part(0.55, 0.9))  # a person's shirt and trousers
_AROUND = (_part(0, 1) == 0).astype(float)


@dataclass(frozen=True)
class Appearance:
    """Each array has a row for the upper part and one for the lower, which sums to 1."""

    histograms: Floats
    colour_shares: Floats
    is_whole: bool = True  # else the lower part was hidden, and its rows mean nothing

    @staticmethod
    def of(picture: Picture, box: Box, is_whole: bool = True) -> Appearance:
        """Colours that are also round the box count for little: they are likely the ground's."""
        size = _WIDTH + 2 * _MARGIN, _HEIGHT + 2 * _MARGIN
        patch = cut_out(picture, box.scaled(size[0] / _WIDTH, size[1] / _HEIGHT), size)
        lab = cv2.cvtColor(patch, cv2.COLOR_BGR2Lab).astype(float)
        # A tint is taken relative to the light, so that shade changes it little.
        tints = np.tanh((lab[..., 1:] - 128) / (12 + 0.15 * lab[..., :1]))
        a, b = np.rint((tints + 1) / 2 * (_TINTS - 1)).astype(int).transpose(2, 0, 1)
        bins = (((lab[..., 0] * _LIGHTS // 256).astype(int) * _TINTS + a) * _TINTS + b).ravel()

        def histogram(weights: Floats) -> Floats:
            counts = np.bincount(bins, weights.ravel(), _BINS).reshape(_LIGHTS, _TINTS, _TINTS)
            blurred = _LIGHT_BLUR @ (_TINT_BLUR @ counts @ _TINT_BLUR.T).reshape(_LIGHTS, -1)
            return np.asarray(blurred.ravel() / blurred.sum())

        around, names = histogram(_AROUND), _colour_numbers(patch).ravel()
        histograms, shares = [], []
        for part in _PARTS:
            inside = histogram(part)
            weights = part.ravel() * (inside / (inside + around + 1e-12))[bins] ** 2
            histograms.append(histogram(weights))
            shares.append(np.bincount(names, weights, len(COLOURS)) / weights.sum())
        return Appearance(np.array(histograms), np.array(shares), is_whole)

    def likeness(self, other: Appearance) -> float:
        """From 0 to 1. Both parts must match: the same trousers make nobody the same person."""
        upper, lower = np.sqrt(self.histograms * other.histograms).sum(axis=1)
        return float(upper**0.6 * lower**0.4 if self.is_whole and other.is_whole else upper**1.5)

    def towards(self, other: Appearance, rate: float) -> Appearance:
        rates = np.array([[rate], [other.is_whole * (rate if self.is_whole else 1.0)]])
        return Appearance(
            self.histograms + rates * (other.histograms - self.histograms),
            self.colour_shares + rates * (other.colour_shares - self.colour_shares),
            self.is_whole or other.is_whole,
        )

    def colours(self, dressed: bool) -> dict[str, str]:
        """A track's attributes. A colour is named only if it is clear, and `perhaps` has the rest.

        What is not `dressed` has one colour, which its windows and tyres do not hide.
        """
        upper, lower = self.colour_shares
        if not dressed:
            paint = (upper + lower) * np.where(np.array(COLOURS) == "black", 0.5, 1.0)
            return _named("colour", paint / paint.sum())
        return _named("colour", upper) | (_named("lower_colour", lower) if self.is_whole else {})


def _named(key: str, shares: Floats) -> dict[str, str]:
    possible = [COLOURS[i] for i in np.argsort(-shares) if shares[i] >= POSSIBLE_SHARE]
    clear = possible.pop(0) if shares.max() >= CLEAR_SHARE else ""
    named = {key: clear, f"{key}_perhaps": " ".join(possible)}
    return {name: words for name, words in named.items() if words}


def _colour_numbers(patch: Picture) -> np.ndarray:
    """Each pixel's place in COLOURS."""
    hsv = cv2.cvtColor(patch.astype(np.float32) / 255, cv2.COLOR_BGR2HSV)
    hue, saturation, value = hsv.transpose(2, 0, 1)
    by_hue = np.digitize(hue, _HUE_ENDS_DEG) % len(_HUE_ENDS_DEG)
    plain = (saturation < 0.22) | (saturation * value < 0.12)
    rules = {
        "black": plain & (value < 0.28),
        "white": plain & (value > 0.66),
        "grey": plain,
        "brown": (by_hue == COLOURS.index("orange")) & (value < 0.5),
        "pink": (by_hue == COLOURS.index("red")) & (saturation < 0.45) & (value > 0.6),
    }
    return np.select(list(rules.values()), [COLOURS.index(name) for name in rules], by_hue)
