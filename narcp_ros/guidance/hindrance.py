"""What keeps the drone from its place, told soon but without flicker."""

import math

from narcp_ros.guidance.progress import HeldBy

OFF_M = 1.0  # further than this from its place, the drone must be getting nearer
GAIN_M, STALLED_S = 0.25, 3.0  # by so much, in so long
SHOWN_AFTER_S, GONE_AFTER_S = 1.0, 2.0
OVERRIDE_MEMORY_S, CREEPING_S = 2.0, 0.35

Holdup = tuple[HeldBy, str | None]  # with the target that is in the way, if one is
NOT_HELD: Holdup = (HeldBy.NOTHING, None)


class Hindrance:
    def __init__(self) -> None:
        self.cause = NOT_HELD
        self._changing_s = self._stalled_s = 0.0
        self._reference_m = math.inf
        self._override, self._override_age_s = NOT_HELD, math.inf

    def note_override(self, cause: Holdup) -> None:
        """The safety filter has changed the command. That matters only if the drone stalls."""
        self._override, self._override_age_s = cause, 0.0

    @property
    def is_creeping(self) -> bool:
        """Whether the filter is slowing it towards the unseen."""
        return self._override[0] is HeldBy.UNSEEN and self._override_age_s < CREEPING_S

    def stall(self, off_m: float, at_top_speed: bool, dt_s: float, share: float) -> Holdup:
        """Why it has long come no nearer, if so. A slow order owes only a `share` of the gain."""
        self._override_age_s += dt_s
        gained = off_m < self._reference_m - share * GAIN_M
        self._reference_m = off_m if gained else max(off_m, self._reference_m)
        self._stalled_s = 0.0 if gained or off_m < OFF_M else self._stalled_s + dt_s
        if self._stalled_s < STALLED_S:
            return NOT_HELD
        if self._override_age_s < OVERRIDE_MEMORY_S:
            return self._override
        return HeldBy.SPEED if at_top_speed else HeldBy.UNKNOWN, None

    def update(self, cause: Holdup, dt_s: float) -> None:
        """Take this period's cause."""
        self._changing_s = 0.0 if cause == self.cause else self._changing_s + dt_s
        brief = self.cause[0] in (HeldBy.NOTHING, HeldBy.UNSEEN)  # a creep is plainly over
        if self._changing_s >= (SHOWN_AFTER_S if brief else GONE_AFTER_S):
            self.cause, self._changing_s = cause, 0.0
