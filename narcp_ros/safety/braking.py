"""How the vehicle moves and stops: a velocity lag whose acceleration saturates."""

import math

import numpy as np

from narcp_ros.core.state import Floats, cap_norm
from narcp_ros.safety.limits import Limits


def dot(a: Floats, b: Floats) -> Floats:
    """Along the last axis."""
    product: Floats = (a * b).sum(axis=-1)
    return product


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def stopping_distance_m(speed_mps: Floats, limits: Limits) -> Floats:
    """How far the vehicle flies once a zero command acts. The path is a straight line."""
    saturated_mps = np.maximum(speed_mps - limits.vehicle_braking * limits.vehicle_lag, 0.0)
    extra_m: Floats = saturated_mps**2 / (2 * limits.vehicle_braking)
    return speed_mps * limits.vehicle_lag + extra_m


def stopping_offset(velocity: Floats, limits: Limits) -> Floats:
    """From where the vehicle is to where a zero command stops it."""
    speed_mps = np.maximum(length(velocity), 1e-9)
    return velocity * (stopping_distance_m(speed_mps, limits) / speed_mps)[..., None]


def hold(
    position: Floats, velocity: Floats, command: Floats, duration_s: float, limits: Limits
) -> tuple[Floats, Floats]:
    """Position and velocity after a command has acted for a short time."""
    share = -math.expm1(-duration_s / limits.vehicle_lag)
    change = cap_norm((command - velocity) * share, limits.vehicle_braking * duration_s)
    return position + (velocity + change / 2) * duration_s, velocity + change
