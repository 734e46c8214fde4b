"""The benchmark's vehicle: a velocity and a yaw rate that follow their commands with a lag."""

import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Commands, Floats, States, cap_norm, wrap
from narcp_ros.support.errors import NarcpError

MAX_HORIZONTAL_MPS = 6.0
MAX_VERTICAL_MPS = 2.0
MAX_YAW_RATE_RADPS = 1.5
SUBSTEP_S = 0.02
DRAG_PER_S = 0.3  # acceleration per m/s of wind; a guess, typical of small quadrotors


@dataclass(frozen=True)
class Vehicle:
    """An airframe with its autopilot. The defaults are the benchmark's nominal vehicle."""

    velocity_lag_s: float = 0.3
    yaw_lag_s: float = 0.15
    max_acceleration_mps2: float = 5.0
    delay_s: float = 0.0  # from a command to the start of its effect

    def __post_init__(self) -> None:
        for name, low, high in (
            ("velocity_lag_s", SUBSTEP_S, 10),
            ("yaw_lag_s", SUBSTEP_S, 10),
            ("max_acceleration_mps2", 0.1, 100),
            ("delay_s", 0, 2),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise NarcpError(f"The vehicle's {name} is {value}; set it from {low} to {high}.")


NOMINAL = Vehicle()


def limit(commands: Commands) -> Commands:
    """Hold any commands to the benchmark vehicle's limits."""
    level = cap_norm(commands.velocity[:, :2], MAX_HORIZONTAL_MPS)
    climb = np.clip(commands.velocity[:, 2], -MAX_VERTICAL_MPS, MAX_VERTICAL_MPS)
    yaw_rate = np.clip(commands.yaw_rate, -MAX_YAW_RATE_RADPS, MAX_YAW_RATE_RADPS)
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
) -> States:
    """Hold the commands for a time. The vehicle's delay is the caller's to apply."""
    commands = limit(commands)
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
