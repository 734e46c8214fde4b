"""Pictures, and boxes in them."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]  # (rows, columns, 3), in OpenCV's order: blue, green, red
Size = tuple[int, int]  # width and height, in pixels


class Box(NamedTuple):
    """In pixels, by its centre. The picture's top left corner is (0, 0)."""

    x: float
    y: float
    width: float
    height: float

    @staticmethod
    def from_corner(left: float, top: float, width: float, height: float) -> Box:
        return Box(left + width / 2, top + height / 2, width, height)

    @staticmethod
    def whole(size: Size) -> Box:
        return Box.from_corner(0, 0, *size)

    @property
    def edges(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        x, y, width, height = self
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def side(self) -> float:
        """Of the square with its area."""
        return math.sqrt(self.area)

    def scaled(self, across: float, down: float | None = None) -> Box:
        return Box(self.x, self.y, self.width * across, self.height * (down or across))

    def within(self, other: Box) -> Box:
        """The part that is inside `other`, which may have no area."""
        ours, theirs = self.edges, other.edges
        left, top = max(ours[0], theirs[0]), max(ours[1], theirs[1])
        right, bottom = min(ours[2], theirs[2]), min(ours[3], theirs[3])
        return Box.from_corner(left, top, max(right - left, 0.0), max(bottom - top, 0.0))

    def share_in(self, other: Box) -> float:
        return self.within(other).area / self.area

    def overlap(self, other: Box) -> float:
        """Intersection over union."""
        shared = self.within(other).area
        return shared / (self.area + other.area - shared)


def size_of(picture: Picture) -> Size:
    return picture.shape[1], picture.shape[0]


def cut_out(picture: Picture, box: Box, size: Size) -> Picture:
    """The box's content at that size. Beyond the picture, its edge goes on."""
    shrink = math.ceil(min(box.width / size[0], box.height / size[1], 4.0) / 1.5)
    fine = size[0] * shrink, size[1] * shrink  # averaged afterwards, so that nothing aliases
    across, down = box.width / fine[0], box.height / fine[1]
    left, top, _, _ = box.edges
    matrix = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(picture, matrix, fine, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(part, size, interpolation=cv2.INTER_AREA), np.uint8)
