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

FLOW_WIDTH_PX = 400
# In the thing's own sides, so that they hold for any distance.
ACCELERATION, SPEED, SHAKE = 1.0, 3.0, 0.05
HELD_NOISE, DETECTED_NOISE = 0.08, 0.14
SLIP = 0.12  # of the correlation filter, from one detection to the next
_SAME = np.eye(2)


@dataclass(frozen=True)
class VideoShot:
    picture: Picture
    stamp_s: float
    shift: Floats  # (2, 3): takes the background from the shot before to this one

    @property
    def whole(self) -> Box:
        return Box.whole(size_of(self.picture))


class BackgroundFlow:
    """Tells how the camera has moved, from the corners in each picture and the next."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def shot(self, picture: Picture, stamp_s: float) -> VideoShot:
        scale = min(FLOW_WIDTH_PX / max(size_of(picture)), 1.0)
        size = [max(round(side * scale), 1) for side in size_of(picture)]
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        last, self._last = self._last, cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        shift = None if last is None else _shift(last, self._last)
        shift = np.eye(2, 3) if shift is None else shift / [1, 1, scale]
        return VideoShot(picture, stamp_s, shift)


def _shift(before: np.ndarray, after: np.ndarray) -> Floats | None:
    corners = cv2.goodFeaturesToTrack(before, 120, 0.005, 14)
    if corners is None or len(corners) < 12:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(15, 15)
    )
    if (kept := found.ravel() == 1).sum() < 12:
        return None
    shift, agree = cv2.estimateAffinePartial2D(
        corners[kept], moved[kept], ransacReprojThreshold=1.5
    )
    return (
        np.asarray(shift) if shift is not None and agree.sum() >= max(10, kept.sum() / 4) else None
    )


@dataclass(frozen=True)
class PictureMotion:
    drift: Drift
    width: float
    height: float
    stamp_s: float

    @staticmethod
    def start(detection: Detection, shot: VideoShot) -> PictureMotion:
        box = detection.box
        drift = Drift.at(np.array(box[:2]), _noise(box, DETECTED_NOISE), SPEED * box.side)
        return PictureMotion(drift, box.width, box.height, shot.stamp_s)

    @property
    def box(self) -> Box:
        x, y = self.drift.mean[:2].tolist()
        return Box(x, y, self.width, self.height)

    @property
    def spread_px(self) -> float:
        return math.sqrt(np.trace(self.drift.covariance[:2, :2]) / 2)

    def ahead(self, shot: VideoShot) -> PictureMotion:
        seconds, side = shot.stamp_s - self.stamp_s, self.box.side
        mean, covariance = self.drift.after(seconds, ACCELERATION * side)
        turn = shot.shift[:, :2]
        position = turn @ mean[:2] + shot.shift[:, 2]
        # What is nearer than the background moves by more.
        shake = SHAKE * side + 0.1 * math.dist(position, mean[:2])
        covariance = covariance + np.diag([shake**2, shake**2, 0, 0])
        drift = Drift(np.array([*position, *turn @ mean[2:]]), covariance)
        return replace(self, drift=drift, stamp_s=shot.stamp_s)

    def held(self, box: Box, sure: float) -> PictureMotion:
        drift = self.drift.corrected(self._surprise(box), _SAME, _noise(box, HELD_NOISE / sure))
        grown = (box.side / self.box.side) ** sure
        return replace(self, drift=drift, width=self.width * grown, height=self.height * grown)

    def detected(self, detection: Detection, shot: VideoShot) -> PictureMotion:
        ours, box = self.box, detection.box
        drift = self.drift.loosened(_noise(ours, SLIP))
        drift = drift.corrected(self._surprise(box), _SAME, _noise(ours, DETECTED_NOISE))
        width, height = ours[2:] * np.divide(box[2:], ours[2:]).clip(0.6, 1.6) ** 0.3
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
