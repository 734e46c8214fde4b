"""One vehicle's parameters, refined from the windows of its flight as they come."""

from itertools import product

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle import SUBSTEP_S, Vehicle
from narcp_ros.estimation.response import (
    COMPARED_S,
    DELAY,
    JERK,
    LEVEL,
    VERTICAL,
    Windows,
    Work,
    least_squares,
)

SLOW_GUESS = Vehicle(0.75, 0.35, 2.0, 0.4, 0.5, 1.0, 6.0)
MIN_CHANGE = 0.15  # m/s or rad/s, root mean square; a window with less shows mostly noise
BATCH, KEPT = 4, 16  # windows: judged at once, and fitted to
HALF_LIFE_S = 20.0  # of a window's claim to be kept, which starts as the size of its change
WORSE = 2.0  # new windows that miss by so much more than the fitted ones call for a fit at once
FOLLOWED, ALL_FOLLOWED = 0.2, 0.08  # of the squared change, a fit may miss in any and on average
# What moving a parameter by its own size costs, as a miss of one sample in m/s. It keeps those
# that the windows say nothing about where they are.
INERTIA = 0.12
SETTLED_SHARE, ROUNDS = 0.04, 6
# No multicopter is slower, so motion that fits only such a vehicle is someone else's flying.
MAX_LAG_S, MIN_ACCELERATION_MPS2, MIN_JERK_MPS3 = 2.5, 0.5, 1.0

_PARTS = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])  # level, up and yaw
_LIMITS = [LEVEL, VERTICAL, JERK]


class VehicleStudy:
    """Windows that the estimate explains refine it. It takes a flight that contradicts it for a
    changed vehicle, as with a payload, only if that vehicle explains the next windows too. Someone
    else's flying follows no vehicle's answer to our commands, and so teaches nothing.

    Attributes:
        parameters: In the order of `Vehicle`'s fields.
        windows: How many the estimate has been fitted to so far.
    """

    def __init__(self, start: Floats) -> None:
        self.parameters, self.windows = start, 0
        self._kept: Windows | None = None
        self._new: list[Windows] = []
        self._rival: tuple[Floats, Windows] | None = None  # with the windows that showed it
        self._unfitted, self._usual_miss = 0, 0.0

    def take(self, window: Windows) -> Work[None]:
        self._new += [window] if _telling(window).any() else []
        if len(self._new) < BATCH:
            return
        new, self._new = Windows.join(self._new), []
        rival, self._rival = self._rival, None
        if self._kept:
            missed = yield from _missed_shares(new, self.parameters)
            if _all_followed(missed):
                self._keep(self._kept, new)
                as_usual = (missed * _sizes(new)).mean() < WORSE * self._usual_miss
                if not as_usual or self._unfitted >= min(self.windows, KEPT):
                    yield from self._refit()
                return
        if rival and (yield from _missed_shares(new, rival[0])).max() < FOLLOWED:
            self.parameters = rival[0]
            self._keep(rival[1], new)
            yield from self._refit()
        else:
            yield from self._explain(new)

    def _explain(self, new: Windows) -> Work[None]:
        """Look for any vehicle that these windows show."""
        start = yield from _best_start(new, self.parameters)
        found = yield from _fit(new, start, self.parameters)
        if not _all_followed((yield from _missed_shares(new, found))):
            return
        if not self._kept:
            self._kept, self.parameters, self.windows = new, found, len(new)
            return
        # It may be the same vehicle, only flown harder than before.
        both = Windows.join([self._kept, new])
        same = yield from _fit(both, found, self.parameters)
        missed = yield from _missed_shares(both, same)
        if _all_followed(missed[: -len(new)]) and _all_followed(missed[-len(new) :]):
            self.parameters, self._usual_miss = same, 0.0
            self._keep(self._kept, new)
        else:
            self._rival = found, new

    def _keep(self, old: Windows, new: Windows) -> None:
        both = Windows.join([old, new])
        claims = np.log2(_sizes(both)) / 2 + both.start_s / HALF_LIFE_S
        self._kept = both.take(np.sort(claims.argsort()[-KEPT:]))
        self._unfitted += len(new)

    def _refit(self) -> Work[None]:
        assert self._kept
        self.parameters = yield from _fit(self._kept, self.parameters, self.parameters)
        missed = yield from _missed_shares(self._kept, self.parameters)
        self._usual_miss = float((missed * _sizes(self._kept)).mean())
        self.windows, self._unfitted = self.windows + self._unfitted, 0


