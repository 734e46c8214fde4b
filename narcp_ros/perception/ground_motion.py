"""Motion in the world, which the drone's own motion and tilt do not disturb."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection
from narcp_ros.perception.kinds import KINDS
from narcp_ros.perception.lens import CameraShot, Viewpoint
from narcp_ros.perception.motion import Drift
from narcp_ros.perception.ranging import locate, shape_of

HELD_NOISE, DETECTED_NOISE = 0.12, 0.22  # in the box's sides
SHAKE_RAD = 0.006  # by which the attitude at a picture's stamp may be off
SLIP_M = 0.15  # of the correlation filter, from one detection to the next
OUTLYING = 6.0  # a range that fits worse than this is given less weight: its feet may be hidden
NINETEEN_IN_TWENTY = 2.2  # standard deviations, for errors that lie mostly along one line
# One that is out of sight usually keeps its way, within these shares of its kind's speed.
STRAYING_SHARE, TURNING_SHARE = 0.35, 0.55
HURRYING = 1.3  # it goes no faster than so many times its own speed, or its kind's
_SAME = np.eye(2)


@dataclass(frozen=True)
class GroundMotion:
    drift: Drift
    foot_z: float
    kind: str
    scale: float
    bias_m: float
    stamp_s: float
    viewpoint: Viewpoint
    detections: int = 1

    @staticmethod
    def start(detection: Detection, shot: CameraShot) -> GroundMotion | None:
        kind = detection.kind
        if kind not in KINDS or not (found := locate(detection, shot)):
            return None
        drift = Drift.at(found.foot[:2], found.noise, KINDS[kind].speed_mps)
        return GroundMotion(
            drift, found.foot[2], kind, found.scale, found.bias_m, shot.stamp_s, shot.viewpoint
        )

    @property
    def position(self) -> tuple[float, float, float]:
        """Of its middle."""
        x, y = self.drift.mean[:2].tolist()
        return x, y, float(self.foot_z + self.scale * KINDS[self.kind].height_m / 2)

    @property
    def velocity(self) -> tuple[float, float, float]:
        east, north = self.drift.mean[2:].tolist()
        return east, north, 0.0

    @property
    def uncertainty_m(self) -> float:
        variance = np.linalg.eigvalsh(self.drift.covariance[:2, :2])[-1]
        return NINETEEN_IN_TWENTY * math.sqrt(variance + self.bias_m**2)

    @cached_property
    def box(self) -> Box | None:
        return self._box_at(0.0, 0.0)

    @cached_property
    def spread_px(self) -> float:
        return math.sqrt(np.trace(self.drift.spread(self._slopes, self._noise(0.0))) / 2)

    def ahead(self, shot: CameraShot) -> GroundMotion:
        drift = self.drift.after(shot.stamp_s - self.stamp_s, KINDS[self.kind].acceleration_mps2)
        return replace(self, drift=drift, stamp_s=shot.stamp_s, viewpoint=shot.viewpoint)

    def held(self, box: Box, sure: float) -> GroundMotion:
        surprise = np.subtract(box[:2], (self.box or box)[:2])
        noise = self._noise(HELD_NOISE / sure)
        return replace(self, drift=self.drift.corrected(surprise, self._slopes, noise))

    def detected(self, detection: Detection, shot: CameraShot) -> GroundMotion:
        if not (found := locate(detection, shot)):
            return self
        drift, surprise = (
            self.drift.loosened(SLIP_M**2 * _SAME),
            found.foot[:2] - self.drift.mean[:2],
        )
        excess = max(drift.misfit(surprise, _SAME, found.noise) / OUTLYING, 1.0)
        count = self.detections + 1 if detection.kind == self.kind else 1
        rate = max(1 / count, 0.2) / excess
        return replace(
            self,
            drift=drift.corrected(surprise, _SAME, excess * found.noise),
            foot_z=self.foot_z + rate * (found.foot[2] - self.foot_z),
            kind=detection.kind,
            scale=self.scale + rate * (found.scale - self.scale),
            bias_m=self.bias_m + rate * (found.bias_m - self.bias_m),
            detections=count,
        )

    def misfit(self, box: Box) -> float:
        if not self.box:
            return math.inf
        shown = self.box.within(Box.whole(self.viewpoint.lens.size))
        expected = shown if shown.area > 0.2 * self.box.area else self.box
        surprise = np.subtract(box[:2], expected[:2])
        range_m = math.dist(self.position, self.viewpoint.position)
        spread = math.sqrt(0.22**2 + self.drift.covariance[0, 0] / range_m**2)
        size = (math.log(box.height / expected.height) / spread) ** 2
        return self.drift.misfit(surprise, self._slopes, self._noise(DETECTED_NOISE)) + size

    def return_misfit(self, first: GroundMotion, now: GroundMotion) -> tuple[float, float]:
        """Of another that was `first` seen there, to being this one; and how vague that is.

        Its first place decides, or anyone who stood and waited would come within reach.
        """
        back = first if first.stamp_s > self.stamp_s else now
        gap_s, usual_mps = max(back.stamp_s - self.stamp_s, 0.0), KINDS[self.kind].speed_mps
        way, was, goes = (
            (back.drift.mean - self.drift.mean)[:2],
            *(m.drift.mean[2:] for m in (self, now)),
        )
        noise = self._errors + back._errors
        reach_m = HURRYING * max(math.hypot(*was), math.hypot(*goes), usual_mps) * gap_s
        beyond = way * max(1 - reach_m / (math.hypot(*way) + 1e-9), 0.0)
        if beyond @ np.linalg.solve(noise, beyond) > OUTLYING:
            return math.inf, 0.0
        noise = noise + (STRAYING_SHARE * usual_mps * gap_s) ** 2 * _SAME
        turning = (TURNING_SHARE * usual_mps) ** 2 * _SAME + now.drift.covariance[2:, 2:]
        surprises = (way - gap_s * (0.75 * was + 0.25 * goes), noise), (goes - was, turning)
        misfit = sum(float(each @ np.linalg.solve(spread, each)) for each, spread in surprises)
        return misfit, math.log(np.linalg.det(noise)) / 2

    @property
    def _errors(self) -> Floats:
        """The covariance of its place, with half the bias: two views share the rest."""
        sight = self.drift.mean[:2] - self.viewpoint.position[:2]
        along = np.outer(sight, sight) / (sight @ sight + 1e-9)
        return self.drift.covariance[:2, :2] + self.bias_m**2 / 2 * along + SLIP_M**2 * _SAME

    @cached_property
    def _slopes(self) -> Floats:
        """Of the box's centre, in pixels for each metre east and north."""
        here, east, north = self.box, self._box_at(0.05, 0.0), self._box_at(0.0, 0.05)
        if not (here and east and north):
            return np.zeros((2, 2))
        return np.asarray((np.array([east[:2], north[:2]]) - here[:2]).T / 0.05)

    def _box_at(self, east_m: float, north_m: float) -> Box | None:
        x, y = self.drift.mean[:2]
        points = self.scale * shape_of(self.kind) + (x + east_m, y + north_m, self.foot_z)
        ideal = self.viewpoint.outline(points)
        return ideal and self.viewpoint.lens.real(ideal)

    def _noise(self, sides: float) -> Floats:
        side_px = self.box.side if self.box else 0.0
        return _SAME * math.hypot(sides * side_px, SHAKE_RAD * self.viewpoint.lens.focal_px) ** 2
