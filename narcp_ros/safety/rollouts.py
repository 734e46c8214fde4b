"""Where held commands would take the vehicle. It knows nothing of what is in the way."""

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Floats
from narcp_ros.safety.braking import Motion, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits

# Shape (3, T, N, E): T times on each of E paths of N vehicles, from where each vehicle starts.
Paths = NDArray[np.float32]


def roll_out(start: Motion, commands: Floats, times_s: Floats, limits: Limits) -> Paths:
    """Hold each of the commands, shape (N, E, 3), whatever is in the way.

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
    return paths


def confined(paths: Paths, origin: Floats, times_s: Floats, limits: Limits) -> Paths:
    """As the filter would brake them for the floor, ceiling and fence, and let them slide along."""
    paths, steps_s = paths.copy(), np.diff(times_s).astype(np.float32)[:, None, None]
    response, z = response_of(limits), origin[:, 2:].astype(np.float32)

    def lost_m(gap_m: Paths, axis: int) -> Paths:
        """By braking in time, for a path that would have this gap left if it did not."""
        gap_m = gap_m - np.minimum(gap_m[0], 0)
        speed_mps = np.maximum(gap_m[:-1] - gap_m[1:], 0) / steps_s
        lag_s, braking_mps2 = float(response.lag_s[axis]), float(response.braking_mps2[axis])
        stop_m = speed_mps * (lag_s / 2 + speed_mps / (2 * braking_mps2)) + 1e-6
        braked_m = np.minimum(np.maximum(stop_m - gap_m[1:], 0), 2 * stop_m)
        lost: Paths = braked_m * braked_m / (4 * stop_m) + np.maximum(-stop_m - gap_m[1:], 0)
        return lost

    lowest, highest = limits.floor + MARGIN_M - z, limits.ceiling - MARGIN_M - z
    paths[2, 1:] += lost_m(paths[2] - lowest, 2) - lost_m(highest - paths[2], 2)
    if limits.fence_radius:
        outward = (origin[:, :2] - limits.fence_center).T[:, None, :, None].astype(np.float32)
        level = paths[:2] + outward
        out_m = np.sqrt(level[0] * level[0] + level[1] * level[1]) + 1e-6
        share = lost_m(limits.fence_radius - MARGIN_M - out_m, 0) / out_m[1:]
        paths[:2, 1:] -= level[:, 1:] * share
    return paths
