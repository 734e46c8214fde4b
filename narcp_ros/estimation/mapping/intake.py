"""Sensors' messages, from ROS or from a bag, placed in the world and added to the map."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from narcp_ros.core.obstacles import Coverage
from narcp_ros.core.rotation import OPTICAL, Quaternion, composed, from_euler, matrix_of, rotate
from narcp_ros.core.scene import Scene
from narcp_ros.estimation.estimate import added
from narcp_ros.estimation.mapping.decoding import cloud_points, depth_pixels, intrinsics_of
from narcp_ros.estimation.mapping.mapper import SILENT_S, Mapper
from narcp_ros.estimation.mapping.mounts import Mount, is_optical, parse_mounts
from narcp_ros.estimation.mapping.poses import BodyPose, PoseHistory
from narcp_ros.estimation.mapping.sweep import SensorPose, Sweep
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.support.errors import NarcpError

TOPICS = {
    "points": "obstacles/points",
    "depth": "obstacles/depth",
    "scan": "obstacles/scan",
    "range": "uav/range",
}
INFO_TOPIC = "obstacles/camera_info"
MAX_LEAD_S = 0.1  # of a stamp; one that is further ahead would lock out those that follow
DOWN = from_euler(0.0, math.pi / 2, 0.0)

# From the body's frame, a sensor's frame and a stamp to that frame's position and attitude
Transforms = Callable[[str, str, float], tuple[Any, Quaternion] | None]


@dataclass(frozen=True)
class SensorSettings:
    """The policy node's `obstacle_` parameters."""

    sensors: tuple[str, ...] = ()
    coverage: Coverage = field(default_factory=Coverage)
    depth_range_m: float = 0.0  # 0 for the coverage's
    timeout_s: float = SILENT_S
    mounts: Mapping[str, Mount] = field(default_factory=dict)
    twist_frame: str = "body"

    @staticmethod
    def from_report(values: Mapping[str, str]) -> "SensorSettings":
        def listed(name: str) -> list[str]:
            return [part.strip() for part in values[f"obstacle_{name}"].split(",") if part]

        return SensorSettings(
            tuple(listed("sensors")),
            Coverage(*map(float, listed("range") + listed("view"))),
            float(values["obstacle_depth_range"]),
            float(values["obstacle_timeout"]),
            parse_mounts(listed("mounts")),
            values["uav_twist_frame"],
        )


