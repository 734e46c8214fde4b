"""Listens through a node, and keeps a Survey of one drone's topics."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

from narcp_ros.bridges.ros_messages import generated_messages, stamp_seconds
from narcp_ros.core.faults import Fault
from narcp_ros.estimation.mapping.intake import TOPICS as SENSOR_TOPICS
from narcp_ros.estimation.sources import WATCHING, Sources
from narcp_ros.nodes import qos
from narcp_ros.nodes.command_node import NAME_PREFIX, command_node
from narcp_ros.nodes.control.inputs import Handler, PolledInputs
from narcp_ros.nodes.watched_states import WatchedStates
from narcp_ros.policy.decision_messages import TOPICS
from narcp_ros.recordings.map_record import MAP_TOPIC
from narcp_ros.tools.monitor.survey import (
    COMMAND_TOPIC,
    SETTINGS_TOPIC,
    WINDOW_S,
    Diagnostic,
    Endpoint,
    NodeSettings,
    Survey,
    Topic,
)

POLL_S = 0.02
MAX_DIAGNOSTICS = 50
RANGE_TYPES = {"sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/LaserScan"}


@contextlib.contextmanager
def watching(namespace: str, ros_arguments: Sequence[str] = ()) -> Iterator["Watcher"]:
    with command_node(namespace, ros_arguments) as node:
        yield Watcher(node)


class Watcher:
    """It reads the topics that the policy node does, under whatever names that has for them."""

    def __init__(self, node: Node, decisions: bool = True) -> None:
        self._node = node
        self.settings: NodeSettings | None = None  # the last that were heard
        self._survey = Survey(node.get_namespace(), {})
        self._inputs, self._outputs = PolledInputs(node), PolledInputs(node)
        self._simulated_s: float | None = None
        # `narcp fly` keeps its clock in its namespace.
        self._clocks = sorted({"/clock", self._survey.full_name("clock")})
        for name in self._clocks:
            self._inputs.add(Clock, name, qos.SENSOR, self._on_clock)
        self._inputs.add(DiagnosticStatus, SETTINGS_TOPIC, qos.LATCHED, self._on_settings)
        self._inputs.add(DiagnosticArray, "/diagnostics", _deep(qos.SENSOR), self._on_diagnostics)
        messages = generated_messages() if decisions else None
        self._output_topics = [(TwistStamped, COMMAND_TOPIC), (Float64, "narcp/standoff")]
        self._output_topics += [
            (getattr(messages, k), name) for k, name in TOPICS.items() if hasattr(messages, k)
        ]
        self._watch_outputs()
        self._states = WatchedStates(node, self._watch)

    def _watch_outputs(self) -> None:
        for kind, name in self._output_topics:
            self._watch(self._outputs, kind, name, qos.SENSOR, None)

    def _watch(
        self, inputs: PolledInputs, kind: Any, name: str, profile: QoSProfile, feed: Handler | None
    ) -> None:
        package = kind.__module__.partition(".")[0]
        topic = self._survey.topics[name] = Topic(f"{package}/msg/{kind.__name__}")
        heard_as = self.settings.topics.get(name, name) if self.settings else name
        self._survey.full_names[name] = self._node.resolve_topic_name(heard_as)
        inputs.add(kind, heard_as, _deep(profile), partial(self._on_message, topic, feed))

    def listen(self, seconds: float) -> Survey:
        """Listen for so long, and return the survey with all that is now known."""
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            time.sleep(POLL_S)
            self.poll()
        return self.survey()

    def poll(self) -> None:
        self._survey.now_s = now_s = time.monotonic()
        self._inputs.poll(now_s, simulated=False)  # it may replace the other two's subscriptions
        self._outputs.poll(now_s, simulated=False)
        self._states.inputs.poll(now_s, simulated=False)

    def note(self, status: DiagnosticStatus) -> None:
        """Take a row that has not come through /diagnostics, however many others have."""
        self._keep(status, self._survey.now_s)

    def target_silence_s(self) -> float:
        """How long ago any target was last heard."""
        topics = (self._survey.topics[name] for name in self._target_topics())
        heard_s = (topic.heard[-1][0] for topic in topics if topic.heard)
        return self._survey.now_s - max(heard_s, default=-math.inf)

    def survey(self) -> Survey:
        """All that is known, as of the last poll."""
        survey = self._survey
        survey.settings = self.settings if self._node.count_publishers(SETTINGS_TOPIC) else None
        if self.settings is None:
            self._states.look_for_targets()
        estimator, survey.target_topics = self._states.estimator, self._target_topics()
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
        others = [
            (name, set(types))
            for name, types in sorted(self._node.get_topic_names_and_types())
            if name not in ours and self._node.count_publishers(name)
        ]
        survey.elsewhere = [name for name, types in others if "nav_msgs/msg/Odometry" in types]
        survey.sensors_elsewhere = [
            name
            for name, types in others
            if types & RANGE_TYPES and not name.endswith((MAP_TOPIC, *SENSOR_TOPICS.values()))
        ]
        scene = estimator.scene(self._ros_time_s(survey.now_s))
        survey.fault = scene if isinstance(scene, Fault) else scene.lost.get(estimator.names[0])
        survey.warnings = estimator.warnings()
        return survey

    def _target_topics(self) -> tuple[str, ...]:
        return tuple(stream.topic for stream in self._states.estimator.streams[1:])

    def _on_settings(self, status: DiagnosticStatus, _arrival_s: float) -> None:
        before = self.settings
        self.settings = NodeSettings.from_texts({pair.key: pair.value for pair in status.values})
        if self.settings and _wiring(self.settings) != (before and _wiring(before)):
            self._outputs.close()
            self._survey.topics.clear()
            self._watch_outputs()
            self._states.start_afresh(_wiring(self.settings)[0])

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
                self._keep(status, arrival_s)

    def _keep(self, status: DiagnosticStatus, heard_s: float) -> None:
        name = status.name.removeprefix(self._survey.full_name(""))
        values = {pair.key: pair.value for pair in status.values}
        self._survey.diagnostics[name] = Diagnostic(
            status.level[0], status.message, values, heard_s
        )


def _wiring(settings: NodeSettings) -> tuple[Sources, dict[str, str]]:
    names = ("targets", "target_source", "uav_twist_frame", "target_twist_frame")
    return replace(WATCHING, **{name: getattr(settings, name) for name in names}), settings.topics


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
