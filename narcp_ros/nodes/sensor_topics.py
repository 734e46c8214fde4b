"""The types of the topics that a map is made from, and of those that show it."""

import array
from collections.abc import Sequence

import numpy as np
from nav_msgs.msg import Path
from sensor_msgs.msg import Image, LaserScan, PointCloud2, PointField, Range
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from narcp_ros.core.state import Floats
from narcp_ros.recordings.map_record import MAP_TOPIC, SIGHT_TOPIC, WAY_TOPIC

SENSOR_TYPES = {"points": PointCloud2, "depth": Image, "scan": LaserScan, "range": Range}
VIEW_TYPES = {MAP_TOPIC: PointCloud2, WAY_TOPIC: Path, SIGHT_TOPIC: Marker}


def float_bytes(values: Floats) -> "array.array[int]":
    """As rclpy takes them without looking at each."""
    return array.array("B", np.asarray(values, "<f4").tobytes())


def cloud_message(header: Header, rows: Floats, names: Sequence[str] = "xyz") -> PointCloud2:
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(names)
    ]
    cloud = PointCloud2(header=header, height=1, width=len(rows), fields=fields, is_dense=True)
    cloud.point_step, cloud.row_step, cloud.data = 4 * len(names), 4 * rows.size, float_bytes(rows)
    return cloud
