"""Log lines from the control thread, written by the executor.

rclpy's logger inspects the stack, which takes milliseconds, and blocks when nobody reads the
output. Neither may hold up a command.
"""

import math
import time
from collections import deque

from rclpy.node import Node

REPEAT_S = 5.0  # a flapping fault must not flood the log
MAX_WAITING = 100


class DeferredLog:
    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._waiting: deque[tuple[bool, str]] = deque(maxlen=MAX_WAITING)
        self._said_steady_s: dict[object, float] = {}
        self._wake = node.create_guard_condition(self.flush)

    def say(self, kind: object, text: str, warning: bool = True) -> None:
        """Queue a line, unless one of this kind was queued a moment ago."""
        if time.monotonic() - self._said_steady_s.get(kind, -math.inf) >= REPEAT_S:
            self._said_steady_s[kind] = time.monotonic()
            self._waiting.append((warning, text))
            self._wake.trigger()

    def flush(self) -> None:
        while self._waiting:
            warning, text = self._waiting.popleft()
            if warning:
                self._logger.warning(text)
            else:
                self._logger.info(text)
