"""Publishes a simulated world's targets, each as it reports."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import NavSatFix

from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.state import State, Vector
from narcp_ros.evaluation.feeds import ORIGIN
from narcp_ros.nodes import qos
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.state_topics import TARGET_TYPES
from narcp_ros.scenes.plan import ScenePlan


class TargetPublishers:
    def __init__(self, node: NarcpNode, plan: ScenePlan) -> None:
        self._reports = {name: target.reports for name, target in plan.reporting.items()}
        self._prefixes = plan.sources().prefixes()
        self._publishers = {
            name: node.create_publisher(
                TARGET_TYPES[reports.source],
                f"{self._prefixes[name]}/{reports.source}",
                qos.RELIABLE,
            )
            for name, reports in self._reports.items()
        }
        if any(reports.source == "fix" for reports in self._reports.values()):
            self._origin = node.create_publisher(NavSatFix, "narcp/origin", qos.LATCHED)
            self._origin.publish(_fix((0.0, 0.0, 0.0), node.now_s(), 0.0))

    def publish(self, name: str, stamp_s: float, state: State) -> None:
        if not (reports := self._reports.get(name)):
            return
        if reports.source == "fix":
            self._publishers[name].publish(_fix(state.position, stamp_s, reports.noise_m))
            return
        child = f"{self._prefixes[name]}/base_link"
        odometry = odometry_from_state(state, stamp_at(stamp_s), "map", child)
        odometry.pose.covariance[[0, 7, 14]] = reports.noise_m**2
        pose = reports.source == "pose"
        self._publishers[name].publish(
            PoseStamped(header=odometry.header, pose=odometry.pose.pose) if pose else odometry
        )


def _fix(position: Vector, stamp_s: float, noise_m: float) -> NavSatFix:
    fix = NavSatFix(position_covariance_type=NavSatFix.COVARIANCE_TYPE_DIAGONAL_KNOWN)
    fix.header.stamp, fix.status.status = stamp_at(stamp_s), fix.status.STATUS_FIX
    place = enu_to_geodetic(np.array([position], dtype=float), ORIGIN)
    fix.latitude, fix.longitude, fix.altitude = place[0].tolist()
    fix.position_covariance[[0, 4, 8]] = noise_m**2
    return fix
