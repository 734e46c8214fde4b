"""When to begin a period, so that it has a map that has only just been made.

A sensor as fast as the periods would otherwise wait half a period for its command, or a whole one.
"""

import math
import threading
from collections import deque
from itertools import pairwise
from statistics import median

KEPT = 9
LIKE_RATE = 0.05  # a sensor's period may differ from ours by this share
GAIN, MOST_SLIDE = 0.25, 0.04  # of the phase's error, and of a period


class SensorTiming:
    """Times are the steady clock's. One thread notes, and the control thread asks."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._stamps_s: dict[str, deque[float]] = {}
        self._leader: tuple[str, float] | None = None  # and when it was last mapped
        self._new = threading.Event()

    def note_mapped(self, sensor: str, stamp_s: float, now_s: float) -> None:
        """Its rate is judged by its stamps, which a busy computer does not disturb."""
        stamps_s = self._stamps_s.setdefault(sensor, deque(maxlen=KEPT))
        stamps_s.append(stamp_s)
        if self._last_s(now_s) is not None and self._leader and self._leader[0] != sensor:
            return
        gaps_s = [later - earlier for earlier, later in pairwise(stamps_s)]
        alike = len(gaps_s) > 3 and abs(median(gaps_s) / self._period_s - 1) < LIKE_RATE
        self._leader = (sensor, now_s) if alike else None
        self._new.set()

    def wait(self, now_s: float, most_s: float) -> None:
        """For a map that is due within `most_s`, or only just late."""
        self._new.clear()
        last_s = self._last_s(now_s)
        if last_s is not None and abs(last_s + self._period_s - now_s) < most_s:
            self._new.wait(most_s)

    def slide_s(self, began_s: float) -> float:
        """By how much to put off the next period, after one that began then."""
        if (last_s := self._last_s(began_s)) is None:
            return 0.0
        most_s = MOST_SLIDE * self._period_s
        return min(max(GAIN * math.remainder(last_s - began_s, self._period_s), -most_s), most_s)

    def _last_s(self, now_s: float) -> float | None:
        leader = self._leader
        return leader[1] if leader and now_s - leader[1] < 3 * self._period_s else None
