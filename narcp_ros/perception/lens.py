"""A calibrated camera, and where it was."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.rotation import OPTICAL, Quaternion, matrix_of
from narcp_ros.core.sight import CameraView
from narcp_ros.core.state import Floats, Vector
from narcp_ros.perception.boxes import Box, Picture, Size
from narcp_ros.support.errors import NarcpError

MODELS = {
    "": (0, 4, 5),
    "plumb_bob": (0, 4, 5, 8),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
}
SMALLEST_PERSON_PX, PERSON_M = 20, 1.72
MAX_TANGENT = 6.0  # a fisheye's rim is beyond what a flat picture can hold
_OPTICAL = matrix_of(OPTICAL)


class Lens:
    """Takes pixels to *ideal* points, which are the tangents to the right and down, and back."""

    def __init__(
        self, size: Size, matrix: Sequence[float], distortion: Sequence[float] = (), model: str = ""
    ) -> None:
        """The arguments are as in sensor_msgs/CameraInfo."""
        self.size, self._fisheye = size, model == "equidistant"
        self._matrix, self._distortion = np.reshape(matrix, (3, 3)), np.array(distortion, float)
        (across, _, x), (_, down, y), _ = self._matrix.tolist()
        focused = all(0.1 * min(size) < length < 1e5 for length in (across, down))
        if not (focused and 0 < x < size[0] and 0 < y < size[1]):
            raise NarcpError("It holds no calibration; calibrate the camera, and publish that.")
        bent = self._distortion.any() or self._fisheye
        if bent and not (
            len(distortion) in MODELS.get(model, ()) and abs(self._distortion).max() < 1e6
        ):
            raise NarcpError(
                f"Its distortion is {model!r:.40} with {len(distortion)} numbers; give a sound "
                "plumb_bob, rational_polynomial or equidistant."
            )
        self._distortion = self._distortion if bent else np.zeros(5)
        self.focal_px = down
        self._bounds = np.reshape(self.ideal(Box.whole(size)).edges, (2, 2))

    def ideal(self, box: Box) -> Box:
        pixels = (_rim(box) - 0.5)[:, None]
        undistort = cv2.fisheye.undistortPoints if self._fisheye else cv2.undistortPoints
        points = undistort(pixels, self._matrix, self._distortion)[:, 0]
        return _within_rim(np.clip(points, -MAX_TANGENT, MAX_TANGENT))

    def real(self, box: Box) -> Box:
        """A polynomial folds back outside the picture, so there it goes straight on."""
        points = _rim(box)
        inside = points.clip(*self._bounds * 1.1)
        if self._fisheye:
            pixels = cv2.fisheye.distortPoints(inside[:, None], self._matrix, self._distortion)
        else:
            rays, still = np.column_stack([inside, np.ones(4)]), np.zeros(3)
            pixels = cv2.projectPoints(rays, still, still, self._matrix, self._distortion)[0]
        return _within_rim(pixels[:, 0] + 0.5 + (points - inside) * self.focal_px)

    def view(self, pitch_rad: float) -> CameraView:
        top_rad, bottom_rad = pitch_rad + np.arctan(self._bounds[:, 1])
        return CameraView(top_rad, bottom_rad, self.focal_px * PERSON_M / SMALLEST_PERSON_PX)


def _rim(box: Box) -> Floats:
    """The middles of its left, top, right and bottom edges."""
    left, top, right, bottom = box.edges
    return np.array([[left, box.y], [box.x, top], [right, box.y], [box.x, bottom]])


def _within_rim(points: Any) -> Box:
    (left, _), (_, top), (right, _), (_, bottom) = points.tolist()
    return Box.from_corner(left, top, max(right - left, 1e-6), max(bottom - top, 1e-6))


@dataclass(frozen=True)
class Viewpoint:
    lens: Lens
    position: Floats
    axes: Floats  # columns: the picture's right, its down, and ahead, in the world
    ground_z: float = 0.0

    @staticmethod
    def of(lens: Lens, position: Vector, attitude: Quaternion, ground_z: float = 0.0) -> Viewpoint:
        """The camera looks along the x of `attitude`."""
        return Viewpoint(lens, np.array(position, float), matrix_of(attitude) @ _OPTICAL, ground_z)

    def outline(self, points: Floats) -> Box | None:
        """The ideal box round them, unless they are behind the camera."""
        seen = (points - self.position) @ self.axes
        if seen[:, 2].mean() < 0.3:
            return None
        flat = seen[:, :2] / np.maximum(seen[:, 2:], 0.1)
        low, high = flat.min(axis=0), flat.max(axis=0)
        return Box.from_corner(*low.tolist(), *(high - low).tolist())


@dataclass(frozen=True)
class CameraShot:
    stamp_s: float
    viewpoint: Viewpoint
    picture: Picture | None = None
    depth: NDArray[Any] | None = None  # of the same view at any size: metres, or whole millimetres

    @property
    def whole(self) -> Box:
        return Box.whole(self.viewpoint.lens.size)
