"""Tells a position that is only the last one held from that of something which stands still.

Relays, drivers and loggers often send positions faster than they are measured. Such a copy is
exactly equal to the one before it, and says nothing of where the sender is at its new stamp.
`Repeats` applies the rule to messages as they come, and `held_rows` to a logged series.
"""

import math
from collections import deque
from enum import Enum, auto

import numpy as np

from narcp_ros.core.state import Bools, Floats, Vector

LONGEST_HOLD_S = 1.2  # a little more than a receiver at 1 Hz needs
PATIENCE = 1.5  # in intervals between changes
INTERVALS = 4  # that are remembered
CADENCE_CHANGES = 16
MOVING_MPS = 0.3


def hold_limit_s(interval_s: float, speed_mps: float | None, longest_s: float) -> float:
    """For how long after its first appearance a repeated position is only held.

    A speed that comes with the position settles it. Without one, a position that outlasts the
    usual interval between changes is that of something which has stopped.
    """
    if speed_mps is None:
        return min(PATIENCE * interval_s, longest_s)
    return longest_s if speed_mps > MOVING_MPS else 0.0


class Novelty(Enum):
    NEW = auto()
    HELD = auto()  # no measurement
    UNCHANGED = auto()  # for longer than a hold lasts


class Repeats:
    """One source's positions, in the order of their stamps, and exactly as it sent them."""

    def __init__(self, longest_s: float = LONGEST_HOLD_S, usual_s: float = 0.0) -> None:
        """`usual_s` is the interval between measurements to assume, until some are seen."""
        self.longest_s, self._usual_s = longest_s, usual_s
        self.changes = 0  # in a row, each soon enough to show an interval
        self.changed_s = -math.inf
        self._recent: deque[tuple[float, ...]] = deque(maxlen=3)
        self._intervals_s: deque[float] = deque(maxlen=INTERVALS)

    @property
    def interval_s(self) -> float:
        """The longest of the recent intervals between measurements."""
        return max(self._intervals_s, default=self._usual_s)

    @property
    def has_changed(self) -> bool:
        return len(self._recent) > 1

    def has_seen(self, position: Vector) -> bool:
        return tuple(position) in self._recent

    def take(self, position: Vector, stamp_s: float, speed_mps: float | None = None) -> Novelty:
        place, recent, for_s = tuple(position), self._recent, stamp_s - self.changed_s
        if recent and place == recent[-1]:
            limit_s = hold_limit_s(self.interval_s, speed_mps, self.longest_s)
            moved = self.has_changed if speed_mps is None else self.changes > 0
            return Novelty.HELD if moved and for_s <= limit_s else Novelty.UNCHANGED
        if len(set(recent)) == 3 and place == recent[1] and for_s < self.interval_s / 4:
            return Novelty.HELD  # a copy that the next measurement has overtaken
        if 0 < for_s <= self.longest_s:
            # The first position may have been held before anyone listened.
            self._intervals_s.append(for_s if self.changes else max(for_s, self._usual_s))
            self.changes += 1
        else:
            self.changes = 0
        recent.append(place)
        self.changed_s = stamp_s
        return Novelty.NEW


class Cadence:
    """Finds when a sensor measured, behind a relay that keeps another pace and stamps anew.

    That was between the last copy and the first message with the new position. Within those
    bounds, the sensor is taken to keep its mean interval.
    """

    def __init__(self) -> None:
        self._first_heard_s: deque[float] = deque(maxlen=CADENCE_CHANGES)
        self._measured_s = -math.inf

    def interrupt(self) -> None:
        self._first_heard_s.clear()

    def measured_s(self, stamp_s: float, copied_s: float | None) -> float:
        """For a new position. `copied_s` is the stamp before it, if that was a copy's."""
        heard_s = self._first_heard_s
        heard_s.append(stamp_s)
        if copied_s is not None and len(heard_s) > 2:
            due_s = self._measured_s + (stamp_s - heard_s[0]) / (len(heard_s) - 1)
            stamp_s = min(max(due_s, copied_s), stamp_s)
        self._measured_s = stamp_s
        return stamp_s


def held_rows(
    time_s: Floats,
    position: Floats,
    velocity: Floats | None = None,
    longest_s: float = LONGEST_HOLD_S,
) -> Bools:
    """Which rows of a log only hold an earlier row's position. The others are measurements.

    Args:
        time_s: Shape (N,), rising.
        position: Shape (N, axes), and so is `velocity`.
    """
    held = np.zeros(len(time_s), dtype=bool)
    repeated = np.r_[False, (position[1:] == position[:-1]).all(axis=1)][: len(time_s)]
    firsts = np.flatnonzero(~repeated)
    if len(firsts) < 2:
        return held
    lasted_s = np.diff(time_s[firsts])
    # With hindsight, the intervals that follow a position count as well as those before it.
    known_s = np.pad(lasted_s * (lasted_s <= longest_s), (INTERVALS, INTERVALS + 1))
    around_s = np.lib.stride_tricks.sliding_window_view(known_s, 2 * INTERVALS + 1)
    rows = np.flatnonzero(repeated)
    runs = np.searchsorted(firsts, rows) - 1
    speeds = [None] * len(rows) if velocity is None else np.linalg.norm(velocity[rows], axis=1)
    limits_s = [
        hold_limit_s(interval_s, speed_mps, longest_s)
        for interval_s, speed_mps in zip(around_s.max(axis=1)[runs].tolist(), speeds, strict=True)
    ]
    held[rows] = time_s[rows] - time_s[firsts[runs]] <= limits_s
    return held
