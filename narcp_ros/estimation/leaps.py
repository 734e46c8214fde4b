"""What follows from positions that no motion explains: a leap, or two publishers at once."""

import math

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import Vector
from narcp_ros.estimation.estimate import ZERO, added

SMALL_SHARE = 0.4  # of the stand-off
SETTLE_S = 0.2  # the least hover after a leap
FORGET_S = 30.0  # until then, the place before a small leap is still avoided
RIVAL_SIGNS, RIVAL_WINDOW_S, RIVAL_GONE_S = 3, 5.0, 2.5


class Leaps:
    """The leaps of one topic, added up, so that one can undo another. Times are arrivals."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.offset_m: Vector = ZERO
        self._last_s, self._last_m = -math.inf, 0.0
        self._signs_s: list[float] = []
        self._rival_s, self._rival_m = -math.inf, 0.0

    @property
    def size_m(self) -> float:
        return math.hypot(*self.offset_m)

    def are_undone_by(self, leap_m: Vector, error_m: float) -> bool:
        return math.hypot(*added(self.offset_m, leap_m)) < min(error_m, self.size_m / 2)

    def add(self, leap_m: Vector, error_m: float, now_s: float) -> None:
        """`error_m` is how well the leap is known."""
        before_m, undone = self.size_m, self.are_undone_by(leap_m, error_m)
        self.offset_m = added(self.offset_m, leap_m)
        self._last_s, self._last_m = now_s, math.hypot(*leap_m)
        if undone:
            if self.size_m < before_m / 4:
                self.note_rival(before_m, now_s)
            self.accept()

    def retract(self, leap_m: Vector) -> None:
        """It was motion after all."""
        if self.size_m:
            self.offset_m = added(self.offset_m, leap_m, -1)

    def accept(self) -> None:
        self.offset_m = ZERO

    def note_rival(self, apart_m: float, now_s: float, signs: int = 1) -> None:
        """A sign that two publishers share the topic."""
        self._signs_s = [*self._signs_s, *[now_s] * signs][-RIVAL_SIGNS:]
        if len(self._signs_s) == RIVAL_SIGNS and now_s - self._signs_s[0] <= RIVAL_WINDOW_S:
            self._rival_s, self._rival_m = now_s, apart_m

    def has_rival(self, now_s: float) -> bool:
        return now_s - self._rival_s < RIVAL_GONE_S

    def waiting(self, leap_m: float) -> Fault:
        return Fault(
            Reason.STATE_LEAP,
            f"{self._topic}: its position leapt by {leap_m:.1f} m; waiting for the next.",
        )

    def fault(self, now_s: float, standoff_m: float) -> Fault | None:
        if self.has_rival(now_s):
            return Fault(
                Reason.TWO_PUBLISHERS,
                f"{self._topic}: its positions alternate, {self._rival_m:.1f} m apart, as from two "
                "publishers; stop one, or give each target a name in the parameter targets.",
            )
        if self._last_s == -math.inf:
            return None
        if self.size_m > SMALL_SHARE * standoff_m:
            return Fault(
                Reason.STATE_LEAP,
                f"{self._topic}: its position leapt by {self.size_m:.1f} m; if it is right now, "
                "call narcp/enable with true or give an order. To allow leaps, set accept_leaps.",
            )
        if now_s - self._last_s < SETTLE_S:
            return self.waiting(self._last_m)
        if now_s - self._last_s > FORGET_S:
            self.accept()
            self._last_s = -math.inf
        return None
