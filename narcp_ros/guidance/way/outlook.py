"""Where a place and its target will be in the next seconds, if the target goes straight on."""

import cmath
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.following import Follow, Orbit
from narcp_ros.guidance.steps import Step
from narcp_ros.guidance.way.room import Room, length

TIMES_S = np.array([0.0, 0.15, 0.3, 0.5, 0.75, 1.05, 1.35, 1.7, 2.1, 2.5, 3.0])
STEPS_S = np.diff(TIMES_S)
WATCHING = ("follow", "approach", "orbit")  # the steps whose target must be seen from the place
EYE_M = 1.0  # a target on the ground is looked at this far up


def position_of(body: Body) -> Floats:
    return np.array(body.position)


def velocity_of(body: Body) -> Floats:
    return np.array([body.velocity.real, body.velocity.imag, body.climb])


def body_at(position: Floats, velocity: Floats, headed: Body) -> Body:
    (x, y, z), (east, north, up) = position.tolist(), velocity.tolist()
    return Body(complex(x, y), z, headed.yaw, complex(east, north), up, headed.yaw_rate)


@dataclass(frozen=True)
class Outlook:
    """At each of TIMES_S, so with shape (T, 3)."""

    position: Floats
    velocity: Floats

    @staticmethod
    def resting(position: Floats) -> "Outlook":
        return Outlook(np.tile(position, (len(TIMES_S), 1)), np.zeros((len(TIMES_S), 3)))

    @staticmethod
    def straight_on(body: Body) -> "Outlook":
        velocity = velocity_of(body)
        return Outlook(
            position_of(body) + TIMES_S[:, None] * velocity, np.tile(velocity, (len(TIMES_S), 1))
        )

    @staticmethod
    def of_place(step: Step, place: Body, target: Body) -> "Outlook":
        """A place on no side trails its target, and an orbit's slides round it."""
        offset = place.at - target.at
        if not isinstance(step, Follow) or step.side or step.behind_m or abs(offset) < 0.5:
            return Outlook.straight_on(place)
        return Outlook.on_ring(place, target, isinstance(step, Orbit))

    @staticmethod
    def on_ring(place: Body, target: Body, circling: bool = False) -> "Outlook":
        offsets = [offset := place.at - target.at or 1e-6]
        if circling:
            turn_radps = ((place.velocity - target.velocity) / offset).imag
            offsets = (offset * np.exp(1j * turn_radps * TIMES_S)).tolist()
            velocities = target.velocity + 1j * turn_radps * np.array(offsets)
        else:
            for step_s in STEPS_S.tolist():
                bearing = cmath.phase(offsets[-1] - target.velocity * step_s)
                offsets.append(cmath.rect(abs(offset), bearing))
            velocities = (target.velocity / np.array(offsets)).real * offsets
        at = target.at + target.velocity * TIMES_S + offsets
        z, climb = place.z + place.climb * TIMES_S, np.full(len(TIMES_S), place.climb)
        return Outlook(
            np.column_stack([at.real, at.imag, z]),
            np.column_stack([velocities.real, velocities.imag, climb]),
        )

    def shifted(self, by: Floats) -> "Outlook":
        return replace(self, position=self.position + by)

    @property
    def speed_mps(self) -> float:
        return float(length(self.velocity[0]))


@dataclass(frozen=True)
class Watched:
    """A target to keep in sight.

    Attributes:
        eyes: The point to see at each of TIMES_S.
        sure: How many of those come before it must turn aside for an obstacle.
    """

    eyes: Floats
    sure: int
    speed_mps: float

    @staticmethod
    def of(target: Body, room: Room) -> "Watched | None":
        """None where nothing can hide it."""
        if not (room.obstacles and room.obstacles.coverage):
            return None
        eyes = Outlook.straight_on(target).position
        ground_m = float(room.obstacles.ground_m(eyes[0] + (0, 0, EYE_M)))
        ground_m = room.obstacles.ground_below_m if np.isnan(ground_m) else ground_m
        if abs(target.z - ground_m) < EYE_M:
            eyes[:, 2] += ground_m + EYE_M - target.z
        free = room.obstacles.in_sight(eyes[0], eyes[1:])
        return Watched(eyes, 1 + int(free.sum()), target.speed_mps)
