"""Gives orders to a policy node, and hears what it says of them."""

import time
from collections import deque
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool

from narcp_ros.bridges.ros_messages import generated_services
from narcp_ros.nodes import qos
from narcp_ros.nodes.plain_orders import PlainOrderClient
from narcp_ros.orders.meaning import MAX_TEXT_LENGTH
from narcp_ros.orders.stops import calls_for_hold
from narcp_ros.support.console import printable
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.presence import listed, running_nodes
from narcp_ros.tools.monitor.survey import SETTINGS_TOPIC, NodeSettings

READING_S = 600.0  # the first words may have to wait while the reader is compiled
LOOK_S = 0.05
ECHO_S = 0.3  # for narcp/readback to follow a service's answer
SETTINGS_S = 3.0  # after which it goes on without the targets' names
MAX_SENT = 4000  # characters; enough for the node to see that text is too long


class Speaker:
    def __init__(self, node: Node, wait_s: float) -> None:
        self._said: deque[str] = deque()
        node.create_subscription(String, "narcp/readback", self._on_readback, qos.RELIABLE)
        self.stops_by_others = 0  # so far
        self._unechoed: deque[str] = deque(maxlen=64)  # our own words, until narcp/heard has them
        node.create_subscription(String, "narcp/heard", self._on_heard, qos.RELIABLE)
        self._settings: NodeSettings | None = None
        node.create_subscription(DiagnosticStatus, SETTINGS_TOPIC, self._on_settings, qos.LATCHED)
        self._orders: Any = (
            node.create_client(services.GiveOrder, "narcp/give_order")
            if (services := generated_services())
            else PlainOrderClient(node)
        )
        self._confirmations = node.create_client(SetBool, "narcp/confirm")
        if not all(each.wait_for_service(wait_s) for each in (self._orders, self._confirmations)):
            here = listed(running_nodes())
            raise NarcpError(
                f"No policy node answered in {node.get_namespace()} for {wait_s:g} s; start one, "
                "and check --namespace and ROS_DOMAIN_ID." + f" Here runs {here}." * bool(here)
            )
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._calls: list[tuple[Any, float]] = []  # not yet answered, each with when it was made
        self._answered_s = 0.0

    @property
    def targets(self) -> tuple[str, ...]:
        return self._settings.targets if self._settings else ()

    def await_targets(self) -> None:
        give_up_s = time.monotonic() + SETTINGS_S
        while not self._settings and time.monotonic() < give_up_s:
            self._executor.spin_once(timeout_sec=LOOK_S)

    def order(self, words: str, check_only: bool) -> Any:
        """Waits for the response of GiveOrder."""
        return self._awaited(self.send_order(words, check_only))

    def confirm(self, fly: bool) -> Any:
        """Waits for the response of SetBool."""
        return self._awaited(self.send_confirmation(fly))

    def send_order(self, words: str, check_only: bool = False) -> Any:
        # A ROS string cannot hold a NUL, or bytes that are not text.
        words = words[:MAX_SENT].encode(errors="replace").decode().replace("\0", "\x01")
        if not check_only:
            self._unechoed.append(printable(words[: MAX_TEXT_LENGTH + 1]))
        return self._send(self._orders, words=words, check_only=check_only)

    def send_confirmation(self, fly: bool) -> Any:
        return self._send(self._confirmations, data=fly)

    def is_busy(self) -> bool:
        return bool(self._calls) or time.monotonic() < self._answered_s + ECHO_S

    def listen(self) -> list[str]:
        """Wait a moment, and return what the node has said."""
        self._executor.spin_once(timeout_sec=LOOK_S)
        if self._calls:
            self._answered_s = time.monotonic()
            overdue = self._answered_s > self._calls[0][1] + READING_S
            self._calls = [call for call in self._calls if not call[0].done()]
            if self._calls and (overdue or not self._orders.service_is_ready()):
                raise NarcpError("The policy node did not answer; see its log, and `narcp doctor`.")
        return [self._said.popleft() for _ in range(len(self._said))]

    def _on_readback(self, message: String) -> None:
        self._said.append(message.data)

    def _on_heard(self, message: String) -> None:
        if message.data in self._unechoed:
            self._unechoed.remove(message.data)
        else:
            self.stops_by_others += calls_for_hold(message.data, self.targets, None)

    def _on_settings(self, message: DiagnosticStatus) -> None:
        self._settings = NodeSettings.from_texts({pair.key: pair.value for pair in message.values})

    def _send(self, client: Any, **request: Any) -> Any:
        future = client.call_async(client.srv_type.Request(**request))
        self._calls.append((future, time.monotonic()))
        return future

    def _awaited(self, future: Any) -> Any:
        while not future.done():
            self.listen()
        return future.result()
