"""What a pilot measures of its place: four errors, their rates, and how the place accelerates."""

import cmath
import math

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import MAX_HORIZONTAL_MPS
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.task import Observer, scene_columns
from narcp_ros.tasks.observation import Observation

# Where the place is from the drone, in the order of the axes. Aside is to the left.
ERRORS = ("heading", "height", "ahead", "aside")
RATES = tuple(f"{name}_rate" for name in ERRORS)
ACCELERATIONS = ("ahead_acceleration", "aside_acceleration")
_SINGLES = (*ERRORS, *RATES, *ACCELERATIONS, "max_speed_mps")
SMOOTHING_S = 0.2  # of the place's acceleration, which is a difference of noisy velocities


def on_axes(turning: Floats | float, vectors: Floats, yaw: Floats) -> Floats:
    """World vectors (..., N, 3) with their turning parts, as (..., N, 4) in the axes' order."""
    cos, sin, east, north = np.cos(yaw), np.sin(yaw), vectors[..., 0], vectors[..., 1]
    parts = np.empty((*east.shape, len(ERRORS)))
    parts[..., 0], parts[..., 1] = turning, vectors[..., 2]
    parts[..., 2], parts[..., 3] = cos * east + sin * north, cos * north - sin * east
    return parts


def measure_place(
    brief: Brief, place: Place, acceleration: Floats, max_speed_mps: float = MAX_HORIZONTAL_MPS
) -> Observation:
    """`acceleration` (N, 3) is the place's own."""
    own, rows = brief.own, []
    vectors = place.position - own.position, place.velocity, own.velocity, acceleration
    turns = place.heading, place.heading_rate, own.yaw, own.yaw_rate
    # Row by row, as in guidance: for one drone that takes a third of numpy's time.
    for way, velocity, flown, pull, heading, turning, yaw, yaw_rate in zip(
        *[column.tolist() for column in (*vectors, *turns)], strict=True
    ):
        to_nose = cmath.rect(1.0, -yaw)
        gap, moving = complex(way[0], way[1]) * to_nose, complex(velocity[0], velocity[1]) * to_nose
        opening = complex(velocity[0] - flown[0], velocity[1] - flown[1]) * to_nose
        pulled = complex(pull[0], pull[1]) * to_nose
        rows.append(
            (
                *((heading - yaw + math.pi) % math.tau - math.pi, way[2], gap.real, gap.imag),
                *(turning - yaw_rate, velocity[2] - flown[2], opening.real, opening.imag),
                *(pulled.real, pulled.imag, max_speed_mps),
                *(turning, velocity[2], moving.real, moving.imag),
            )
        )
    table = np.array(rows).reshape(-1, len(_SINGLES) + len(ERRORS))
    columns = scene_columns(brief) | {name: table[:, at] for at, name in enumerate(_SINGLES)}
    return Observation(columns | {"place_velocity": table[:, len(_SINGLES) :]})


class Differentiator:
    """The smoothed acceleration of N places, at any rate of calls."""

    def __init__(self, smoothing_s: float = SMOOTHING_S) -> None:
        self._smoothing_s = smoothing_s
        self._lagging: Floats | None = None

    def update(self, velocity: Floats, dt_s: float) -> Floats:
        lagging = velocity if self._lagging is None else self._lagging
        change: Floats = velocity - lagging
        share = -math.expm1(-dt_s / self._smoothing_s)
        self._lagging = lagging + share * change
        return change * (share / dt_s if dt_s > 0 else 1 / self._smoothing_s)


class PlaceObserver(Observer):
    def __init__(self) -> None:
        self._differentiator = Differentiator()

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        return self._measure(brief, self._differentiator.update(brief.place.velocity, dt_s))

    def _measure(self, brief: Brief, acceleration: Floats) -> Observation:
        max_speed_mps = brief.limits.max_speed if brief.limits else MAX_HORIZONTAL_MPS
        return measure_place(brief, brief.place, acceleration, max_speed_mps)
