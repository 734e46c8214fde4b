"""The quick half of seeing: a correlation filter, which finds a thing again in milliseconds.

The filter is confined to the thing's box, and learns to answer nothing to what lies round it.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.tensors import Singles
from narcp_ros.perception.boxes import Box, Picture, cut_out
from narcp_ros.perception.foreground import COLOUR_BINS, colour_bins, outwardness

CELLS, CELL_PX, ANGLES = 40, 3, 9
_SIDE_PX = CELLS * CELL_PX
_OFFSETS = np.fft.fftfreq(CELLS, 1 / CELLS)  # of each cell of an answer
_TAPER = np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2).astype(np.float32)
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
        # Not in place, so that a shallow copy keeps what was known before.
        self._seen = self._seen + rate * (seen - self._seen)
        self._mask = self._mask + rate * (mask - self._mask)
        self._solve()

    def find(self, picture: Picture, near: Box, spread_px: float) -> Match:
        """The best place within about `spread_px` of `near`."""
        window = self._window(near)
        cell_px = window.side / CELLS
        answer = self._answer(_features(cut_out(picture, window, (_SIDE_PX, _SIDE_PX))))
        prior = np.exp(-0.5 * (_OFFSETS * cell_px / spread_px) ** 2)
        row, column = divmod(int((answer * np.outer(prior, prior)).argmax()), CELLS)
        x = near.x + cell_px * float(_OFFSETS[column] + summit(answer[row], column))
        y = near.y + cell_px * float(_OFFSETS[row] + summit(answer[:, column], row))
        return Match(Box(x, y, near.width, near.height), float(answer[row, column]))

    def _sample(self, picture: Picture, box: Box) -> tuple[Spectrum, Singles]:
        """The features, and how much each cell is the thing's and not the ground's."""
        window = self._window(box)
        patch = cut_out(picture, window, (_SIDE_PX, _SIDE_PX))
        out, bins = outwardness(box, window, _SIDE_PX), colour_bins(patch)
        ours, others = (
            np.bincount(bins[part], minlength=COLOUR_BINS) / max(part.sum(), 1)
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


class StretchingFilter(CorrelationFilter):
    """For a thing whose size and shape nothing else tells. It searches an area of any size."""

    def __init__(self, picture: Picture, box: Box) -> None:
        side = max(3.6 * box.side, 1.7 * max(box.width, box.height))
        self._zooms = side / box.width, side / box.height
        super().__init__(picture, box)

    def area(self, near: Box, cells: int) -> Box:
        return self._window(near).scaled(cells / CELLS)

    def answers(self, patch: Picture) -> Singles:
        """For each cell of a cut-out `area`. Cell `cells // 2` stands for its middle."""
        planes = _planes(patch)
        cells = planes.shape[-1]
        margin = (cells - CELLS) // 2
        weights = np.pad(np.fft.irfft2(self._filter.conj()), [(0, 0), *[(margin, margin)] * 2])
        spectrum = (np.fft.rfft2(weights).conj() * np.fft.rfft2(planes)).sum(axis=0)
        return np.fft.fftshift(np.fft.irfft2(spectrum)).astype(np.float32)

    def _window(self, box: Box) -> Box:
        return box.scaled(*self._zooms)


def summit(values: Singles, index: int, most: float = 0.5) -> float:
    """How far from `index` the parabola through a peak and its neighbours has its top."""
    before, at, after = values[index - 1], values[index], values[(index + 1) % len(values)]
    bend = min(before + after - 2 * at, -1e-6)
    return float(min(max((before - after) / (2 * bend), -most), most))


def _features(patch: Picture) -> Spectrum:
    return np.fft.rfft2(_planes(patch) * _TAPER).astype(np.complex64)


def _planes(patch: Picture) -> Singles:
    """For each cell, the strength of edges at each angle, and the colour."""
    edges = edges_in(patch)
    small = cv2.resize(patch, edges.shape[:0:-1], interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab).astype(np.float32).transpose(2, 0, 1)
    lab -= lab.mean(axis=(1, 2), keepdims=True)
    colours = 0.9 * np.tanh(lab / np.array([60, 15, 15], np.float32)[:, None, None])
    planes: Singles = np.concatenate([edges, colours])
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    return planes


def edges_in(patch: Picture) -> Singles:
    """(angles, rows, columns) of cells, relative to the contrast round each."""
    rows, columns = (length // CELL_PX for length in patch.shape[:2])
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = cv2.cartToPolar(across, down)
    place = angle * np.float32(ANGLES / np.pi)
    lower = np.floor(place)
    upper_share = strength * (place - lower)
    count = rows * columns
    bins = (lower.astype(np.intp) * count + _cell_numbers(rows, columns)).ravel()
    below, above = (
        np.bincount(bins, share.ravel(), (2 * ANGLES + 1) * count).reshape(-1, rows, columns)
        for share in (strength - upper_share, upper_share)
    )
    below[1:] += above[:-1]
    below[0] += below[-1]
    planes = (below[:ANGLES] + below[ANGLES:-1]).astype(np.float32)
    contrast = np.sqrt(cv2.blur((planes**2).sum(axis=0), (3, 3)) + (3.0 * CELL_PX**2) ** 2)
    return np.asarray(np.minimum(planes / contrast, 0.6), np.float32)


@lru_cache
def _cell_numbers(rows: int, columns: int) -> NDArray[np.intp]:
    """Of each pixel."""
    return np.arange(rows * columns).reshape(rows, -1).repeat(CELL_PX, 0).repeat(CELL_PX, 1)
