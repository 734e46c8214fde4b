"""Subscriptions that are read when a decision needs them, not whenever a message comes.

An executor's wake-up costs far more than a message, so odometry at 1 kHz would starve the
commands. Here the middleware keeps the last few messages, and each period takes only those.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

Handler = Callable[[Any, float], None]  # a message, and the ROS time of its arrival


class _Unserved(ReentrantCallbackGroup):
    """Keeps its subscriptions out of the executor's wait set."""

    def can_execute(self, entity: Any) -> bool:
        return False


@dataclass
class _Input:
    topic: str
    subscription: Subscription
    depth: int
    handle: Handler
    number: int = 0  # of its last message, as the publisher counts


class PolledInputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._group = _Unserved()
        self._inputs: list[_Input] = []
        self._polled_steady_s = time.monotonic()
        self._on_other_publisher: dict[str, Callable[[], None]] = {}

    def add(self, kind: Any, topic: str, qos: QoSProfile, handle: Handler) -> None:
        subscription = self._node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group
        )
        self._inputs.append(_Input(topic, subscription, qos.depth, handle))

    def on_other_publisher(self, topic: str, note: Callable[[], None]) -> None:
        """Call `note` before a message that cannot be from the same publisher as the last.

        Counting publishers would also count idle and dead ones.
        """
        self._on_other_publisher[topic] = note

    def close(self) -> None:
        while self._inputs:
            self._node.destroy_subscription(self._inputs.pop().subscription)

    def poll(self, now_s: float, simulated: bool) -> None:
        """Hand over what has arrived, topic by topic in the order they were added."""
        steady_s, system_ns = time.monotonic(), time.time_ns()
        # The middleware notes arrivals by the system's clock, which may jump or not be ROS time.
        longest_wait_s = 0.0 if simulated else steady_s - self._polled_steady_s
        self._polled_steady_s = steady_s
        for source in self._inputs:
            subscription = source.subscription
            with subscription.handle:
                for _ in range(source.depth):  # bounded, however fast messages come
                    taken = subscription.handle.take_message(subscription.msg_type, False)
                    if taken is None:
                        break
                    message, info = taken
                    # Each publisher counts its own messages. Not every middleware tells.
                    before = source.number
                    source.number = info.get("publication_sequence_number") or 0
                    if 0 < source.number <= before and source.topic in self._on_other_publisher:
                        self._on_other_publisher[source.topic]()
                    waited_s = 1e-9 * (system_ns - (info["received_timestamp"] or system_ns))
                    source.handle(message, now_s - min(max(waited_s, 0.0), longest_wait_s))
