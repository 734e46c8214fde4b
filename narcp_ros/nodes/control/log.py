"""Log lines from the control thread, written by the executor.

rclpy's logger inspects the stack, which takes milliseconds, and blocks when nobody reads the
output. Neither may hold up a command.
"""

import math
import re
import time
from collections import deque

from rclpy.node import Node

REPEAT_S = 5.0  # a flapping fault must not flood the log
SETTLE_S = 1.0  # but the present state is never left unsaid for longer
MAX_WAITING = 100


def _kind(text: str) -> str:
    """Without its numbers: a growing age is no new state."""
    return re.sub(r"(?<![\w/])[-+]?\d[\d.]*", "", text)


class DeferredLog:
    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._waiting: deque[tuple[bool, str]] = deque(maxlen=MAX_WAITING)
        self._said_steady_s: dict[object, float] = {}
        self._last: tuple[object, float] = (None, -math.inf)  # the last line's kind, and when
        self._wake = node.create_guard_condition(self.flush)

    def say(self, kind: object, text: str, warning: bool = True) -> None:
        """Queue a line, unless one of this kind was queued a moment ago."""
        if time.monotonic() - self._said_steady_s.get(kind, -math.inf) >= REPEAT_S:
            self._queue(kind, text, warning)

    def state(self, text: str, warning: bool) -> None:
        """Call it every period, to keep the present state as the last line."""
        kind = _kind(text)
        last_kind, last_steady_s = self._last
        if kind != last_kind:
            if time.monotonic() - last_steady_s >= SETTLE_S:
                self._queue(kind, text, warning)
            else:
                self.say(kind, text, warning)

    def _queue(self, kind: object, text: str, warning: bool) -> None:
        self._said_steady_s[kind] = steady_s = time.monotonic()
        self._last = kind, steady_s
        self._waiting.append((warning, text))
        self._wake.trigger()

    def end(self, text: str) -> None:
        """Write what waits, and this as the last line."""
        if self._last[0] != _kind(text):
            self._queue(None, text, warning=False)
        self.flush()

    def flush(self) -> None:
        while self._waiting:
            warning, text = self._waiting.popleft()
            if warning:
                self._logger.warning(text)
            else:
                self._logger.info(text)
