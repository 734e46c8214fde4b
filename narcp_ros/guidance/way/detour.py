"""The long way to a goal: when to ask for one, and when to give it up."""

from concurrent.futures import Future

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.planner import Ask, Planner
from narcp_ros.guidance.way.room import Room, length
from narcp_ros.guidance.way.search import Cost

CHECKED_M = 30.0  # of a way, that are held against each new map
SURELY_STRAIGHT_M = 15.0  # a longer line may meet what the map no longer holds
SQUEEZE_M = 0.45  # that a way may lack before it is planned anew: the lead finds the room
MOVED_M = 1.5  # of the goal
SOONEST_S, LATEST_S, RETRY_S = 0.3, 4.0, 4.0
STUCK_S, STUCK_M = 3.0, 0.4
IMPASSABLE_S, MOST_IMPASSABLE = 60.0, 32
WARY_M = 80.0  # flown in vain, after which it tries to climb what has no known top


class Detour:
    """Call `update` once a period.

    Attributes:
        path: What is left of it. None while the way is straight, or not yet known.
        no_way: Whether the last plan found none.
    """

    def __init__(self, planner: Planner) -> None:
        self.path: Path | None = None
        self.no_way = False
        self._planner = planner
        self._awaited: Future[Path | None] | None = None
        self._goal = np.zeros(3)  # of the last plan
        self._time_s, self._asked_s = 0.0, -np.inf
        self._impassable: list[tuple[float, Floats]] = []  # until when, and where
        self._still: tuple[float, Floats] | None = None  # since when, and where
        self._last: Floats | None = None
        self._in_vain_m = 0.0

    @property
    def awaited(self) -> bool:
        return self._awaited is not None

    def drop(self) -> None:
        self.path, self.no_way, self._awaited, self._in_vain_m = None, False, None, 0.0

    def update(
        self, room: Room, at: Floats, goal: Floats, dt_s: float, cost: Cost | None = None
    ) -> None:
        """With a further `cost`, it plans even where the straight line is free."""
        self._time_s += dt_s
        last, self._last = self._last, at
        if self._awaited and self._awaited.done():
            self.path, self._awaited = self._awaited.result(), None
            self.no_way = self.path is None
        self._impassable = [each for each in self._impassable if each[0] > self._time_s]
        if not (cost or self._impassable) and self._is_straight(room, at, goal):
            return self.drop()
        if self.path:
            self.path = self.path.left_from(at)
        if last is not None:
            self._in_vain_m += float(length(at - last) + length(goal - at) - length(goal - last))
        if self._is_due(room, goal) and not (self._awaited or self._planner.busy):
            impassable = np.array([point for _, point in self._impassable]).reshape(-1, 3)
            ask = Ask(room, at, goal, self.path, impassable, self._in_vain_m < WARY_M, cost)
            self._awaited, self._goal, self._asked_s = self._planner.plan(ask), goal, self._time_s
        return None

    def watch(self, own: Floats, bound_for: Floats | None) -> None:
        """A way on which the drone comes no further is impassable, whatever the map says."""
        since_s, there = self._still or (self._time_s, own)
        if bound_for is None or length(own - there) > STUCK_M:
            self._still = None
        elif self._time_s - since_s < STUCK_S:
            self._still = since_s, there
        else:
            towards = (bound_for - own) / max(float(length(bound_for - own)), 1e-9)
            self._impassable.append((self._time_s + IMPASSABLE_S, own + 1.5 * towards))
            del self._impassable[:-MOST_IMPASSABLE]
            self._still, self._asked_s = None, -np.inf

    def _is_straight(self, room: Room, at: Floats, goal: Floats) -> bool:
        far_m = float(length(goal - at))
        if far_m > SURELY_STRAIGHT_M and (self.path or self.no_way or room.limits.keep_out):
            return False
        end = at + (goal - at) * CHECKED_M / max(far_m, CHECKED_M)
        ends_m = float(room.at(np.array([at, end if far_m > CHECKED_M else goal]), 0.0).min())
        if far_m > CHECKED_M or (ends_m < -SQUEEZE_M and far_m > 3.0):
            ends_m = float(room.at(at, 0.0))
        needed_m = min(ends_m, 0.0) - (0.05 if self.path or self.no_way else SQUEEZE_M)
        return bool(room.along(at, end, 0.0) >= max(needed_m, 0.3 - room.needed_m))

    def _is_due(self, room: Room, goal: Floats) -> bool:
        waited_s, moved = self._time_s - self._asked_s, length(goal - self._goal) > MOVED_M
        if self.no_way:
            return bool(waited_s >= (RETRY_S / 4 if moved else RETRY_S))
        if waited_s < SOONEST_S:
            return False
        if not self.path or moved or waited_s >= LATEST_S:
            return True
        points = self.path.sampled(1.0, CHECKED_M)
        return bool(room.along(points[1:-1], points[2:], 0.0).min(initial=0.0) < -SQUEEZE_M)
