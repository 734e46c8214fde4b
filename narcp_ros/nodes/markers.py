"""The markers node: the drone, its targets, their paths, the order and the command, for RViz."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import Pose, PoseStamped, Quaternion, TwistStamped, Vector3
from nav_msgs.msg import Path
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Float64, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from narcp_ros.bridges.ros_messages import (
    command_from_twist,
    generated_messages,
    point_message,
    stamp_at,
)
from narcp_ros.core.rotation import from_yaw
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import State, Vector
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.runner import NarcpNode, run_node
from narcp_ros.nodes.watched_states import WatchedStates

BLUE, ORANGE, GREEN, GREY = (0, 0.45, 0.7), (0.84, 0.37, 0), (0, 0.62, 0.45), (0.7, 0.7, 0.7)
LIFETIME_S = 1.0  # so that a lost state does not look like a hovering drone


class MarkersNode(NarcpNode):
    def __init__(self) -> None:
        super().__init__("markers")
        rate_hz = self.params.number("rate_hz", 5.0, "Updates a second.", 2, 60)
        path_s = self.params.number("path_seconds", 60.0, "How much path to keep.", 1, 600)
        self._states, self._inputs = WatchedStates(self), PolledInputs(self)
        self._order = ""
        self._inputs.add(String, "narcp/standing_order", qos.LATCHED, self._on_order)
        self._command: tuple[float, Vector] = (-math.inf, (0, 0, 0))
        self._inputs.add(TwistStamped, "uav/cmd_vel", qos.SENSOR, self._on_command)
        self._standoff_m = 0.0
        self._followed: tuple[float, Vector] = (-math.inf, (0, 0, 0))  # when, and where it was
        self._inputs.add(Float64, "narcp/standoff", qos.LATCHED, self._on_standoff)
        if messages := generated_messages():  # these also tell a stand-off set as a parameter
            self._inputs.add(messages.Decision, "narcp/decision", qos.SENSOR, self._on_decision)
        self._markers = self.create_publisher(MarkerArray, "narcp/markers", qos.RELIABLE)
        self._paths = [
            (self.create_publisher(Path, f"{drone}/path", qos.RELIABLE), poses)
            for drone in ("uav", "target")
            for poses in [deque[PoseStamped](maxlen=round(path_s * rate_hz))]
        ]
        self._drawn_s = -math.inf
        self.create_timer(1 / rate_hz, self._draw)

    def _on_command(self, message: TwistStamped, arrival_s: float) -> None:
        self._command = (arrival_s, command_from_twist(message).velocity)

    def _on_standoff(self, message: Float64, _arrival_s: float) -> None:
        self._standoff_m = message.data

    def _on_order(self, message: String, _arrival_s: float) -> None:
        self._order = message.data

    def _on_decision(self, message: Any, arrival_s: float) -> None:
        self._standoff_m, self._followed = message.standoff_m, (arrival_s, message.target[:3])

    def _draw(self) -> None:
        now_s = self.now_s()
        if now_s < self._drawn_s:  # a bag or a simulator has started again
            self._states.estimator.clear()
            for _, poses in self._paths:
                poses.clear()
        self._drawn_s = now_s
        self._states.look_for_targets()
        for inputs in (self._states.inputs, self._inputs):
            inputs.poll(now_s, bool(self.get_parameter("use_sim_time").value))
        scene = self._states.estimator.scene(now_s, None)
        if not isinstance(scene, Scene):
            return
        header = Header(stamp=stamp_at(now_s), frame_id=scene.frame)
        target = self._followed_target(scene)
        states = (scene.own.one(), *([target] if target else []))
        for (publisher, poses), state in zip(self._paths, states, strict=False):
            poses.append(PoseStamped(header=header, pose=_pose(state)))
            if publisher.get_subscription_count():
                publisher.publish(Path(header=header, poses=list(poses)))
        markers = self._shapes(scene, target)
        for marker in markers:
            marker.header, marker.lifetime = header, Duration(seconds=LIFETIME_S).to_msg()
        self._markers.publish(MarkerArray(markers=markers))

    def _followed_target(self, scene: Scene) -> State | None:
        """The only one, or the one that the pilot's decisions name by its place."""
        targets, (heard_s, place) = list(_live(scene).values()), self._followed
        if len(targets) > 1 and scene.time_s - heard_s > LIFETIME_S:
            return None
        return min(targets, key=lambda each: math.dist(each.position, place), default=None)

    def _shapes(self, scene: Scene, target: State | None) -> list[Marker]:
        own = scene.own.one()
        markers = [_marker("uav", Marker.ARROW, BLUE, (1.0, 0.2, 0.2), pose=_pose(own))]
        for index, (name, each) in enumerate(_live(scene).items()):
            size = (0.6, 0.6, 0.6)
            markers.append(
                _marker("target", Marker.SPHERE, ORANGE, size, id=index, pose=_pose(each))
            )
            if name != ONLY_TARGET:
                markers.append(_label("name", name, ORANGE, each, id=index))
        if self._order:
            markers.append(_label("order", self._order, BLUE, own))
        if target:
            sight = [point_message(own.position), point_message(target.position)]
            markers.append(
                _marker("sight", Marker.LINE_STRIP, GREY, (0.03, 0.0, 0.0), points=sight)
            )
        if target and 0 < self._standoff_m < math.inf and not self._order:
            size = (2 * self._standoff_m,) * 3
            markers.append(_marker("standoff", Marker.SPHERE, GREEN, size, 0.1, pose=_pose(target)))
        heard_s, velocity = self._command
        if scene.time_s - heard_s < LIFETIME_S and 0 < math.hypot(*velocity) < math.inf:
            tip = [start + step for start, step in zip(own.position, velocity, strict=True)]
            points = [
                point_message(own.position),
                point_message(tip),
            ]  # where it leads in one second
            markers.append(_marker("command", Marker.ARROW, GREEN, (0.08, 0.2, 0.0), points=points))
        return markers


def _live(scene: Scene) -> dict[str, State]:
    return {name: scene.state_of(name) for name in scene.targets if scene.target(name)}


def _pose(state: State) -> Pose:
    x, y, z, w = map(float, from_yaw(state.yaw))
    return Pose(position=point_message(state.position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def _marker(
    name: str, kind: int, colour: Vector, size: Vector, alpha: float = 1.0, **fields: Any
) -> Marker:
    (r, g, b), (x, y, z) = map(float, colour), map(float, size)
    colour_rgba, scale = ColorRGBA(r=r, g=g, b=b, a=alpha), Vector3(x=x, y=y, z=z)
    return Marker(ns=name, type=kind, color=colour_rgba, scale=scale, **fields)


def _label(name: str, text: str, colour: Vector, over: State, **fields: Any) -> Marker:
    east, north, up = over.position
    pose, size = _pose(State((east, north, up + 1.0))), (0.0, 0.0, 0.5)
    return _marker(name, Marker.TEXT_VIEW_FACING, colour, size, pose=pose, text=text, **fields)


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(MarkersNode, argv)
