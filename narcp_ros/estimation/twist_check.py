"""Notices odometry whose twist disagrees with its change of position."""

import math

from narcp_ros.core.state import State

WINDOW_S = 1.0
MAX_GAP_S = 0.6  # a longer silence hides how the velocity changed
TOLERANCE_MPS = 0.3
TOLERANCE_SHARE = 0.3  # of the distance flown; a twist turned by 17 degrees is this far off
WINDOWS_IN_A_ROW = 2  # one alone may be an estimator's reset


class TwistCheck:
    """Integrates the reported velocity and compares it with the path, a second at a time."""

    def __init__(self) -> None:
        self._last: tuple[float, State] | None = None
        self._start: tuple[float, State] | None = None
        self._integral_m = [0.0, 0.0, 0.0]
        self._bad_windows = 0

    @property
    def disagrees(self) -> bool:
        return self._bad_windows >= WINDOWS_IN_A_ROW

    def update(self, state: State, stamp_s: float) -> None:
        last, self._last = self._last, (stamp_s, state)
        if last and self._start and 0 < (dt_s := stamp_s - last[0]) <= MAX_GAP_S:
            for axis in range(3):
                self._integral_m[axis] += (last[1].velocity[axis] + state.velocity[axis]) * dt_s / 2
            start_s, start = self._start
            if stamp_s - start_s < WINDOW_S:
                return
            moved_m = [b - a for a, b in zip(start.position, state.position, strict=True)]
            allowed_m = max(
                TOLERANCE_MPS * (stamp_s - start_s), TOLERANCE_SHARE * math.hypot(*moved_m)
            )
            bad = math.dist(moved_m, self._integral_m) > allowed_m
            self._bad_windows = self._bad_windows + 1 if bad else 0
        self._start, self._integral_m = self._last, [0.0, 0.0, 0.0]
