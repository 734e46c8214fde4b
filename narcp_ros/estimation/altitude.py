"""A fix's altitude, whose slow changes are terrain, and whose steps and zero mean nothing."""

import math
import statistics

STEP_M = 1.0  # a smaller surprise is followed
STEP_SCATTERS = 6.0  # in median misses: four standard deviations
UNSURE, FADING_MPS = 1.5, 0.03  # a shift within so many of those may be noise, and fades
FIRST_MISSES, MISSES = 5, 30  # from which the scatter is known, and that are kept
MAX_CLIMB_MPS, MAX_SLOPE = 3.0, 0.7  # a hill is within one of these
LONG_CLIMB = 4  # misses in a row that show a climb, however fast
DYING = 0.5  # of the greatest miss in a row
UNDO_WITHIN = 3  # fixes
COAST_S = 3.0  # for which a climb is expected to go on unseen
GAP_S = 1.2  # after which anything may have been climbed unseen

UNDERGROUND_M = 1.0
ON_THE_GROUND_M = 10.0  # from the frame's zero
FAR_BELOW_M, FAR_ABOVE_M = 20.0, 8.0  # the drone
SLACK_M = 2.0  # by which the drone may be above its place, as when it trails a descent


class AltitudeSteps:
    """Takes the steps out of one receiver's altitudes.

    The start of a hill looks like a step. It is given back when the next fix goes the same way.
    """

    def __init__(self) -> None:
        self.shift_m = 0.0  # to add to an altitude
        self._misses_m: list[float] = []
        self._run_m: list[float] = []  # the last steps, which came in a row and went one way
        self._was_hill = False
        self._since = 0  # fixes since the last of them

    def take(
        self,
        rise_m: float,
        stray_m: float,
        dt_s: float,
        climb_mps: float,
        speed_mps: float,
        noise_m: float,
    ) -> float | None:
        """Update `shift_m`. Returns the rate of a climb that has just shown itself, if any.

        Args:
            rise_m: From the last altitude to this one.
            stray_m: From the last altitude to the estimate of it.
            climb_mps: As expected.
            speed_mps: Level.
            noise_m: The most that it is likely to be.
        """
        miss_m = rise_m - stray_m - climb_mps * min(dt_s, COAST_S)
        known = len(self._misses_m) >= FIRST_MISSES
        scatter_m = max(statistics.median(self._misses_m) if known else 0.0, 0.7 * noise_m)
        # Receivers often come back from a gap at another altitude, so no descent is taken on trust.
        unseen_m = MAX_CLIMB_MPS * max(dt_s - GAP_S, 0) * (miss_m > 0)
        allowed_m = max(STEP_M, STEP_SCATTERS * scatter_m) + unseen_m
        self._misses_m = [*self._misses_m[-MISSES:], abs(miss_m)]
        self._since += 1
        if abs(self.shift_m) < UNSURE * allowed_m and dt_s <= GAP_S:
            self.shift_m -= math.copysign(min(abs(self.shift_m), FADING_MPS * dt_s), self.shift_m)
        last_m = self._run_m[-1] if self._run_m and self._since <= UNDO_WITHIN else 0.0
        if abs(miss_m + last_m) < abs(miss_m) and abs(miss_m + last_m) <= allowed_m:
            self.shift_m, self._run_m = self.shift_m + last_m, []
            return None
        goes_on = self._since == 1 and miss_m * last_m > 0 and abs(miss_m) > allowed_m / 2
        # The end of a climb is a miss too, and so is an estimate's lag, but neither is a step.
        if min(abs(miss_m), abs(rise_m)) <= allowed_m and not goes_on:
            return None
        if abs(miss_m - self.shift_m) <= allowed_m and not goes_on:
            self.shift_m, self._run_m = 0.0, []
            return None
        rate_mps = climb_mps + miss_m / dt_s
        is_hill = abs(rate_mps) <= max(MAX_CLIMB_MPS, MAX_SLOPE * speed_mps)
        run_m = self._run_m if goes_on else []
        # A receiver that smooths a step sends ever smaller parts of it.
        dies_away = len(run_m) > 1 and abs(miss_m) < DYING * max(map(abs, run_m))
        is_long = len(run_m) + 1 >= LONG_CLIMB
        if not dies_away and (is_long or (goes_on and is_hill and self._was_hill)):
            self.shift_m += sum(run_m) if is_long else last_m
            self._run_m = []
            return rate_mps
        self.shift_m -= miss_m
        self._run_m, self._was_hill, self._since = [*run_m, miss_m], is_hill, 0
        return None


def is_on_the_ground(z: float, ground_z: float) -> bool:
    return max(ground_z - UNDERGROUND_M, -ON_THE_GROUND_M) <= z <= ON_THE_GROUND_M


class Datum:
    """Where a target is taken to be whose first altitude makes no sense beside the drone's.

    Its zero is set so that the drone keeps the height at which it began to follow. A zero that
    was lowered rises again, up to what the receiver says, rather than draw the drone down.
    """

    def __init__(self, z: float, own_z: float, ground_z: float) -> None:
        beside = z >= ground_z - UNDERGROUND_M and z >= own_z - FAR_BELOW_M
        self.is_believed = z <= own_z + FAR_ABOVE_M and (beside or is_on_the_ground(z, ground_z))
        self._shift_m = math.nan

    def shift_m(self, z: float, own_z: float, ground_z: float, height_m: float | None) -> float:
        """What to add to `z`. The drone is to be `height_m` above it; None if it is not in use."""
        if self.is_believed:
            return 0.0
        keeping_m = max(own_z - (height_m or 0.0), ground_z) - z
        if math.isnan(self._shift_m):
            if height_m is None:
                return keeping_m
            self._shift_m = keeping_m
        elif height_m is not None:
            self._shift_m = max(self._shift_m, min(keeping_m - SLACK_M, 0.0))
        return self._shift_m