class SensorIntake:
    """Feed odometry to `poses`, and keep `camera_info` the newest.

    Attributes:
        mounts: Those that have been used, by their frames.
    """

    def __init__(self, settings: SensorSettings, transforms: Transforms | None = None) -> None:
        self.settings, self._transforms = settings, transforms
        self.mapper = Mapper(settings.sensors, settings.timeout_s)
        self.poses = PoseHistory(settings.twist_frame)
        self.camera_info: Any = None
        self.mounts: dict[str, Mount] = {}
        self.accepted: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()

    def take(self, sensor: str, message: Any, now_s: float, scene: Scene | None = None) -> bool:
        """One that is unusable is that sensor's fault, until a sound one follows."""
        try:
            self.mapper.add(self.sweep_of(sensor, message, now_s), scene)
        except NarcpError as error:
            self.refuse(sensor, str(error))
            return False
        self.accepted[sensor] += 1
        return True

    def refuse(self, sensor: str, detail: str) -> None:
        self.mapper.refuse(sensor, detail)
        self.rejected[sensor] += 1

    def report(self) -> dict[str, str]:
        """For /diagnostics, from which `SensorSettings.from_report` reads them back."""
        settings, coverage = self.settings, self.settings.coverage
        return {
            "obstacle_sensors": ", ".join(settings.sensors),
            "obstacle_range": f"{coverage.range_m:g}",
            "obstacle_view": f"{coverage.level_deg:g}, {coverage.vertical_deg:g}",
            "obstacle_depth_range": f"{settings.depth_range_m:g}",
            "obstacle_timeout": f"{settings.timeout_s:g}",
            "obstacle_mounts": ", ".join(each.text(frame) for frame, each in self.mounts.items()),
            "uav_twist_frame": settings.twist_frame,
            **{
                f"{sensor} {what}": str(counts[sensor])
                for sensor in TOPICS
                for what, counts in (("accepted", self.accepted), ("rejected", self.rejected))
                if self.accepted[sensor] or self.rejected[sensor]
            },
        }

    def sweep_of(self, sensor: str, message: Any, now_s: float) -> Sweep:
        stamp_s, frame = stamp_seconds(message.header.stamp), message.header.frame_id.lstrip("/")
        body = self._body_at(stamp_s, now_s)
        in_world = frame == self.poses.frame != ""
        mount = Mount() if in_world else self._mount(frame, stamp_s, sensor == "depth")
        position = np.array(added(body.position, rotate(body.attitude, mount.position)))
        if sensor == "range":  # drivers differ on which of its axes points down
            pose = SensorPose.of(position, DOWN if in_world else composed(body.attitude, DOWN))
            span_m = message.min_range, message.max_range
            return Sweep.from_range(stamp_s, pose, message.range, span_m)
        pose = SensorPose.of(position, composed(body.attitude, mount.attitude))
        if sensor == "points":
            return self._cloud(message, stamp_s, pose, in_world, is_optical(frame))
        if in_world:  # its rays would start at the world's zero
            raise NarcpError(
                f"Its frame_id is the world's, {frame!r:.40}; give the sensor's, or "
                f"{self.poses.body_frame!r:.40}."
            )
        if sensor == "scan":
            angles = message.angle_min, message.angle_increment
            span_m = message.range_min, message.range_max
            return Sweep.from_scan(stamp_s, pose, np.asarray(message.ranges), *angles, span_m)
        depth = depth_pixels(message)
        if self.camera_info is None:
            raise NarcpError(f"Nothing has come on {INFO_TOPIC}; publish the camera's info there.")
        intrinsics = intrinsics_of(self.camera_info, *depth.shape)
        range_m = self.settings.depth_range_m or self.settings.coverage.range_m
        return Sweep.from_depth(stamp_s, pose, depth, intrinsics, range_m)

    def _cloud(
        self, message: Any, stamp_s: float, pose: SensorPose, in_world: bool, optical: bool
    ) -> Sweep:
        points, coverage = cloud_points(message), self.settings.coverage
        if message.height > 1 and not message.is_dense and np.isnan(points).all():
            # A camera that faces the open sky, or whose lens is covered
            return Sweep("points", stamp_s, pose, coverage, np.empty((0, 3), "f4"), blank=True)
        if optical and not in_world:
            with np.errstate(all="ignore"):
                points = points @ matrix_of(OPTICAL).T.astype("f4")
        return Sweep.from_points(stamp_s, pose, points, coverage, in_world)

    def _body_at(self, stamp_s: float, now_s: float) -> BodyPose:
        if not -MAX_LEAD_S <= (age_s := now_s - stamp_s) <= self.settings.timeout_s:
            raise NarcpError(
                f"Its stamp is {abs(age_s):.2f} s {'old' if age_s > 0 else 'ahead'}; check its "
                "driver, the clocks and use_sim_time."
            )
        if (body := self.poses.at(stamp_s)) is None:
            raise NarcpError("There is no odometry from the time of its stamp; check uav/odom.")
        return body

    def _mount(self, frame: str, stamp_s: float, is_picture: bool) -> Mount:
        body_frame = self.poses.body_frame
        if frame == body_frame != "":
            return Mount()
        if found := frame and self._transforms and self._transforms(body_frame, frame, stamp_s):
            mount = Mount.from_tf2(frame, *found, is_picture or is_optical(frame))
        elif frame in self.settings.mounts:
            mount = self.settings.mounts[frame]
        else:
            raise NarcpError(
                f"Its frame {frame!r:.40} is neither {self.poses.frame!r:.40} nor "
                f"{body_frame!r:.40}; give its mount in tf2, or in obstacle_mounts."
            )
        self.mounts = {**self.mounts, frame: mount}  # another thread may be reading them
        return mount
