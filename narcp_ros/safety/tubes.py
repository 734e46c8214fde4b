"""Where tracks are going, and how near to them the vehicle's paths would come."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.safety.braking import length
from narcp_ros.safety.rollouts import Paths
from narcp_ros.safety.traffic import STEADY_MPS2, Traffic

TURN_S, MAX_TURN_RAD = 3.0, 1.6  # a turn is taken to go on for so long, and so far
STRAIGHTENING = 0.3  # how much it counts that a turn may end at once
BACK_MPS, BACK_S = 2.0, 1.0  # one that is about to stand may come back so fast, for so long
SPEEDING_S, MOST_SPEEDING = 1.5, 4.0  # a gain of speed goes on so long, to so many times as much
# For what the prediction misses, on the level and in height: the least berth, its share of the way
# that the track has to go, and the most.
LEAST_BERTH_M = np.array([0.4, 0.3])
BERTH_SHARE = np.array([0.15, 0.02])
MOST_BERTH_M = np.array([4.0, 0.8])
BERTH_LEAD_S = 0.5  # keeps a berth from a fast track even as it passes


@dataclass(frozen=True)
class Tubes:
    """P predicted paths, each of one track of one vehicle, in the order of the vehicles.

    Every track goes straight on in one. One that turns or changes speed goes on doing so in a
    second, since either may come true.
    """

    track: Ints  # (P,)
    row: Ints  # (P,)
    centre: Paths  # (3, T, P, 1), from where that vehicle starts
    berth_m: Paths  # (2, T - 1, P, 1)
    radius_m: Paths  # (P, 1): the uncertainty of its place
    height_m: Paths  # (P, 1)
    likelihood: Paths  # (P, 1)

    @staticmethod
    def of(traffic: Traffic, rows: Ints, wanted: Bools, origin: Floats, times_s: Floats) -> Tubes:
        """For the tracks `wanted`, shape (K, len(rows)), at these times from now."""
        bending = wanted & (length(traffic.acceleration[:, rows, :2]) > STEADY_MPS2)
        row, track, bends = np.nonzero(np.stack([wanted.T, bending.T], axis=2))
        at = track, rows[row]
        velocity = traffic.velocity[at]
        centre = (traffic.position[at] - origin[row]).T[:, None] + (
            velocity.T[:, None] * times_s[:, None]
        )
        if bends.any():
            bent = bends == 1
            centre[:2, :, bent] += _bend_m(velocity[bent], traffic.acceleration[at][bent], times_s)
        way_m = length(velocity) * (times_s[:-1, None] + traffic.age_s[at] + BERTH_LEAD_S)
        berth_m = LEAST_BERTH_M[:, None, None] + BERTH_SHARE[:, None, None] * way_m
        berth_m = np.minimum(berth_m, MOST_BERTH_M[:, None, None])
        likelihood = np.where(bending[track, row] & (bends == 0), STRAIGHTENING, 1.0)
        radius_m = np.minimum(traffic.radius_m[at], MAX_RADIUS_M)
        arrays = (centre, berth_m, radius_m, traffic.height_m[at], likelihood)
        return Tubes(track, row, *(array[..., None].astype(np.float32) for array in arrays))

    def intrusions_m(self, paths: Paths, separation_m: float, share: float) -> tuple[Paths, Paths]:
        """How far each stretch of each path is within the separation, and within the berth.

        Both have shape (T - 1, P, E). `share` of the berth and of the uncertainty counts.
        """
        offset = paths[:, :, self.row] - self.centre
        offset[2] -= np.minimum(np.maximum(offset[2], -self.height_m), self.height_m)
        start, step = offset[:, :-1], offset[:, 1:] - offset[:, :-1]
        along = np.einsum("i...,i...->...", start, step)
        along /= -1e-9 - np.einsum("i...,i...->...", step, step)
        x, y, z = start + step * np.minimum(np.maximum(along, 0), 1)
        level_m2 = x * x + y * y
        within_m = separation_m - np.sqrt(level_m2 + z * z)
        level_m = np.maximum(np.sqrt(level_m2) - share * self.berth_m[0], 0)
        vertical_m = np.maximum(np.abs(z) - share * self.berth_m[1], 0)
        # Uncertainty asks for no more distance than there is now, so it never starts a flight.
        now_m = np.sqrt((offset[:, 0, :, :1] ** 2).sum(axis=0))
        uncertain_m = np.minimum(self.radius_m, np.maximum(now_m - separation_m, 0))
        crowding_m = separation_m + share * uncertain_m
        crowding_m = crowding_m - np.sqrt(level_m * level_m + vertical_m * vertical_m)
        return np.maximum(within_m, 0), np.maximum(crowding_m, 0)


def _bend_m(velocity: Floats, acceleration: Floats, times_s: Floats) -> Floats:
    """What turning and changing speed add to level, straight paths: shape (2, T, P)."""
    level = velocity[:, 0] + 1j * velocity[:, 1]
    speed_mps, heading = np.abs(level), np.exp(1j * np.angle(level))
    push = (acceleration[:, 0] + 1j * acceleration[:, 1]) / heading
    steps_s = np.diff(times_s, prepend=0.0)[:, None]
    middle_s = times_s[:, None] - steps_s / 2
    least_mps = -BACK_MPS * (middle_s < BACK_S)
    speeds_mps = speed_mps + push.real * np.minimum(middle_s, SPEEDING_S)
    # A track that has just stopped still shows its braking, which is no start the other way.
    speeds_mps = speeds_mps.clip(least_mps, MOST_SPEEDING * speed_mps)
    turn_rad = push.imag / np.maximum(speed_mps, 1.0) * np.minimum(middle_s, TURN_S)
    bent = heading * speeds_mps * np.exp(1j * turn_rad.clip(-MAX_TURN_RAD, MAX_TURN_RAD))
    added = np.cumsum((bent - level) * steps_s, axis=0)
    return np.stack([added.real, added.imag])
