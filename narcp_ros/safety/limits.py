"""What the safety filter enforces, and what it assumes of the vehicle."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, cap_norm
from narcp_ros.core.vehicle import (
    MAX_HORIZONTAL_MPS,
    MAX_VERTICAL_MPS,
    MAX_YAW_RATE_RADPS,
    NOMINAL,
    Vehicle,
)
from narcp_ros.core.zones import Zone
from narcp_ros.support.errors import NarcpError

MARGIN_M = 0.1  # the filter aims to stop this far inside each boundary
MIN_SPAN_M = 0.5  # between opposite boundaries


def _limit(default: float, low: float, high: float, about: str) -> Any:
    return field(default=default, metadata={"low": low, "high": high, "about": about})


@dataclass(frozen=True)
class Limits:
    """Each field is also a parameter of the policy node. Places are in the odometry's frame."""

    min_separation: float = _limit(1.5, 0, 1e3, "Least distance from any target (m).")
    floor: float = _limit(1.0, -1e4, 1e4, "Lowest z, or height over measured ground (m).")
    ceiling: float = _limit(120.0, -1e4, 1e4, "Highest z (m).")
    fence_radius: float = _limit(0.0, 0, 1e5, "Radius of the geofence (m); 0 for none.")
    fence_center: tuple[float, float] = (0.0, 0.0)
    max_speed: float = _limit(MAX_HORIZONTAL_MPS, 0.1, 30, "Horizontal speed (m/s).")
    max_climb: float = _limit(MAX_VERTICAL_MPS, 0.1, 10, "Vertical speed, either way (m/s).")
    max_yaw_rate: float = _limit(MAX_YAW_RATE_RADPS, 0.01, 10, "Yaw rate (rad/s).")
    max_acceleration: float = _limit(
        NOMINAL.max_acceleration_mps2, 0.1, 100, "Acceleration that a pilot may ask for (m/s^2)."
    )
    vehicle_lag: float = _limit(
        NOMINAL.velocity_lag_s, 0.02, 10, "Time constant of the vehicle's velocity, at most (s)."
    )
    vehicle_delay: float = _limit(0.05, 0, 2, "From a command to its first effect, at most (s).")
    vehicle_braking: float = _limit(
        NOMINAL.max_acceleration_mps2, 0.1, 100, "Deceleration that the vehicle can reach (m/s^2)."
    )
    vehicle_vertical_lag: float = _limit(0.0, 0, 10, "Its vertical lag (s); 0 for vehicle_lag.")
    vehicle_vertical_braking: float = _limit(
        0.0, 0, 100, "Its vertical deceleration (m/s^2); 0 for vehicle_braking."
    )
    vehicle_jerk: float = _limit(
        0.0, 0, 1000, "How fast it can change its acceleration (m/s^3); 0 for at once."
    )
    vehicle_creep: float = _limit(
        0.0, 0, 0.6, "The share of its level speed that it keeps for seconds after a zero command."
    )
    obstacle_clearance: float = _limit(1.0, 0.3, 5, "From the drone's centre to an obstacle (m).")
    unseen_speed: float = _limit(1.0, 0, 30, "Speed towards what no sensor has covered (m/s).")
    keep_out: tuple[Zone, ...] = ()

    @staticmethod
    def for_vehicle(vehicle: Vehicle) -> "Limits":
        """The usual limits, braking in time for this vehicle."""
        return Limits(
            vehicle_lag=vehicle.velocity_lag_s,
            vehicle_delay=max(vehicle.delay_s, Limits().vehicle_delay),
            vehicle_braking=vehicle.max_acceleration_mps2,
            vehicle_vertical_lag=vehicle.vertical_lag_s or 0.0,
            vehicle_vertical_braking=vehicle.max_vertical_acceleration_mps2 or 0.0,
            vehicle_jerk=vehicle.max_jerk_mps3 or 0.0,
        )

    def describe(self) -> str:
        """Every limit by its parameter's name, for the log."""
        x, y = self.fence_center
        fence = f"fence_radius {self.fence_radius:g} around [{x:g}, {y:g}]"
        numbers = [
            f"{limit.name} {getattr(self, limit.name):g}"
            for limit in fields(self)
            if limit.metadata and not limit.name.startswith("fence")
        ]
        numbers += [f"keep_out with {len(self.keep_out)} zones"] * bool(self.keep_out)
        return ", ".join([fence if self.fence_radius else "no fence", *numbers])

    def __post_init__(self) -> None:
        for limit in fields(self):
            value, bounds = getattr(self, limit.name), limit.metadata
            if bounds and not bounds["low"] <= value <= bounds["high"]:
                raise NarcpError(
                    f"{limit.name} is {value}; set it from {bounds['low']:g} to {bounds['high']:g}."
                )
        if len(self.fence_center) != 2 or not all(map(math.isfinite, self.fence_center)):
            raise NarcpError(f"fence_center is {self.fence_center}; set it to x and y in metres.")
        object.__setattr__(self, "fence_center", tuple(self.fence_center))  # a list has no hash
        object.__setattr__(self, "keep_out", tuple(self.keep_out))
        if self.ceiling - self.floor < MIN_SPAN_M:
            raise NarcpError(
                f"The floor is {self.floor:g} m and the ceiling {self.ceiling:g} m; "
                f"set the ceiling at least {MIN_SPAN_M} m above the floor."
            )
        if 0 < self.fence_radius < MIN_SPAN_M:
            raise NarcpError(
                f"fence_radius is {self.fence_radius:g}; set {MIN_SPAN_M} m or more, or 0 for none."
            )


def limit_speed(velocity: Floats, limits: Limits) -> Floats:
    """Level and vertical speeds are limited apart, so neither costs the other."""
    climb = np.minimum(np.maximum(velocity[..., 2:], -limits.max_climb), limits.max_climb)
    return np.concatenate([cap_norm(velocity[..., :2], limits.max_speed), climb], axis=-1)
