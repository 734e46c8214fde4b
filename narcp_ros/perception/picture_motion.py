"""Motion in pixels, for a video that comes with no pose and no calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.perception.boxes import Box, Picture, size_of
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.motion import Drift

FLOW_WIDTH_PX, NEAR_PX = 400, 128  # at which all of the ground is compared, and the near ground
# In the thing's own sides, so that they hold for any distance.
ACCELERATION, SPEED, SHAKE = 1.0, 3.0, 0.05
LEAST_SIDE_PX = 16  # what is smaller does not move more gently for that
HELD_NOISE, DETECTED_NOISE = 0.08, 0.14
SLIP = 0.12  # of the correlation filter, from one detection to the next
GROWTH_GAIN, GROWING_S = 2.5, 1.0  # what has been coming nearer goes on doing so, for a while
_SAME = np.eye(2)


@dataclass(frozen=True)
class VideoShot:
    picture: Picture
    stamp_s: float
    shift: Floats  # (3, 3): takes the background from the shot before to this one

    @property
    def whole(self) -> Box:
        return Box.whole(size_of(self.picture))


class BackgroundFlow:
    """Tells how the camera has moved, from the corners in each picture and the next."""

    def __init__(self, picture: Picture) -> None:
        self._scale = min(FLOW_WIDTH_PX / max(size_of(picture)), 1.0)
        self._last, self._small = picture, self._shrunk(picture)
        self._shift: Floats = np.eye(3)

    def shot(self, picture: Picture, stamp_s: float, box: Box) -> VideoShot:
        """Its shift is that of the ground round `box`, which is in the picture before."""
        before, self._small = self._small, self._shrunk(picture)
        shift = _shift(before, self._small, Box(*(n * self._scale for n in box)), 2.0, 0.2)
        if shift is None:  # as over water; the camera will hardly have stopped
            shift = np.eye(3) + 0.8 * (self._shift - np.eye(3))
        else:
            shift[:2, 2] /= self._scale
        last, self._last = self._last, picture
        # Seen aslant, near ground moves more than far ground.
        side = max(6 * box.side, 2 * max(box[2:]), NEAR_PX)
        window = Box(box.x, box.y, side, side)
        into = into_patch(window, NEAR_PX)
        patches = (
            cv2.cvtColor(warped(each, matrix, NEAR_PX), cv2.COLOR_BGR2GRAY)
            for each, matrix in ((last, into), (picture, into @ np.linalg.inv(shift)))
        )
        own = Box(NEAR_PX / 2, NEAR_PX / 2, *(n * NEAR_PX / side for n in box[2:]))
        if (rest := _shift(next(patches), next(patches), own, 0.6, 0.5)) is not None:
            shift = shift @ np.linalg.inv(into) @ rest @ into
        self._shift = shift
        return VideoShot(picture, stamp_s, shift)

    def _shrunk(self, picture: Picture) -> np.ndarray:
        size = [max(round(side * self._scale), 1) for side in size_of(picture)]
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def into_patch(window: Box, side_px: int) -> Floats:
    """(3, 3): takes a picture's pixels to those of a square patch that shows `window`."""
    across, down = side_px / window.width, side_px / window.height
    left, top, _, _ = window.edges
    return np.array(
        [[across, 0, (0.5 - left) * across - 0.5], [0, down, (0.5 - top) * down - 0.5], [0, 0, 1]]
    )


