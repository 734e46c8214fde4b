"""Every topic that an Estimator can read, for the nodes that only look on."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from sensor_msgs.msg import NavSatFix

from narcp_ros.estimation.estimator import Estimator
from narcp_ros.nodes import qos


def state_topics(
    estimator: Estimator,
) -> list[tuple[Any, str, QoSProfile, Callable[[Any, float], None]]]:
    """Each one's type, name, QoS, and what takes a message and the ROS time of its arrival."""
    kinds = (Odometry, Odometry, PoseStamped, NavSatFix)
    streams = zip(kinds, estimator.streams, strict=True)
    return [
        (NavSatFix, "narcp/origin", qos.LATCHED, estimator.feed_origin),
        *((kind, stream.topic, qos.SENSOR, stream.feed) for kind, stream in streams),
        (NavSatFix, "uav/fix", qos.SENSOR, estimator.feed_own_fix),
    ]
