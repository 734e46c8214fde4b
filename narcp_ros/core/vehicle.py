"""Vehicles: a velocity and a yaw rate that follow their commands as an autopilot makes them."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass

import numpy as np

from narcp_ros.core.state import Commands, Floats, Rows, States, cap_norm, wrap
from narcp_ros.support.errors import NarcpError

MAX_HORIZONTAL_MPS = 6.0
MAX_VERTICAL_MPS = 2.0
MAX_YAW_RATE_RADPS = 1.5
SUBSTEP_S = 0.02
DRAG_PER_S = 0.3  # acceleration per m/s of wind; a guess, typical of small quadrotors
NO_JERK_LIMIT_MPS3 = 1e6

_BOUNDS = {
    "velocity_lag_s": (SUBSTEP_S, 10),
    "yaw_lag_s": (SUBSTEP_S, 10),
    "max_acceleration_mps2": (0.1, 100),
    "delay_s": (0, 2),
    "vertical_lag_s": (SUBSTEP_S, 10),
    "max_vertical_acceleration_mps2": (0.1, 100),
    "max_jerk_mps3": (0.1, 1000),
}


@dataclass(frozen=True)
class Vehicle:
    """An airframe with its autopilot. The defaults are the benchmark's nominal vehicle.

    Setting any of the last three makes it `shaped`: its level and vertical motions are then
    limited apart, as real autopilots limit them. A vertical value left out is the level one.
    """

    velocity_lag_s: float = 0.3
    yaw_lag_s: float = 0.15
    max_acceleration_mps2: float = 5.0
    delay_s: float = 0.0  # from a command to the start of its effect
    vertical_lag_s: float | None = None
    max_vertical_acceleration_mps2: float | None = None
    max_jerk_mps3: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            low, high = _BOUNDS[name]
            if not low <= value <= high:
                raise NarcpError(f"The vehicle's {name} is {value}; set it from {low} to {high}.")

    def given(self) -> dict[str, float]:
        """The fields that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def shaped(self) -> bool:
        return any((self.vertical_lag_s, self.max_vertical_acceleration_mps2, self.max_jerk_mps3))


@dataclass(frozen=True)
class Vehicles:
    """N shaped vehicles. Each field is `Vehicle`'s, with shape (N,)."""

    velocity_lag_s: Floats
    yaw_lag_s: Floats
    max_acceleration_mps2: Floats
    delay_s: Floats
    vertical_lag_s: Floats
    max_vertical_acceleration_mps2: Floats
    max_jerk_mps3: Floats

    @staticmethod
    def of(*vehicles: Vehicle) -> Vehicles:
        rows = [
            (
                *(v.velocity_lag_s, v.yaw_lag_s, v.max_acceleration_mps2, v.delay_s),
                v.vertical_lag_s or v.velocity_lag_s,
                v.max_vertical_acceleration_mps2 or v.max_acceleration_mps2,
                v.max_jerk_mps3 or NO_JERK_LIMIT_MPS3,
            )
            for v in vehicles
        ]
        return Vehicles.from_array(np.array(rows, dtype=float))

    @staticmethod
    def from_array(rows: Floats) -> Vehicles:
        """From shape (N, 7), in the order of the fields."""
        return Vehicles(*rows.T)

    def to_array(self) -> Floats:
        return np.column_stack(list(vars(self).values()))

    def take(self, rows: Rows) -> Vehicles:
        return Vehicles.from_array(self.to_array()[rows])


@dataclass(frozen=True)
class TopSpeeds:
    """A simulated autopilot clips every command to these. The defaults are the benchmark's."""

    level_mps: float = MAX_HORIZONTAL_MPS
    vertical_mps: float = MAX_VERTICAL_MPS
    yaw_radps: float = MAX_YAW_RATE_RADPS


NOMINAL = Vehicle()
BENCHMARK_SPEEDS = TopSpeeds()


def limit(commands: Commands, top: TopSpeeds = BENCHMARK_SPEEDS) -> Commands:
    level = cap_norm(commands.velocity[:, :2], top.level_mps)
    climb = np.minimum(np.maximum(commands.velocity[:, 2], -top.vertical_mps), top.vertical_mps)
    yaw_rate = np.minimum(np.maximum(commands.yaw_rate, -top.yaw_radps), top.yaw_radps)
    return Commands(np.column_stack([level, climb]), yaw_rate)


