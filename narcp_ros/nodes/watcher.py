"""A node that only listens, and keeps a Survey of one drone's topics."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

from narcp_ros.bridges.ros_messages import generated_messages, stamp_seconds
from narcp_ros.core.faults import Fault
from narcp_ros.nodes import qos
from narcp_ros.nodes.command_node import NAME_PREFIX, command_node
from narcp_ros.nodes.control.inputs import Handler, PolledInputs
from narcp_ros.nodes.watched_states import WatchedStates
from narcp_ros.policy.decision_messages import TOPICS
from narcp_ros.tools.monitor.survey import (
    COMMAND_TOPIC,
    WINDOW_S,
    Diagnostic,
    Endpoint,
    Survey,
    Topic,
)

POLL_S = 0.02
MAX_DIAGNOSTICS = 50


@contextlib.contextmanager
def watching(namespace: str) -> Iterator["Watcher"]:
    with command_node(namespace) as node:
        yield Watcher(node)


class Watcher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._survey = Survey(node.get_namespace(), {})
        self._inputs = PolledInputs(node)
        self._simulated_s: float | None = None
        # `narcp fly` keeps its clock in its namespace.
        self._clocks = sorted({"/clock", self._survey.full_name("clock")})
        for name in self._clocks:
            self._inputs.add(Clock, name, qos.SENSOR, self._on_clock)
        topics = [(TwistStamped, COMMAND_TOPIC), (Float64, "narcp/standoff")]
        messages = generated_messages()
        topics += [
            (getattr(messages, k), name) for k, name in TOPICS.items() if hasattr(messages, k)
        ]
        for kind, name in topics:
            self._watch(self._inputs, kind, name, qos.SENSOR, None)
        self._states = WatchedStates(node, self._watch)
        self._inputs.add(DiagnosticArray, "/diagnostics", _deep(qos.SENSOR), self._on_diagnostics)

    def _watch(
        self, inputs: PolledInputs, kind: Any, name: str, profile: QoSProfile, feed: Handler | None
    ) -> None:
        package = kind.__module__.partition(".")[0]
        topic = self._survey.topics[name] = Topic(f"{package}/msg/{kind.__name__}")
        inputs.add(kind, name, _deep(profile), partial(self._on_message, topic, feed))

    def listen(self, seconds: float) -> Survey:
        """Listen for so long, and return the survey with all that is now known."""
        survey, until_s = self._survey, time.monotonic() + seconds
        self._states.look_for_targets()
        estimator = self._states.estimator
        survey.target_topics = tuple(stream.topic for stream in estimator.streams[1:])
        while time.monotonic() < until_s:
            time.sleep(POLL_S)
            survey.now_s = time.monotonic()
            self._inputs.poll(survey.now_s, simulated=False)
            self._states.inputs.poll(survey.now_s, simulated=False)
        for name, topic in survey.topics.items():
            topic.forget_before(survey.now_s - WINDOW_S)
            full_name = survey.full_name(name)
            topic.publishers = _endpoints(self._node.get_publishers_info_by_topic(full_name))
            topic.subscribers = _endpoints(self._node.get_subscriptions_info_by_topic(full_name))
        survey.simulated_time = self._simulated_s is not None
        survey.clock_readers = {
            reader.node
            for name in self._clocks
            for reader in _endpoints(self._node.get_subscriptions_info_by_topic(name))
        }
        ours = set(map(survey.full_name, survey.topics))
        survey.elsewhere = [
            name
            for name, types in sorted(self._node.get_topic_names_and_types())
            if "nav_msgs/msg/Odometry" in types
            and name not in ours
            and self._node.count_publishers(name)
        ]
        scene = estimator.scene(self._ros_time_s(survey.now_s))
        survey.fault = scene if isinstance(scene, Fault) else scene.lost.get(estimator.names[0])
        survey.warnings = estimator.warnings()
        return survey

    def _ros_time_s(self, steady_s: float) -> float:
        if self._simulated_s is not None:
            return self._simulated_s
        return time.time() - (time.monotonic() - steady_s)

    def _on_clock(self, message: Clock, _arrival_s: float) -> None:
        self._simulated_s = stamp_seconds(message.clock)

    def _on_message(
        self,
        topic: Topic,
        feed: Handler | None,
        message: Any,
        arrival_s: float,
    ) -> None:
        ros_time_s = self._ros_time_s(arrival_s)
        stamp_s = stamp_seconds(message.header.stamp) if hasattr(message, "header") else ros_time_s
        topic.heard.append((arrival_s, ros_time_s - stamp_s))
        topic.last = message
        if feed:
            feed(message, ros_time_s)

    def _on_diagnostics(self, message: DiagnosticArray, arrival_s: float) -> None:
        rows, prefix = self._survey.diagnostics, self._survey.full_name("")
        for status in message.status:
            name = status.name.removeprefix(prefix)
            ours = status.name.startswith(prefix) and "/" not in name.partition(":")[0]
            if ours and (name in rows or len(rows) < MAX_DIAGNOSTICS):
                values = {pair.key: pair.value for pair in status.values}
                rows[name] = Diagnostic(status.level[0], status.message, values, arrival_s)


def _deep(profile: QoSProfile) -> QoSProfile:
    """Room for every message between two polls, so that rates are true."""
    return QoSProfile(depth=200, reliability=profile.reliability, durability=profile.durability)


def _endpoints(infos: list[Any]) -> list[Endpoint]:
    return [
        Endpoint(
            f"{info.node_namespace.rstrip('/')}/{info.node_name}",
            info.topic_type,
            info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
            info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        )
        for info in infos
        if not info.node_name.startswith(NAME_PREFIX)
    ]
