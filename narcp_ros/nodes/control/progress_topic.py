"""Typed progress on narcp/progress, or as JSON where our messages are not built."""

import json
import time
from types import ModuleType
from typing import Any

from geometry_msgs.msg import Point
from rclpy.node import Node
from std_msgs.msg import Header, String

from narcp_ros.bridges.ros_messages import stamp_seconds
from narcp_ros.guidance.progress import Progress
from narcp_ros.nodes import qos

EVERY_S = 0.1
POINTS = ("place", "anchor")


def _fields(progress: Progress) -> dict[str, Any]:
    step = progress.current
    return {
        "order_id": progress.order_id,
        "order": json.dumps(progress.order.to_json()) if progress.order else "",
        "step": progress.step,
        "verb": step.verb if step else "",
        "target": progress.target or "",
        "has_place": progress.place is not None,
        "place": progress.place,
        "heading_rad": float(progress.heading_rad),
        "has_anchor": progress.anchor is not None,
        "anchor": progress.anchor,
        "distance_m": float(progress.distance_m),
        "state": int(progress.state),
        "held_by": int(progress.held_by),
        "blocker": progress.blocker or "",
    }


def progress_message(messages: ModuleType, progress: Progress, header: Header) -> Any:
    fields = _fields(progress)
    for name in POINTS:
        x, y, z = map(float, fields[name] or (0, 0, 0))
        fields[name] = Point(x=x, y=y, z=z)
    return messages.Progress(header=header, **fields)


class ProgressTopic:
    def __init__(self, node: Node, messages: ModuleType | None, period_s: float) -> None:
        self._messages, self._period_s = messages, period_s
        kind, name = (messages.Progress, "progress") if messages else (String, "progress_json")
        self._publisher = node.create_publisher(kind, f"narcp/{name}", qos.LATCHED)
        self._told: tuple[object, float] = (None, 0.0)  # what, and when

    def publish(self, header: Header, progress: Progress) -> None:
        """Call it each period."""
        (key, told_s), now_s = self._told, time.monotonic()
        if progress.key == key and now_s - told_s < EVERY_S - self._period_s / 2:
            return
        self._told = progress.key, now_s
        if self._messages:
            self._publisher.publish(progress_message(self._messages, progress, header))
        else:
            fields = {"stamp_s": stamp_seconds(header.stamp), **_fields(progress)}
            self._publisher.publish(String(data=json.dumps(fields)))
