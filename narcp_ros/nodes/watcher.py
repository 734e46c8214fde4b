"""A node that only listens, and keeps a Survey of one drone's topics."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.context import Context
from rclpy.exceptions import InvalidNamespaceException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

from narcp_ros.bridges.ros_messages import generated_messages, stamp_seconds
from narcp_ros.core.faults import Fault
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sources import ONLOOKER
from narcp_ros.nodes import qos
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.state_topics import state_topics
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.tools.monitor.survey import (
    COMMAND_TOPIC,
    WINDOW_S,
    Diagnostic,
    Endpoint,
    Survey,
    Topic,
)

NAME_PREFIX = "narcp_watcher_"
POLL_S = 0.02
MAX_DIAGNOSTICS = 50


@contextlib.contextmanager
def watching(namespace: str) -> Iterator["Watcher"]:
    context = Context()
    try:
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = Node(
            f"{NAME_PREFIX}{os.getpid()}",
            namespace=f"/{namespace.strip('/')}",
            context=context,
            start_parameter_services=False,
        )
    except InvalidNamespaceException:
        raise NarcpError(
            f"{namespace!r} is no ROS namespace; use letters, digits and _, as in /drone_2."
        ) from None
    except RuntimeError as error:
        raise NarcpError(
            f"ROS refused to start ({first_line(error)}); check ROS_DOMAIN_ID."
        ) from error
    try:
        yield Watcher(node)
    finally:
        node.destroy_node()
        context.shutdown()


class Watcher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._survey = Survey(node.get_namespace(), {})
        self._estimator = Estimator(ONLOOKER)
        self._inputs = PolledInputs(node)
        self._simulated_s: float | None = None
        # `narcp fly` keeps its clock in its namespace.
        self._clocks = sorted({"/clock", self._survey.full_name("clock")})
        for name in self._clocks:
            self._inputs.add(Clock, name, qos.SENSOR, self._on_clock)
        topics = [
            *state_topics(self._estimator),
            (TwistStamped, COMMAND_TOPIC, qos.SENSOR, None),
            (Float64, "narcp/standoff", qos.SENSOR, None),
        ]
        if messages := generated_messages():
            topics.append((messages.Decision, "narcp/decision", qos.SENSOR, None))
        for kind, name, profile, feed in topics:
            package = kind.__module__.partition(".")[0]
            topic = self._survey.topics[name] = Topic(f"{package}/msg/{kind.__name__}")
            self._inputs.add(kind, name, _deep(profile), partial(self._on_message, topic, feed))
        self._inputs.add(DiagnosticArray, "/diagnostics", _deep(qos.SENSOR), self._on_diagnostics)

    def listen(self, seconds: float) -> Survey:
        """Listen for so long, and return the survey with all that is now known."""
        survey, until_s = self._survey, time.monotonic() + seconds
        while time.monotonic() < until_s:
            time.sleep(POLL_S)
            survey.now_s = time.monotonic()
            self._inputs.poll(survey.now_s, simulated=False)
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
        situation = self._estimator.situation(self._ros_time_s(survey.now_s))
        survey.fault = situation if isinstance(situation, Fault) else None
        survey.warnings = self._estimator.warnings()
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
        feed: Callable[[Any, float], None] | None,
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
