"""Where an orbit that is blocked takes up its circle again."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.core.state import Floats
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.way.outlook import Watched
from narcp_ros.guidance.way.room import Room

STEP_M, MOST_POINTS = 0.75, 120
MOST_RAD = 1.7 * math.pi
AHEAD_M, AHEAD_S = 6.0, 3.0  # of the circle, that must be free
CLEAR_POINTS = 3  # in a row, from the one at which it joins
INSIDE_COST, OUTSIDE_COST = 0.1, 0.2  # for each metre off the circle; inside it sees the target
BACK_COST, BACK_RAD, HUB_M = 15.0, (0.5, 0.9), 2.5  # of turning back, or crossing the middle


@dataclass(frozen=True)
class Circle:
    """From the point that is nearest to the drone."""

    centre: complex
    offset: complex
    z: float
    turn_radps: float

    @staticmethod
    def of(place: Body, target: Body) -> "Circle":
        offset = place.at - target.at
        return Circle(
            target.at, offset, place.z, ((place.velocity - target.velocity) / offset).imag
        )

    @property
    def speed_mps(self) -> float:
        return abs(self.turn_radps * self.offset)

    def onward(self, own: Floats, room: Room, watched: Watched | None) -> Floats | None:
        """The circle beyond what blocks it, shape (P, 3). None if it is free, or never opens."""
        radius_m = abs(self.offset)
        count = min(int(MOST_RAD * radius_m / STEP_M) + CLEAR_POINTS, MOST_POINTS)
        turns_rad = math.copysign(STEP_M / radius_m, self.turn_radps) * np.arange(count)
        at = self.centre + self.offset * np.exp(1j * turns_rad)
        points = np.column_stack([at.real, at.imag, np.full(count, self.z)])
        lifted = room.lifted(points, 0.1)
        free = room.at(lifted, 0.1) >= 0
        ahead = min(int(max(AHEAD_M, AHEAD_S * self.speed_mps) / STEP_M), count // 2)
        joins = room.along(own, lifted[2], 0.0) >= min(float(room.at(own, 0.0)), 0.0) - 0.05
        if joins and free[:ahead].all():
            return None
        if watched:  # what is unseen and hidden too is most likely indoors
            seeing = room.sight_m(points, watched.eyes[0], 2 * SIGHT_M) > SIGHT_M
            free &= seeing | ~room.unseen(points)
        first = max(int((~free[:ahead]).argmax()), ahead // 2)
        clear = np.convolve(free[first:], np.ones(CLEAR_POINTS), "valid") == CLEAR_POINTS
        return points[first + clear.argmax() + 1 :] if clear.any() else None

    def cost(self, points: Floats) -> Floats:
        """Of a metre at each, so that a way keeps near the circle and goes the right way round."""
        offsets = points[:, 0] + 1j * points[:, 1] - self.centre
        outside_m = np.abs(offsets) - abs(self.offset)
        back_rad = np.angle(offsets / cmath.rect(1, cmath.phase(self.offset)))
        back_rad *= -math.copysign(1.0, self.turn_radps)
        wrong = (BACK_RAD[0] < back_rad) & (back_rad < BACK_RAD[1]) | (np.abs(offsets) < HUB_M)
        off = np.maximum(OUTSIDE_COST * outside_m, -INSIDE_COST * outside_m)
        costs: Floats = np.minimum(off, 1.0) + BACK_COST * wrong
        return costs
