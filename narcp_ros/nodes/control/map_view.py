"""The map, the way and the line of sight, for RViz and the recorder. The executor sends them."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, Vector3
from nav_msgs.msg import Path
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from narcp_ros.bridges.ros_messages import cloud_message, point_message, stamp_at
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Vector
from narcp_ros.guidance.progress import Progress
from narcp_ros.nodes import qos
from narcp_ros.nodes.distros import steady_clock
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.sensor_topics import VIEW_TYPES
from narcp_ros.recordings.map_record import HIDDEN, MAP_TOPIC, SIGHT_TOPIC, WAY_TOPIC

DRAW_S, MAP_S = 0.25, 1.0
MAX_POINTS = 30_000
SEEN_COLOUR = ColorRGBA(g=0.62, b=0.45, a=1.0)
HIDDEN_COLOUR = ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0)


class MapView:
    def __init__(self, node: NarcpNode) -> None:
        self._publishers = {
            topic: node.create_publisher(kind, topic, qos.RELIABLE)
            for topic, kind in VIEW_TYPES.items()
        }
        self._newest: tuple[Scene, Progress] | None = None
        self._mapped_s, self._had_way = -math.inf, False
        node.create_timer(DRAW_S, self._draw, clock=steady_clock())

    def show(self, scene: Scene | None, progress: Progress) -> None:
        self._newest = (scene, progress) if scene else None

    def _draw(self) -> None:
        if not (newest := self._newest):
            return
        (scene, progress), self._newest = newest, None
        header = Header(stamp=stamp_at(scene.time_s), frame_id=scene.frame)
        own, target = scene.own.position[0], scene.target(progress.target)
        if progress.way or self._had_way:
            poses = [
                PoseStamped(header=header, pose=Pose(position=point_message(p)))
                for p in progress.way
            ]
            self._publishers[WAY_TOPIC].publish(Path(header=header, poses=poses))
            self._had_way = bool(progress.way)
        if target and progress.in_sight is not None:
            line = _sight(header, own, target.states.position[0], progress.in_sight)
            self._publishers[SIGHT_TOPIC].publish(line)
        due = not 0 <= scene.time_s - self._mapped_s < MAP_S - DRAW_S / 2
        if scene.obstacles and due and self._publishers[MAP_TOPIC].get_subscription_count():
            self._mapped_s, points = scene.time_s, scene.obstacles.surface
            points = points[:: 1 + len(points) // MAX_POINTS]
            rows = np.column_stack([points, points[:, 2] - own[2]])
            self._publishers[MAP_TOPIC].publish(cloud_message(header, rows, (*"xyz", "above")))


def _sight(header: Header, own: Vector, target: Vector, seen: bool) -> Any:
    return Marker(
        header=header,
        ns="sight",
        type=Marker.LINE_STRIP,
        points=[point_message(own), point_message(target)],
        scale=Vector3(x=0.06),
        color=SEEN_COLOUR if seen else HIDDEN_COLOUR,
        text="" if seen else HIDDEN,
        lifetime=Duration(seconds=1).to_msg(),
    )
