"""Notices odometry whose twist disagrees with its change of position."""

import math

from narcp_ros.core.state import Vector

WINDOW_S = 0.5
TOLERANCE_M = 0.2
TOLERANCE_SHARE = 0.3  # of the distance flown; a twist turned by 17 degrees is this far off
TOLERANCE_NOISES = 5.0
UNSEEN_MPS2 = 1.5  # a long interval hides how the velocity changed
WARN_AFTER_S = 1.5  # anything shorter may be an estimator's correction
TRUST_AFTER_S = 3.0
MOVING_MPS = 1.0  # at rest, a twist is right in any frame


class TwistCheck:
    """Integrates the reported velocity and compares it with the path of the last moments."""

    def __init__(self) -> None:
        self._miss_m = [0.0, 0.0, 0.0]
        self._wrong_s = self._right_s = 0.0

    @property
    def trusted(self) -> bool:
        return self._wrong_s == 0

    @property
    def disagrees(self) -> bool:
        return self._wrong_s >= WARN_AFTER_S

    def update(self, miss_m: Vector, speed_mps: float, dt_s: float, noise_m: float) -> None:
        """`miss_m` is the change of position less the twist's integral, since the last message."""
        kept = math.exp(-dt_s / WINDOW_S)
        self._miss_m = [kept * old + new for old, new in zip(self._miss_m, miss_m, strict=True)]
        allowed_m = TOLERANCE_M + TOLERANCE_NOISES * noise_m + UNSEEN_MPS2 * dt_s**2
        allowed_m += TOLERANCE_SHARE * speed_mps * max(WINDOW_S, dt_s)
        if math.hypot(*self._miss_m) > allowed_m:
            self._wrong_s, self._right_s = self._wrong_s + dt_s, 0.0
        elif speed_mps > MOVING_MPS or not self.disagrees:
            self._right_s += dt_s
            if self._right_s > TRUST_AFTER_S:
                self._wrong_s = 0.0
