"""Where held commands would take the vehicle. It knows nothing of what is in the way."""

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Floats
from narcp_ros.safety.braking import Motion, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits

# Shape (3, T, N, E): T times on each of E paths of N vehicles, from where each vehicle starts.
Paths = NDArray[np.float32]


def roll_out(start: Motion, commands: Floats, times_s: Floats, limits: Limits) -> Paths:
    """Hold each of the commands, shape (N, E, 3), within the floor, ceiling and fence.

    The velocity closes on the command along a straight line, at full acceleration and then by its
    lag, so the path has a closed form. What jerk costs is added to it.
    """
    response = response_of(limits)
    velocity, acceleration = start.velocity[:, None] - commands, start.acceleration[:, None]
    velocity, surplus, swing_s = response.swing(velocity, acceleration)
    speed_mps = response.size(velocity) + 1e-6
    full_s = np.maximum(speed_mps / response.braking_mps2 - response.lag_s, 0.0)
    slowing_per_s = response.braking_mps2 / speed_mps

    def spread(values: Floats) -> Paths:
        return np.ascontiguousarray(values.transpose(2, 0, 1)[:, None], dtype=np.float32)

    time_s = times_s.astype(np.float32)[:, None, None]
    lag_s = response.lag_s.astype(np.float32)[:, None, None, None]
    braked_s = np.minimum(time_s, spread(full_s))
    lost = braked_s * spread(slowing_per_s)
    carried_s = braked_s * (1 - lost / 2)
    carried_s += (1 - lost) * lag_s * (1 - np.exp((braked_s - time_s) / lag_s))
    paths = spread(commands) * time_s + spread(velocity) * carried_s
    if response.jerk_mps3:
        left = np.maximum(1 - time_s / spread(swing_s + 1e-6), 0)
        paths -= spread(surplus * swing_s**2 / 6) * (1 - left * left * left)
    return _confined(paths, start.position, limits)


def _confined(paths: Paths, origin: Floats, limits: Limits) -> Paths:
    """The filter would stop each path at a boundary, and let it slide along."""
    z = origin[:, 2:]
    lowest = np.minimum(limits.floor + MARGIN_M - z, 0.0).astype(np.float32)
    highest = np.maximum(limits.ceiling - MARGIN_M - z, 0.0).astype(np.float32)
    paths[2] = np.minimum(np.maximum(paths[2], lowest), highest)
    if limits.fence_radius:
        outward = (origin[:, :2] - limits.fence_center).T[:, None, :, None].astype(np.float32)
        most_m = np.maximum(np.hypot(*outward), np.float32(limits.fence_radius - MARGIN_M))
        level = paths[:2] + outward
        out_m = np.sqrt(level[0] * level[0] + level[1] * level[1])
        paths[:2] -= level * (1 - most_m / np.maximum(out_m, most_m))
    return paths
