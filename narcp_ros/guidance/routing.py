"""The next point on the way to a place: the pilot is shown its error from that point.

Offsets are from the target. Near the place, each function returns the place itself.
"""

import cmath
import math

from narcp_ros.guidance.body import Body, clipped, unit, wrapped
from narcp_ros.guidance.easing import REACH_M

LEAD_RAD = 0.6  # how far ahead of the drone the way round is shown
LEAD_M = 4.0  # and the way along a line, to a pilot of the usual reach
UNDECIDED_RAD = 2.6  # beyond this either way round will do, so the one begun is kept
AXIS_M = 1.0  # this near to straight above, any way out is clear
KEEP_OUT_M = 2.5


class WayRound:
    """Leads round the target at the place's own distance."""

    def __init__(self) -> None:
        self._left_rad = 0.0

    def next(self, own: complex, place: complex) -> complex:
        radius_m, range_m = abs(place), abs(own)
        left_rad = wrapped(cmath.phase(place) - cmath.phase(own))
        if abs(left_rad) > UNDECIDED_RAD and left_rad * self._left_rad < 0:
            left_rad -= math.copysign(math.tau, left_rad)
        self._left_rad = left_rad
        in_sight_rad = math.acos(radius_m / range_m) if range_m > radius_m else 0.0
        lead_rad = max(LEAD_RAD, in_sight_rad, math.tau * (1 - range_m / min(AXIS_M, radius_m)))
        if (hidden_rad := abs(left_rad) - lead_rad) <= 0:
            return place
        # On the tangent, not on the circle: a chord would draw the drone inwards.
        outward_m = radius_m / math.cos(min(hidden_rad, LEAD_RAD))
        return outward_m * unit(cmath.phase(own) + math.copysign(lead_rad, left_rad))


def over_the_top(
    range_m: float, above_m: float, distance_m: float, height_m: float
) -> tuple[float, float]:
    """The distance and height to aim for, so that changing either does not cross the target."""
    clear_m = min(KEEP_OUT_M, 0.8 * math.hypot(distance_m, height_m))
    risen_m = clipped(above_m if height_m > 0 else -above_m, 0.0, clear_m)
    distance_m = max(distance_m, math.sqrt(clear_m**2 - risen_m**2))
    if range_m < (inner_m := 0.8 * clear_m):
        sign = math.copysign(1.0, above_m)
        least_m = min(abs(above_m), math.sqrt(inner_m**2 - range_m**2))
        height_m = sign * max(sign * height_m, least_m)
    return distance_m, height_m


def along_lane(own: complex, end: complex) -> complex:
    """Into the lane first, then past the target. The real axis is the way of the pass."""
    width_m = abs(end.imag)
    entered = clipped((own.imag / end.imag - 0.5) / 0.35, 0.0, 1.0)
    if entered == 1 or own.real > 0:
        return end
    return complex(min(end.real, width_m * (2 * entered - 1)), end.imag)


def along_line(own: Body, start: Body, end: Body, reach_m: float) -> Body:
    """A point of the straight line, a little ahead of the drone."""
    # A longer lead is faster, but each axis saturates by itself, so a slanting line bows.
    length_m, lead_m = start.distance_m(end), LEAD_M * math.sqrt(reach_m / REACH_M)
    if length_m <= lead_m:
        return end
    level, up = (end.at - start.at) / length_m, (end.z - start.z) / length_m
    gone_m = ((own.at - start.at) * level.conjugate()).real + (own.z - start.z) * up
    ahead_m = clipped(gone_m + lead_m, 0.0, length_m)
    return Body(start.at + ahead_m * level, start.z + ahead_m * up, end.yaw)