def _best_start(windows: Windows, known: Floats) -> Work[Floats]:
    """A limit that is never reached has no gradient, so these start from the one that was seen."""
    seen_mps2 = np.abs(np.diff(windows.measured[:, ::3, :3], axis=1)) / COMPARED_S[3]
    level_mps2 = max(np.linalg.norm(seen_mps2[..., :2], axis=2).max(), MIN_ACCELERATION_MPS2)
    tried = list(product((0.25, 0.5, 0.9), (0.03, 0.2, 0.4, 0.6), (2, 6)))
    starts = np.tile(known, (1 + len(tried), 1))
    starts[1:, [0, DELAY, JERK]] = np.multiply(tried, [1, 1, max(level_mps2, 2.0)])
    starts[1:, LEVEL], starts[1:, VERTICAL] = level_mps2, max(seen_mps2[..., 2].max(), 1.0)
    misses = yield from _misses(windows, starts)
    best: Floats = starts[(misses**2).sum(axis=(1, 2, 3)).argmin()]
    return best


def _all_followed(missed: Floats) -> bool:
    return bool(missed.max() < FOLLOWED and missed.mean() < ALL_FOLLOWED)


def _fit(windows: Windows, start: Floats, known: Floats) -> Work[Floats]:
    scale = np.maximum(known, 0.3)

    def residuals(parameters: Floats) -> Work[Floats]:
        misses = yield from _misses(windows, parameters)
        moved = INERTIA * np.log1p(np.abs(parameters - known) / scale) * np.sign(parameters - known)
        return np.hstack([misses.reshape(len(parameters), -1), moved])

    found = yield from least_squares(residuals, start, ROUNDS, SETTLED_SHARE)
    # Any limit above what the windows used fits as well, so it rises no further than that.
    velocity = (yield from windows.replay(found[None]))[0, :, :, :3]
    acceleration = np.diff(velocity, axis=1) / SUBSTEP_S
    level, jerk = acceleration[..., :2], np.diff(acceleration, axis=1) / SUBSTEP_S
    used = [np.linalg.norm(each, axis=2).max() for each in (level, acceleration[..., 2:], jerk)]
    found = found.copy()
    found[_LIMITS] = np.minimum(found[_LIMITS], np.maximum(known[_LIMITS], used))
    return found if _is_a_vehicle(found) else known


def _is_a_vehicle(parameters: Floats) -> bool:
    lag_s, _, acceleration_mps2, _, _, _, jerk_mps3 = parameters.tolist()
    slow = lag_s > MAX_LAG_S or acceleration_mps2 < MIN_ACCELERATION_MPS2
    return not (slow or jerk_mps3 < MIN_JERK_MPS3)


def _telling(windows: Windows) -> Bools:
    """Which parts of the motion change by more than noise, shape (W, 1, 4)."""
    telling: Bools = (windows.change**2).mean(axis=1, keepdims=True) @ _PARTS > MIN_CHANGE**2
    return telling


def _sizes(windows: Windows) -> Floats:
    sizes: Floats = ((windows.change * _telling(windows)) ** 2).sum(axis=(1, 2))
    return sizes


def _misses(windows: Windows, parameters: Floats) -> Work[Floats]:
    """Shape (K, W, samples, 4). Only those count that tell of the vehicle itself."""
    misses = yield from windows.misses(parameters)
    misses[..., :2] -= windows.shortfall.within(misses[..., :2])
    return misses * _telling(windows)


def _missed_shares(windows: Windows, parameters: Floats) -> Work[Floats]:
    misses = (yield from _misses(windows, parameters[None]))[0]
    shares: Floats = (misses**2).sum(axis=(1, 2)) / _sizes(windows)
    return shares
