"""Publishes a simulated drone's range sensors, as their drivers would."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, LaserScan, Range
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import cloud_message, float_bytes, stamp_at
from narcp_ros.estimation.mapping.intake import INFO_TOPIC, TOPICS
from narcp_ros.nodes import qos
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.sensor_topics import SENSOR_TYPES
from narcp_ros.sim.scenery.rig import Capture, SensorRig
from narcp_ros.sim.scenery.sensors import DepthCamera, LevelScan, Rangefinder


class SensorPublishers:
    def __init__(self, node: NarcpNode, rig: SensorRig, body_frame: str) -> None:
        self._rig, self._frame = rig, body_frame
        self._publishers = {
            kind: node.create_publisher(SENSOR_TYPES[kind], TOPICS[kind], qos.RELIABLE)
            for kind in (sensor.kind for sensor in rig.sensors)
        }
        if "depth" in self._publishers:
            self._info = node.create_publisher(CameraInfo, INFO_TOPIC, qos.RELIABLE)

    def publish_due(self, now_s: float, origin_s: float) -> None:
        """`origin_s` is the ROS time of the rig's zero."""
        for capture in self._rig.arrived(now_s):
            header = Header(stamp=stamp_at(origin_s + capture.stamp_s), frame_id=self._frame)
            if isinstance(capture.sensor, DepthCamera):
                self._info.publish(camera_info(header, capture.sensor))
            self._publishers[capture.sensor.kind].publish(message_of(header, capture))


def camera_info(header: Header, camera: DepthCamera) -> CameraInfo:
    (columns, rows), (fx, fy, cx, cy) = camera.rays, camera.intrinsics
    info = CameraInfo(header=header, width=columns, height=rows, distortion_model="plumb_bob")
    info.d, info.r = [0.0] * 5, np.eye(3).ravel()
    info.k = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    info.p = np.array([fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0])
    return info


def message_of(header: Header, capture: Capture) -> Any:
    sensor = capture.sensor
    nearest_m, furthest_m = float(sensor.nearest_m), float(sensor.range_m)
    if isinstance(sensor, Rangefinder):
        span = {"min_range": nearest_m, "max_range": furthest_m}
        return Range(header=header, radiation_type=Range.INFRARED, range=capture.range_m, **span)
    if isinstance(sensor, DepthCamera):
        columns, rows = sensor.rays
        image = Image(header=header, width=columns, height=rows, encoding="32FC1")
        image.step, image.data = 4 * columns, float_bytes(capture.depth_m)
        return image
    if isinstance(sensor, LevelScan):
        scan = LaserScan(header=header, range_min=nearest_m, range_max=furthest_m)
        scan.angle_min, scan.angle_max = sensor.angles_rad[[0, -1]].tolist()
        scan.angle_increment, scan.scan_time = sensor.step_rad, 1 / sensor.rate_hz
        scan.ranges = array.array("f", capture.ranges_m.tolist())
        return scan
    return cloud_message(header, capture.points[np.isfinite(capture.ranges_m)])