def warped(picture: Picture, matrix: Floats, side_px: int) -> Picture:
    fine = min(math.ceil(0.7 / math.hypot(*matrix[0, :2])), 3)  # or it would alias
    matrix = fine * matrix[:2] + [0, 0, (fine - 1) / 2]
    size = (fine * side_px,) * 2
    patch = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(patch, (side_px,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def _shift(
    before: np.ndarray, after: np.ndarray, without: Box, within_px: float, least_share: float
) -> Floats | None:
    """(3, 3), if that share of the corners agrees on it."""
    mask = np.ones_like(before)
    left, top, right, bottom = (max(round(edge), 0) for edge in without.scaled(1.5).edges)
    mask[top:bottom, left:right] = 0
    apart_px = math.sqrt(before.size) / 16
    corners = cv2.goodFeaturesToTrack(before, round(len(before) ** 0.8), 0.005, apart_px, mask=mask)
    if corners is None or len(corners) < 12:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(13, 13), maxLevel=4
    )
    if (kept := found.ravel() == 1).sum() < 12:
        return None
    shift, agree = cv2.estimateAffinePartial2D(
        corners[kept], moved[kept], ransacReprojThreshold=within_px
    )
    if shift is None or agree.sum() < max(10, least_share * kept.sum()):
        return None
    return np.vstack([shift, [0, 0, 1]]) if 0.7 < math.hypot(*shift[0, :2]) < 1.4 else None


@dataclass(frozen=True)
class PictureMotion:
    drift: Drift
    width: float
    height: float
    stamp_s: float
    growth: float = 0.0  # of its sides, as a share in a second

    @staticmethod
    def start(detection: Detection, shot: VideoShot) -> PictureMotion:
        box = detection.box
        drift = Drift.at(
            np.array(box[:2]), _noise(box, DETECTED_NOISE), SPEED * max(box.side, LEAST_SIDE_PX)
        )
        return PictureMotion(drift, box.width, box.height, shot.stamp_s)

    @property
    def box(self) -> Box:
        x, y = self.drift.mean[:2].tolist()
        return Box(x, y, self.width, self.height)

    @property
    def spread_px(self) -> float:
        return math.sqrt(np.trace(self.drift.covariance[:2, :2]) / 2)

    def ahead(self, shot: VideoShot) -> PictureMotion:
        seconds, side = shot.stamp_s - self.stamp_s, max(self.box.side, LEAST_SIDE_PX)
        mean, covariance = self.drift.after(seconds, ACCELERATION * side)
        turn = shot.shift[:2, :2]
        position = turn @ mean[:2] + shot.shift[:2, 2]
        # What is nearer than the background moves by more.
        shake = SHAKE * side + 0.1 * math.dist(position, mean[:2])
        covariance = covariance + np.diag([shake**2, shake**2, 0, 0])
        drift = Drift(np.array([*position, *turn @ mean[2:]]), covariance)
        grown = math.exp(self.growth * min(seconds, GROWING_S / 5))
        growth = self.growth * math.exp(-seconds / GROWING_S)
        return PictureMotion(drift, self.width * grown, self.height * grown, shot.stamp_s, growth)

    def perhaps_filmed(self, shot: VideoShot) -> PictureMotion:
        """At first it may keep its place on the ground, or its place in the picture."""
        place = self.drift.mean[:2]
        speed = (place - (shot.shift @ [*place, 1])[:2]) / (shot.stamp_s - self.stamp_s) / 2
        covariance = self.drift.covariance + np.pad(np.outer(speed, speed), (2, 0))
        return replace(self, drift=Drift(np.array([*place, *speed]), covariance))

    def held(self, box: Box, sure: float, whole: float = 1.0) -> PictureMotion:
        """`whole` is under 1 if it may be half hidden: it then seems to shrink, and to stop."""
        surprise = self._surprise(box)
        # A jump is more likely the camera's than the thing's, so it says little of the velocity.
        drift = self.drift.loosened(0.2 * sure * np.outer(surprise, surprise))
        drift = drift.corrected(surprise, _SAME, _noise(box, HELD_NOISE / sure))
        drift.mean[:2] += sure**2 * (box[:2] - drift.mean[:2])
        drift.mean[2:] += (1 - whole) * (self.drift.mean[2:] - drift.mean[2:])
        width, height = self.box[2:] * np.divide(box[2:], self.box[2:]) ** (sure * whole)
        growth = self.growth + GROWTH_GAIN * sure * whole * math.log(box.side / self.box.side)
        return PictureMotion(drift, float(width), float(height), self.stamp_s, growth)

    def detected(self, detection: Detection, shot: VideoShot) -> PictureMotion:
        ours, box = self.box, detection.box
        drift = self.drift.loosened(_noise(ours, SLIP))
        drift = drift.corrected(self._surprise(box), _SAME, _noise(ours, DETECTED_NOISE))
        width, height = ours[2:] * np.divide(box[2:], ours[2:]).clip(0.6, 1.6) ** 0.3
        return replace(self, drift=drift, width=float(width), height=float(height))

    def towards(self, box: Box, rate: float) -> PictureMotion:
        """A better place and size, which say nothing of its velocity."""
        drift = self.drift._replace(
            mean=self.drift.mean + np.pad(rate * self._surprise(box), (0, 2))
        )
        width, height = self.box[2:] * np.divide(box[2:], self.box[2:]).clip(0.6, 1.6) ** rate
        return replace(self, drift=drift, width=float(width), height=float(height))

    def misfit(self, box: Box) -> float:
        sizes = (math.log(box.height / self.height) / 0.22) ** 2
        sizes += (math.log(box.width / self.width) / 0.4) ** 2
        blur = 1 + self.spread_px / self.box.side  # unseen, its size may have changed too
        noise = _noise(self.box, DETECTED_NOISE + SLIP)
        return self.drift.misfit(self._surprise(box), _SAME, noise) + sizes / min(blur, 4)

    def _surprise(self, box: Box) -> Floats:
        return np.asarray(box[:2] - self.drift.mean[:2])


def _noise(box: Box, sides: float) -> Floats:
    return _SAME * (sides * box.side) ** 2
