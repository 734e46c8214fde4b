"""Which way a side of a target lies, from velocities that may be noisy."""

import cmath
import math

from narcp_ros.guidance.body import clipped, compass, unit
from narcp_ros.orders.fields import COMPASS_DEG

MOVING_MPS = 0.5
QUICK_RADPS = 1.5  # the natural frequency of the filter that follows turns
MEAN_S = 2.0  # the time constant of the mean velocity and of the scatter
TRUSTED_S = 1.0  # a shorter motion leaves no course behind
MAX_TURN_RADPS = 1.0
FROM_THE_FRONT_DEG = {"front": 0.0, "left": 90.0, "right": 90.0, "behind": 180.0}


class Course:
    """A target's direction of travel, or None while it stands.

    The quick estimate has no lag in a steady turn. It counts only when the speed is clear of
    the threshold by more than the velocities scatter; nearer to it, the slow mean decides.
    """

    def __init__(self, velocity: complex) -> None:
        self.direction: complex | None = None
        self.turn_radps = 0.0
        self._quick = self._mean = velocity
        self._variance = 0.0
        self._age_s = 0.0

    def update(self, velocity: complex, dt_s: float) -> None:
        dt_s = min(dt_s, 1 / QUICK_RADPS)  # the filter is stable up to here
        expected = self._quick * unit(self.turn_radps * dt_s)
        self._quick = expected - math.expm1(-2 * QUICK_RADPS * dt_s) * (velocity - expected)
        self._age_s += dt_s
        share = dt_s / min(self._age_s, MEAN_S) if dt_s else 0.0
        self._mean += share * (velocity - self._mean)
        self._variance += share * (abs(velocity - expected) ** 2 - self._variance)
        scatter_mps = math.sqrt(self._variance)
        if abs(self._quick) > MOVING_MPS + 2 * scatter_mps:
            self.direction = self._quick / abs(self._quick)
            missed_rad = clipped(cmath.phase(velocity * expected.conjugate()), -0.5, 0.5)
            turn_radps = self.turn_radps + QUICK_RADPS**2 * missed_rad * dt_s
            self.turn_radps = clipped(turn_radps, -MAX_TURN_RADPS, MAX_TURN_RADPS)
        else:
            moving = abs(self._mean) > MOVING_MPS + scatter_mps / 4
            self.direction = self._mean / abs(self._mean) if moving else None
            self.turn_radps *= math.exp(-2 * QUICK_RADPS * dt_s)
            if abs(self._quick) < MOVING_MPS - 2 * scatter_mps:  # clearly standing
                self.direction = None


class Side:
    """The direction from a target to one of its sides. A target that stops keeps its sides."""

    def __init__(
        self, name: str, angle_deg: float | None, sight: complex, velocity: complex
    ) -> None:
        self._by_compass = name in COMPASS_DEG
        self.course = Course(0j if self._by_compass else velocity)
        angle_deg = FROM_THE_FRONT_DEG.get(name, 0.0) if angle_deg is None else angle_deg
        self._by_course = unit(math.radians(-angle_deg if name == "right" else angle_deg))
        # A standing target's front is towards the drone, and its left is the drone's left.
        self._kept = compass(COMPASS_DEG[name]) if self._by_compass else -sight / self._by_course
        self._moving_s = 0.0

    def update(self, velocity: complex, dt_s: float) -> complex:
        if not self._by_compass:
            self.course.update(velocity, dt_s)
        if self.course.direction is None:
            self._moving_s = 0.0
            return self._kept
        self._moving_s += dt_s
        direction = self._by_course * self.course.direction
        if self._moving_s >= TRUSTED_S:
            self._kept = direction
        return direction
