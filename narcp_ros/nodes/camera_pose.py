"""Where the camera was at a stamp, and where the ground is."""

import math
from typing import Any

from narcp_ros.core.rotation import composed, from_euler, rotate
from narcp_ros.estimation.estimate import added
from narcp_ros.estimation.mapping.mounts import MAX_OFFSET_M, Mount, is_optical
from narcp_ros.estimation.mapping.poses import PoseHistory
from narcp_ros.estimation.odometry import TWIST_FRAMES, stamp_seconds
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.transforms import Tf2Mounts
from narcp_ros.perception.lens import Lens, Viewpoint
from narcp_ros.support.errors import NarcpError

MOUNT_PARAMETERS = ("camera_pitch", "camera_roll", "camera_yaw", "camera_offset")
GROUND_RATE = 0.1  # of each range, so that a bush that passes below does not lift the ground


class CameraPose:
    def __init__(self, node: NarcpNode) -> None:
        params, turn = node.params, math.pi
        self.pitch_rad = params.number("camera_pitch", 0.0, "Radians below the nose.", -1.6, 1.6)
        roll_rad = params.number("camera_roll", 0.0, "Radians, right side down.", -turn, turn)
        yaw_rad = params.number("camera_yaw", 0.0, "Radians left of the nose.", -turn, turn)
        offset = params.numbers("camera_offset", (0.0,) * 3, "Metres ahead, left and up.")
        if math.hypot(*offset) > MAX_OFFSET_M:
            raise NarcpError(f"camera_offset is {offset}; give metres, within {MAX_OFFSET_M:g}.")
        self._ground_z = params.number(
            "ground_z", 0.0, "Until uav/range measures it (m).", -1e4, 1e4
        )
        twist_frame = params.text("uav_twist_frame", "body", "Of uav/odom.", TWIST_FRAMES)
        params.refuse_misspelt(MOUNT_PARAMETERS)
        self._mount = Mount(offset, from_euler(roll_rad, self.pitch_rad, yaw_rad))
        self._tf2 = None if any(map(params.was_given, MOUNT_PARAMETERS)) else Tf2Mounts(node)
        self.poses, self._ranges = PoseHistory(twist_frame), 0

    def feed_range(self, message: Any) -> None:
        """Of a rangefinder that points down the body, or straight down in the world's frame."""
        pose = self.poses.at(stamp_seconds(message.header.stamp))
        if pose and message.min_range < message.range < message.max_range:
            down = (0.0, 0.0, -message.range)
            plumb = message.header.frame_id.lstrip("/") == self.poses.frame != ""
            z = pose.position[2] + (down if plumb else rotate(pose.attitude, down))[2]
            self._ranges += 1
            self._ground_z += max(1 / self._ranges, GROUND_RATE) * (z - self._ground_z)

    def viewpoint(self, lens: Lens, stamp_s: float, frame: str) -> Viewpoint:
        if not (body := self.poses.at(stamp_s)):
            raise NarcpError(
                "uav/odom has no pose at the picture's stamp; check that it is published."
            )
        mount, frame = self._mount, frame.lstrip("/")
        if self._tf2 and frame not in ("", self.poses.body_frame):
            if not (found := self._tf2(self.poses.body_frame, frame, stamp_s)):
                raise NarcpError(
                    f"Its frame {frame!r:.40} has no mount; set camera_pitch, even to 0, or give "
                    "the mount in tf2."
                )
            mount = Mount.from_tf2(frame, *found, is_optical(frame))
            self.pitch_rad = -math.asin(min(max(rotate(mount.attitude, (1, 0, 0))[2], -1), 1))
        position = added(body.position, rotate(body.attitude, mount.position))
        return Viewpoint.of(lens, position, composed(body.attitude, mount.attitude), self._ground_z)
