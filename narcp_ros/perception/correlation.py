"""The quick half of seeing: a correlation filter, which finds a thing again in milliseconds.

The filter is confined to the thing's box, and learns to answer nothing to what lies round it.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.tensors import Singles
from narcp_ros.perception.boxes import Box, Picture, cut_out

CELLS, CELL_PX, ANGLES = 40, 3, 9
SIZE_STEP = 1.04
_SIDE_PX = CELLS * CELL_PX
_OFFSETS = np.fft.fftfreq(CELLS, 1 / CELLS)  # of each cell of an answer
_TAPER = np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2).astype(np.float32)
_CELL_OF = np.add.outer(np.arange(_SIDE_PX) // CELL_PX * CELLS, np.arange(_SIDE_PX) // CELL_PX)
_WANTED = np.fft.rfft2(np.exp(-np.add.outer(_OFFSETS**2, _OFFSETS**2) / 2)).astype(np.complex64)
_RIDGE = 0.05  # as a share of the features' mean power

Spectrum = NDArray[np.complexfloating[Any, Any]]


class Match(NamedTuple):
    box: Box
    strength: float  # about 1 where nothing has changed since it was learned


class CorrelationFilter:
    def __init__(self, picture: Picture, box: Box) -> None:
        # Fixed, so that the scale does not jump when a walker's box widens.
        self._aspect = box.width / box.height
        self._zoom = max(3.6, 1.7 * max(box.width, box.height) / box.side)
        self._seen, self._mask = self._sample(picture, box)
        self._solve()

    def learn(self, picture: Picture, box: Box, rate: float) -> None:
        seen, mask = self._sample(picture, box)
        self._seen += rate * (seen - self._seen)
        self._mask += rate * (mask - self._mask)
        self._solve()

    def find(self, picture: Picture, near: Box, spread_px: float, resizing: bool = False) -> Match:
        """The best place within about `spread_px` of `near`."""
        best = self._find(picture, near, spread_px)
        if not resizing:
            return best
        place, spread_px = best.box, 0.05 * near.side
        sizes = (1.0, SIZE_STEP, 1 / SIZE_STEP)
        same, *others = (self._find(picture, place.scaled(size), spread_px) for size in sizes)
        other = max(others, key=lambda match: match.strength)
        if other.strength <= 1.005 * same.strength:
            return same
        return Match(other.box.scaled(math.sqrt(place.side / other.box.side)), other.strength)

    def _sample(self, picture: Picture, box: Box) -> tuple[Spectrum, Singles]:
        """The features, and how much each cell is the thing's and not the ground's."""
        window = self._window(box)
        patch = cut_out(picture, window, (_SIDE_PX, _SIDE_PX))
        steps = (np.arange(_SIDE_PX) + 0.5 - _SIDE_PX / 2) / _SIDE_PX * window.side
        out = np.add.outer((2 * steps / box.height) ** 4, (2 * steps / box.width) ** 4)
        blue, green, red = (patch // 16).astype(np.int64).transpose(2, 0, 1)
        bins = (blue * 16 + green) * 16 + red
        ours, others = (
            np.bincount(bins[part], minlength=16**3) / max(part.sum(), 1)
            for part in (out < 0.5, out > 1.5)
        )
        share = (ours / (ours + others + 1e-9)).astype(np.float32)[bins] * (out < 1.2)
        cells = cv2.resize(share, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        return _features(patch), np.minimum(1.2 * cells / (cells.max() + 1e-6), 1)

    def _window(self, box: Box) -> Box:
        upright = box.height * math.sqrt(self._aspect)
        side = self._zoom * (upright if self._aspect < 0.7 else box.side)
        return Box(box.x, box.y, side, side)

    def _solve(self) -> None:
        """Ridge regression under the mask, by three rounds of ADMM."""
        seen = self._seen
        power = (seen.real**2 + seen.imag**2).sum(axis=0)
        penalty = _RIDGE * float(power.mean()) + 1e-6
        confined, debt = np.zeros_like(seen), np.zeros_like(seen)
        for _ in range(3):
            free = confined - debt
            free += seen * ((_WANTED - (seen.conj() * free).sum(axis=0)) / (power + penalty))
            confined = np.fft.rfft2(np.fft.irfft2(free + debt) * self._mask).astype(np.complex64)
            debt = (debt + free - confined) / 4
            penalty *= 4
        self._filter = confined.conj()
        self._filter /= max(float(self._answer(seen)[0, 0]), 1e-6)

    def _answer(self, features: Spectrum) -> Singles:
        return np.asarray(np.fft.irfft2((self._filter * features).sum(axis=0)), np.float32)

    def _find(self, picture: Picture, near: Box, spread_px: float) -> Match:
        window = self._window(near)
        cell_px = window.side / CELLS
        answer = self._answer(_features(cut_out(picture, window, (_SIDE_PX, _SIDE_PX))))
        prior = np.exp(-0.5 * (_OFFSETS * cell_px / spread_px) ** 2)
        row, column = divmod(int((answer * np.outer(prior, prior)).argmax()), CELLS)
        x = near.x + cell_px * _summit(answer[row], column)
        y = near.y + cell_px * _summit(answer[:, column], row)
        return Match(Box(x, y, near.width, near.height), float(answer[row, column]))


def _summit(values: Singles, index: int) -> float:
    """Of the parabola through a peak and its neighbours."""
    before, at, after = values[index - 1], values[index], values[(index + 1) % CELLS]
    bend = min(before + after - 2 * at, -1e-6)
    return float(_OFFSETS[index] + np.clip((before - after) / (2 * bend), -0.5, 0.5))


def _features(patch: Picture) -> Spectrum:
    """For each cell, the strength of edges at each angle, and the colour."""
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = cv2.cartToPolar(across, down)
    place = angle * np.float32(ANGLES / np.pi)
    lower = place.astype(np.int64)
    upper_share = strength * (place - lower)
    edges = sum(
        np.bincount((bins % ANGLES * CELLS**2 + _CELL_OF).ravel(), share.ravel(), ANGLES * CELLS**2)
        for bins, share in ((lower, strength - upper_share), (lower + 1, upper_share))
    )
    planes = np.asarray(edges, np.float32).reshape(ANGLES, CELLS, CELLS)
    contrast = np.sqrt(cv2.blur((planes**2).sum(axis=0), (3, 3)) + (3.0 * CELL_PX**2) ** 2)
    small = cv2.resize(patch, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab).astype(np.float32).transpose(2, 0, 1)
    lab -= lab.mean(axis=(1, 2), keepdims=True)
    colours = 0.9 * np.tanh(lab / np.array([60, 15, 15], np.float32)[:, None, None])
    features = np.concatenate([np.minimum(planes / contrast, 0.6), colours])
    features -= features.mean(axis=(1, 2), keepdims=True)
    return np.fft.rfft2(features * _TAPER).astype(np.complex64)
