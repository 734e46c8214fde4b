"""Holding on to anything from one frame of a video to the next, with no detector.

It goes by the pattern of the thing's edges, which outlasts shade, and by which pixels are the
thing's, which outlasts a turn.
"""

import copy
from typing import NamedTuple

import cv2
import numpy as np

from narcp_ros.inference.tensors import Singles
from narcp_ros.perception.boxes import Box, Picture, cut_out
from narcp_ros.perception.correlation import CELL_PX, StretchingFilter, edges_in, summit
from narcp_ros.perception.foreground import Foreground
from narcp_ros.perception.picture_motion import VideoShot

NEAR_CELLS, FAR_CELLS = 48, 96  # across a search; the thing has about 11
FOREGROUND_WEIGHT, GROUND_WEIGHT = 0.8, 0.6  # beside the pattern's 1
CENTRING, CLEAR_PATTERN = 0.45, 0.7
OUTLINE_CELLS, OUTLINE_ZOOM, STRETCH = 16, 1.5, 1.07
SIZE_GAIN, SHAPE_GAIN, SMALLEST_PX = 0.6, 0.7, 4
_OUTLINE_TAPER = np.outer(*[np.hanning(OUTLINE_CELLS + 2)[1:-1] ** 0.5] * 2).astype(np.float32)


class Fit(NamedTuple):
    box: Box
    quality: float  # about 1 where it looks as it lately has
    clutter: float  # the quality of the next best place
    grounded: float  # about 1 if the remembered ground there looks like it too