def substeps(duration_s: float) -> tuple[int, float]:
    """How many equal sub-steps of at most 0.02 s fill the duration, and their length."""
    count = max(1, math.ceil(duration_s / SUBSTEP_S - 1e-9))
    return count, duration_s / count


def fly(
    states: States,
    commands: Commands,
    duration_s: float,
    vehicle: Vehicle = NOMINAL,
    wind_mps: Floats | float = 0.0,
    lag_factor: Floats | float = 1.0,
    top: TopSpeeds = BENCHMARK_SPEEDS,
) -> States:
    """Hold the commands for a time. The vehicle's delay is the caller's to apply.

    A shaped vehicle starts without acceleration; `fly_shaped` carries it from call to call.
    """
    if vehicle.shaped:
        steady, vehicles = np.zeros_like(states.velocity), Vehicles.of(vehicle)
        return fly_shaped(
            states, steady, commands, duration_s, vehicles, wind_mps, lag_factor, top
        )[0]
    commands = limit(commands, top)
    count, h_s = substeps(duration_s)
    # A lag below the sub-step would overshoot.
    velocity_lag_s = np.maximum(vehicle.velocity_lag_s * np.asarray(lag_factor), h_s)[..., None]
    yaw_lag_s = np.maximum(vehicle.yaw_lag_s * np.asarray(lag_factor), h_s)
    position, velocity = states.position, states.velocity
    yaw, yaw_rate = states.yaw, states.yaw_rate
    for _ in range(count):
        wanted = (commands.velocity - velocity) / velocity_lag_s
        acceleration = cap_norm(wanted, vehicle.max_acceleration_mps2) + DRAG_PER_S * wind_mps
        velocity = velocity + acceleration * h_s
        position = position + velocity * h_s
        yaw_rate = yaw_rate + (commands.yaw_rate - yaw_rate) * h_s / yaw_lag_s
        yaw = yaw + yaw_rate * h_s
    return States(position, velocity, wrap(yaw), yaw_rate)


def fly_shaped(
    states: States,
    acceleration: Floats,
    commands: Commands,
    duration_s: float,
    vehicles: Vehicles,
    wind_mps: Floats | float = 0.0,
    lag_factor: Floats | float = 1.0,
    top: TopSpeeds = BENCHMARK_SPEEDS,
) -> tuple[States, Floats]:
    """`fly` for one shaped vehicle, or one for each state. Returns the acceleration too."""
    commands = limit(commands, top)
    count, h_s = substeps(duration_s)
    level_lag_s, vertical_lag_s, yaw_lag_s = (
        np.maximum(lag_s * lag_factor, h_s)
        for lag_s in (vehicles.velocity_lag_s, vehicles.vertical_lag_s, vehicles.yaw_lag_s)
    )
    lag_s = np.column_stack([level_lag_s, level_lag_s, vertical_lag_s])
    most_mps2 = (vehicles.max_acceleration_mps2, vehicles.max_vertical_acceleration_mps2)
    most_change_mps2 = vehicles.max_jerk_mps3 * h_s
    position, velocity = states.position, states.velocity
    yaw, yaw_rate = states.yaw, states.yaw_rate
    for _ in range(count):
        wanted = _cap_by_part((commands.velocity - velocity) / lag_s, *most_mps2)
        change = _cap_by_part(wanted - acceleration, most_change_mps2, most_change_mps2)
        acceleration = acceleration + change
        velocity = velocity + (acceleration + DRAG_PER_S * wind_mps) * h_s
        position = position + velocity * h_s
        yaw_rate = yaw_rate + (commands.yaw_rate - yaw_rate) * h_s / yaw_lag_s
        yaw = yaw + yaw_rate * h_s
    return States(position, velocity, wrap(yaw), yaw_rate), acceleration


def _cap_by_part(vectors: Floats, level: Floats, vertical: Floats) -> Floats:
    east, north, up = vectors.T
    share = level / np.maximum(np.sqrt(east * east + north * north), level)
    capped = np.empty_like(vectors)
    capped[:, 0], capped[:, 1] = east * share, north * share
    capped[:, 2] = np.minimum(np.maximum(up, -vertical), vertical)
    return capped
