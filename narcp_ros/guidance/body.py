"""One drone, target or place. Level vectors are complex numbers: east + north * 1j.

Each flight has its own order and memory, so this geometry runs row by row on plain numbers,
which for one row is also many times quicker than numpy.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

from narcp_ros.orders.fields import COMPASS_DEG
from narcp_ros.orders.order import Order

LEFT = 1j  # multiplying by it turns a level vector to the left
OFF_THE_NOSE = {"forward": 1, "back": -1, "left": LEFT, "right": -LEFT}


@dataclass(slots=True)
class Body:
    at: complex
    z: float
    yaw: float
    velocity: complex = 0j
    climb: float = 0.0
    yaw_rate: float = 0.0

    @staticmethod
    def of(row: Sequence[float]) -> "Body":
        """From a row of `States.to_array`."""
        x, y, z, east, north, up, yaw, yaw_rate = row
        return Body(complex(x, y), z, yaw, complex(east, north), up, yaw_rate)

    def row(self) -> tuple[float, ...]:
        level = (self.velocity.real, self.velocity.imag)
        return (self.at.real, self.at.imag, self.z, *level, self.climb, self.yaw, self.yaw_rate)

    @property
    def position(self) -> tuple[float, float, float]:
        return self.at.real, self.at.imag, self.z

    @property
    def speed_mps(self) -> float:
        return math.hypot(abs(self.velocity), self.climb)

    def at_rest(self) -> "Body":
        return Body(self.at, self.z, self.yaw)

    def distance_m(self, other: "Body") -> float:
        return math.hypot(abs(other.at - self.at), other.z - self.z)


def unit(angle_rad: float) -> complex:
    return cmath.rect(1.0, angle_rad)


def wrapped(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def clipped(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def capped(vector: complex, length: float) -> complex:
    return vector if abs(vector) <= length else vector * (length / abs(vector))


def compass(heading_deg: float) -> complex:
    """North is +y, and headings run clockwise."""
    return unit(math.radians(90 - heading_deg))


def turn_rad(step: Order, yaw: float = 0.0) -> float:
    """A step's angle, counter-clockwise. To a heading, it is the short way from `yaw`."""
    if step.heading_deg is not None:
        return cmath.phase(compass(step.heading_deg) / unit(yaw))
    return math.radians(step.angle_deg or 0.0) * (1 if step.direction == "left" else -1)


def moved(start: Body, step: Order) -> Body:
    """Where a move or a turn ends. Its defaults are filled in."""
    if step.verb == "turn":
        return Body(start.at, start.z, wrapped(start.yaw + turn_rad(step, start.yaw)))
    if step.altitude_m is not None:
        return Body(start.at, step.altitude_m, start.yaw)
    level: complex
    if step.direction in ("up", "down"):
        slope_rad = math.radians(90.0 if step.slope_deg is None else step.slope_deg)
        level, up = math.cos(slope_rad), math.sin(slope_rad) * (1 if step.direction == "up" else -1)
    elif step.direction in COMPASS_DEG:
        level, up = compass(COMPASS_DEG[step.direction]) / unit(start.yaw), 0.0
    else:
        level = (
            OFF_THE_NOSE[str(step.direction)] if step.angle_deg is None else unit(turn_rad(step))
        )
        up = 0.0
    length_m = step.distance_m or 0.0
    return Body(start.at + length_m * level * unit(start.yaw), start.z + length_m * up, start.yaw)
