"""Subscribes to clouds and pictures as reliably as they are offered.

Fast DDS loses most best-effort messages of over 0.5 MB, and a reliable subscription does not hear
a best-effort publisher at all.
"""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from narcp_ros.nodes.distros import steady_clock

LOOK_S = 0.5
STAMP_BYTES = 12  # of a serialised message, up to the end of its header's stamp
Take = Callable[[bytes], None]


class LargeTopic:
    def __init__(self, node: Node, kind: Any, name: str, take: Take, depth: int) -> None:
        self._node, self._kind, self._name, self._take, self._depth = node, kind, name, take, depth
        self._subscriptions: dict[ReliabilityPolicy, Any] = {}
        self._last_stamp = b""
        self.match()

    def match(self) -> None:
        """The old subscription stays until the next call, so that a change leaves no gap."""
        node, subscriptions = self._node, self._subscriptions
        publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(self._name))
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        reliable = offered == {ReliabilityPolicy.RELIABLE}
        wanted = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        if wanted in subscriptions:
            self.close(but=wanted)
        else:
            profile = QoSProfile(depth=self._depth, reliability=wanted)
            subscriptions[wanted] = node.create_subscription(
                self._kind, self._name, self._on_message, profile, raw=True
            )

    def close(self, but: ReliabilityPolicy | None = None) -> None:
        for reliability in self._subscriptions.keys() - {but}:
            self._node.destroy_subscription(self._subscriptions.pop(reliability))

    def _on_message(self, data: Any) -> None:
        last, self._last_stamp = self._last_stamp, data[:STAMP_BYTES]
        if len(self._subscriptions) == 1 or self._last_stamp != last:
            self._take(data)


class LargeTopics:
    """Their messages come serialised, on the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.topics: list[LargeTopic] = []
        node.create_timer(LOOK_S, self._match, clock=steady_clock())

    def add(self, kind: Any, name: str, take: Take, depth: int = 2) -> None:
        self.topics.append(LargeTopic(self._node, kind, name, take, depth))

    def close(self) -> None:
        while self.topics:
            self.topics.pop().close()

    def _match(self) -> None:
        for topic in self.topics:
            topic.match()