class Grip:
    def __init__(self, shot: VideoShot, box: Box) -> None:
        self._filter, self._foreground = StretchingFilter(shot.picture, box), Foreground(shot, box)
        self._outlines, self._count = _outlines(shot.picture, box), 0
        self._usual, self._clutter, self._grounded = 1.0, 0.5, 1.0
        # No other picture will fit as well as the one that it has learned from.
        self._usual = 0.7 * self.find(shot, box, 0.1 * box.side).quality
        self.remember()

    @property
    def unmistakable(self) -> float:
        """The quality that nothing else round it reaches."""
        return min(max((1 + self._clutter) / 2, 0.6), 0.9)

    def find(self, shot: VideoShot, near: Box, spread_px: float, cells: int = NEAR_CELLS) -> Fit:
        """The best place within about `spread_px` of `near`."""
        area, moving = self._filter.area(near, cells), self._foreground.moving
        patch, ground = self._foreground.patches(shot, area, cells * CELL_PX)
        pattern, pixels = self._filter.answers(patch), self._pixels(patch, ground, near, area)
        before = np.maximum(self._filter.answers(ground) if moving else pattern, 0)
        # What was there before it came is not it. That says less if it has been there all along.
        stale = GROUND_WEIGHT * moving * before
        fresh = pattern - _share(1.5 - self._grounded) * stale
        xs, ys = (np.outer(area[2:], np.arange(cells) - cells // 2) / cells).astype(np.float32)
        scores = np.asarray(fresh + FOREGROUND_WEIGHT * pixels, np.float32) / max(self._usual, 0.05)
        whole = np.outer(
            2 * abs(ys) < area.height - near.height, 2 * abs(xs) < area.width - near.width
        )
        prior = np.exp(-0.5 * np.add.outer(ys**2, xs**2) / spread_px**2) * whole
        peak = row, column = divmod(int((scores * prior).argmax()), cells)
        x = xs[column] + area.width / cells * summit(scores[row], column)
        y = ys[row] + area.height / cells * summit(scores[:, column], row)
        own = np.outer(abs(ys - y) < 0.7 * near.height, abs(xs - x) < 0.7 * near.width)
        # Where the pattern is weak, the box may have slid off the middle of what moves.
        blob = np.maximum(pixels, 0) ** 2 * own
        weakness = _share(2 - 2 * (pattern - stale)[peak] / CLEAR_PATTERN)
        pull = CENTRING * moving * weakness / (blob.sum() + 0.1)
        x, y = x + pull * blob.sum(axis=0) @ (xs - x), y + pull * blob.sum(axis=1) @ (ys - y)
        return Fit(
            near._replace(x=near.x + float(x), y=near.y + float(y)),
            float(scores[peak]),
            float((scores * whole * ~own).max()),
            _share(before[peak] / max(pattern[peak], 0.05)),
        )

    def resized(self, picture: Picture, box: Box) -> Box:
        """A step towards the size and shape at which its outline fits best."""
        now, known = _outlines(picture, box), self._outlines
        # Both ways round: a mean is smooth, so what is magnified would always fit it better.
        fits = now @ known[1] + known[[2, 1, 0, 4, 3]] @ now[1]
        size = STRETCH ** (SIZE_GAIN * summit(fits[[0, 1, 2]], 1, most=1.0))
        shape = STRETCH ** (SHAPE_GAIN * summit(fits[[3, 1, 4]], 1))
        resized = box.scaled(size * shape, size / shape)
        return resized if min(resized[2:]) >= min(*box[2:], SMALLEST_PX) else box

    def learn(self, shot: VideoShot, box: Box, rate: float, fit: Fit | None) -> None:
        """Call it with every shot, even at a rate of 0."""
        rate = rate and max(rate, 0.5 / (self._count + 2))  # one picture is a poor likeness
        self._foreground.learn(shot, box, rate)
        if not rate:
            return
        self._count += 1
        self._filter.learn(shot.picture, box, rate)
        self._outlines = self._outlines + rate * (_outlines(shot.picture, box) - self._outlines)
        if fit:
            # It falls more slowly than it rises, or a slow hiding would come to seem usual.
            self._usual *= 1 + min(2 * rate, 0.3) * max(fit.quality - 1, (fit.quality - 1) / 2)
            self._clutter += 0.1 * (fit.clutter - self._clutter)
            self._grounded += min(4 * rate, 0.5) * (fit.grounded - self._grounded)

    def remember(self) -> None:
        self._trusted = copy.copy(self._filter), self._outlines, self._usual

    def go_back(self) -> None:
        """It has slipped, so what it has learned since `remember` was something else."""
        self._filter, self._outlines, self._usual = self._trusted
        self.remember()

    def _pixels(self, patch: Picture, ground: Picture, near: Box, area: Box) -> Singles:
        """For each cell, how much of a box there is the thing's, and how little round it."""
        cells = len(patch) // CELL_PX
        shares = self._foreground.shares(patch, ground)
        shares = np.asarray(cv2.resize(shares, (cells, cells), interpolation=cv2.INTER_AREA))
        across, down = near.width / area.width * cells, near.height / area.height * cells
        inner, outer = (
            cv2.GaussianBlur(shares, (0, 0), across * k, sigmaY=down * k) for k in (0.22, 0.5)
        )
        # The filter's answer stands for the corner between four cells.
        return np.asarray(cv2.blur(inner - outer / 2, (2, 2)), np.float32)


def _share(value: float) -> float:
    return float(min(max(value, 0), 1))


def _outlines(picture: Picture, box: Box) -> Singles:
    """A unit vector of the edges for the box made smaller, the same, larger, narrower and wider."""
    up, down = STRETCH, 1 / STRETCH
    boxes = [box.scaled(*each) for each in ((down, down), (1, 1), (up, up), (down, up), (up, down))]
    size = (OUTLINE_CELLS * CELL_PX, OUTLINE_CELLS * CELL_PX)
    strip = np.vstack([cut_out(picture, each.scaled(OUTLINE_ZOOM), size) for each in boxes])
    edges = edges_in(strip).reshape(-1, len(boxes), OUTLINE_CELLS, OUTLINE_CELLS).swapaxes(0, 1)
    edges = edges - edges.mean(axis=(1, 2, 3), keepdims=True)
    rows = (edges * _OUTLINE_TAPER).reshape(len(boxes), -1)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6), np.float32)
