"""Which pixels are the thing's: those with its colours, that differ from the ground as it does."""

import cv2
import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.tensors import Singles
from narcp_ros.perception.boxes import Box, Picture
from narcp_ros.perception.picture_motion import VideoShot, into_patch, warped

COLOUR_BINS = 16**3
SIDE_PX, ZOOM = 108, 3.2  # of what it learns from; the second in the thing's sides
FORGETTING_S = 0.25  # of the ground round the thing
GROUND_SHARE = 0.5  # of a box
PLAIN_CHANGE = 3  # the first of the bins that is more than noise
_CHANGE_BINS = np.digitize(np.arange(256), [1, 3, 6, 12, 24]).astype(np.uint8)


class Foreground:
    """It remembers the ground that the thing covers, and so can tell a pole from a passer-by."""

    def __init__(self, shot: VideoShot, box: Box) -> None:
        self._last = shot
        self._ground: Picture | None = None
        self._into = np.eye(3)  # from the last picture to `_ground`
        self._colours, self._changes = np.zeros((2, COLOUR_BINS)), np.ones((2, 6)) / 6
        self.learn(shot, box, 1.0)

    @property
    def moving(self) -> float:
        """From 0 for a thing that is part of the ground, to 1 for one that plainly is not."""
        inside, around = self._changes[:, PLAIN_CHANGE:].sum(axis=1)
        return float(min(max(inside - 1.5 * around - 0.03, 0) / 0.15, 1))

    def shares(self, patch: Picture, ground: Picture) -> Singles:
        """From 0 to 1, for each pixel."""
        odds = _odds(self._colours, 2e-4)[colour_bins(patch)]
        odds *= _odds(self._changes, 0.03)[_change_bins(patch, ground)]
        return odds / (odds + 2)

    def learn(self, shot: VideoShot, box: Box, rate: float) -> None:
        """Call it with every shot, even at a rate of 0."""
        side = max(ZOOM * box.side, 1.5 * max(box[2:]))
        window = Box(box.x, box.y, side, side)
        patch, ground = self.patches(shot, window, SIDE_PX)
        out, seconds = outwardness(box, window, SIDE_PX), shot.stamp_s - self._last.stamp_s
        changed = _change_bins(patch, ground)
        if rate:
            self._colours += rate * (_counts(colour_bins(patch), out, COLOUR_BINS) - self._colours)
            changes = _counts(changed, out, 6)
            self._changes += min(4 * rate, 1.0) * (changes - self._changes)
        bare = (out > 2) | (changed < PLAIN_CHANGE)
        new = bare * np.float32(min(seconds / FORGETTING_S, 1.0))
        self._ground = np.asarray(cv2.blendLinear(patch, ground, new, 1 - new), np.uint8)
        self._last, self._into = shot, into_patch(window, SIDE_PX)

    def patches(self, shot: VideoShot, window: Box, side_px: int) -> tuple[Picture, Picture]:
        """What the window shows, and what it would if nothing moved."""
        into = into_patch(window, side_px)
        ground = warped(self._last.picture, into @ shot.shift, side_px)
        matrix = into @ shot.shift @ np.linalg.inv(self._into)
        size, border = (side_px, side_px), cv2.BORDER_TRANSPARENT
        if self._ground is not None:
            cv2.warpAffine(self._ground, matrix[:2], size, ground, cv2.INTER_CUBIC, border)
        return warped(shot.picture, into, side_px), ground


def outwardness(box: Box, window: Box, side_px: int) -> Singles:
    """For each pixel of a window round the box: 0 in the middle, and 1 at the box's sides."""
    steps = np.linspace(-1, 1, 2 * side_px + 1, dtype=np.float32)[1::2]
    down, across = steps * (window.height / box.height), steps * (window.width / box.width)
    return np.asarray(np.add.outer(down**4, across**4), np.float32)


def colour_bins(patch: Picture) -> NDArray[np.uint16]:
    blue, green, red = (patch >> 4).astype(np.uint16).transpose(2, 0, 1)
    return np.asarray(blue << 8 | green << 4 | red, np.uint16)


def _change_bins(patch: Picture, ground: Picture) -> Picture:
    """The ground may be a pixel off."""
    near = np.ones((3, 3), np.uint8)
    lighter = cv2.subtract(patch, cv2.dilate(ground, near))
    blue, green, red = cv2.split(cv2.max(lighter, cv2.subtract(cv2.erode(ground, near), patch)))
    return np.asarray(
        cv2.LUT(cv2.blur(cv2.max(cv2.max(blue, green), red), (3, 3)), _CHANGE_BINS), np.uint8
    )


def _counts(bins: np.ndarray, out: Singles, length: int) -> np.ndarray:
    """The share of each bin in the thing, and round it."""
    parts = bins[out < 0.5], bins[out > 1.5]
    return np.array([np.bincount(part, minlength=length) / max(len(part), 1) for part in parts])


def _odds(counts: np.ndarray, floor: float) -> Singles:
    """That a pixel is the thing's. Much of a box is ground, which is taken out of its counts."""
    odds = ((counts[0] + floor) / (counts[1] + floor) - GROUND_SHARE) / (1 - GROUND_SHARE)
    return np.asarray(np.maximum(odds, 0.1), np.float32)
