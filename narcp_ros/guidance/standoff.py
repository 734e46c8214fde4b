"""The stand-off: its valid values, and its rate as a pilot can estimate it."""

import math

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.support.errors import NarcpError

JUMP_MPS = 1.5  # a faster change is a new order, not a motion to follow
HOLD_S = 0.25  # the stand-off may arrive more slowly than decisions are made


def check_standoff(standoff_m: float) -> float:
    """Return the stand-off as a float, or refuse it."""
    try:
        value = float(standoff_m)
    except (TypeError, ValueError):
        value = math.nan
    if not 0 < value < math.inf:
        raise NarcpError(
            f"The stand-off must be a positive number of metres, not {standoff_m!r}; try 5."
        )
    return value


class StandoffRate:
    """Estimates the rate of N stand-offs from their successive values, ignoring jumps."""

    def __init__(self, standoff_m: Floats) -> None:
        self._last_m = standoff_m
        self._since_change_s = np.zeros_like(standoff_m)
        self.rate_mps = np.zeros_like(standoff_m)

    def update(self, standoff_m: Floats, dt_s: float) -> Floats:
        if dt_s <= 0:  # a paused clock tells nothing
            return self.rate_mps
        waited_s = self._since_change_s + dt_s
        if standoff_m.tolist() == self._last_m.tolist() and not any(self.rate_mps.tolist()):
            self._since_change_s = waited_s  # the usual case
            return self.rate_mps
        changed = standoff_m != self._last_m
        slope_mps = (standoff_m - self._last_m) / np.minimum(waited_s, max(dt_s, HOLD_S))
        fresh_mps = slope_mps * (np.abs(slope_mps) <= JUMP_MPS)
        self.rate_mps = np.where(changed, fresh_mps, self.rate_mps * (waited_s <= HOLD_S))
        self._since_change_s = waited_s * ~changed
        self._last_m = standoff_m
        return self.rate_mps
