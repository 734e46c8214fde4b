"""Every topic that an Estimator reads."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from sensor_msgs.msg import NavSatFix

from narcp_ros.estimation.estimator import Estimator
from narcp_ros.nodes import qos

TARGET_TYPES = {"odom": Odometry, "pose": PoseStamped, "fix": NavSatFix}


def state_topics(
    estimator: Estimator,
) -> list[tuple[Any, str, QoSProfile, Callable[[Any, float], None]]]:
    """Each one's type, name, QoS, and what takes a message and the ROS time of its arrival."""
    anchors: list[tuple[Any, str, QoSProfile, Callable[[Any, float], None]]] = [
        (NavSatFix, "narcp/origin", qos.LATCHED, estimator.feed_origin),
        (NavSatFix, "uav/fix", qos.SENSOR, estimator.feed_own_fix),
    ]
    return [
        (Odometry, estimator.own.topic, qos.SENSOR, estimator.own.feed),
        *(anchors if estimator.needs_anchor else []),
        *(
            (TARGET_TYPES[source], stream.topic, qos.SENSOR, stream.feed)
            for streams in estimator.named.values()
            for source, stream in streams.items()
        ),
        *(
            (TARGET_TYPES[source], stream.topic, qos.SENSOR, stream.feed)
            for source, stream in estimator.peers.streams
        ),
    ]
