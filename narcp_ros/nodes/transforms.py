"""Sensors' mounts from tf2, where ROS has it."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from narcp_ros.core.rotation import Quaternion, Triple


class Tf2Mounts:
    """It listens only once it is asked, because /tf is busy and most drones do not need it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._tf2: Any = import_module("tf2_ros") if find_spec("tf2_ros") else None
        self._buffer: Any = None

    def __call__(self, body: str, frame: str, stamp_s: float) -> tuple[Triple, Quaternion] | None:
        """That frame in the body's: at the stamp, as a gimbal needs, or else the newest."""
        if self._tf2 is None or not body:
            return None
        if self._buffer is None:
            self._buffer = self._tf2.Buffer()
            self._listener = self._tf2.TransformListener(self._buffer, self._node)
        for time in (Time(nanoseconds=max(round(stamp_s * 1e9), 0)), Time()):
            with suppress(self._tf2.TransformException):
                found = self._buffer.lookup_transform(body, frame, time).transform
                at, q = found.translation, found.rotation
                return (at.x, at.y, at.z), (q.x, q.y, q.z, q.w)
        return None
