"""Where tracks are going, and how near to them the vehicle's paths would come."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.safety.braking import dot, length
from narcp_ros.safety.rollouts import Paths
from narcp_ros.safety.traffic import STEADY_MPS2, Traffic

TURN_S, MAX_TURN_RAD = 3.0, 1.6  # a turn is taken to go on for so long, and so far
STRAIGHTENING = 0.3  # how much it counts that a turn may end at once
BACK_MPS, BACK_S = 2.0, 1.0  # one that is about to stand may come back so fast, for so long
SPEEDING_S, MOST_SPEEDING = 1.5, 4.0  # a gain of speed goes on so long, to so many times as much
RETURN_MPS, RETURNING = 8.0, 0.6  # one that brakes may come back so fast, and how much that counts
RETURN_MPS2 = 0.6  # gentler braking leaves time enough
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
    second, since either may come true. In a third, one that brakes goes on through zero and comes
    back. It may only be stopping, so that path shapes an escape but never starts one.
    """

    track: Ints  # (P,)
    row: Ints  # (P,)
    centre: Paths  # (3, T, P, 1), from where that vehicle starts
    berth_m: Paths  # (2, T - 1, P, 1)
    radius_m: Paths  # (P, 1): the uncertainty of its place
    height_m: Paths  # (P, 1)
    likelihood: Paths  # (P, 1)

    @staticmethod
    def of(
        traffic: Traffic,
        rows: Ints,
        wanted: Bools,
        origin: Floats,
        times_s: Floats,
        escaping: bool = False,
    ) -> Tubes:
        """For the tracks `wanted`, shape (K, len(rows)), at these times from now."""
        bending = wanted & (length(traffic.acceleration[:, rows, :2]) > STEADY_MPS2)
        kinds = [wanted.T, bending.T]
        if escaping and bending.any():
            braking = _may_return(traffic.velocity[:, rows], traffic.acceleration[:, rows])
            kinds.append((wanted & braking).T)
        row, track, bends = np.nonzero(np.stack(kinds, axis=2))
        at = track, rows[row]
        velocity = traffic.velocity[at]
        centre = (traffic.position[at] - origin[row]).T[:, None] + (
            velocity.T[:, None] * times_s[:, None]
        )
        if bends.any():
            bent = bends == 1
            centre[:2, :, bent] += _bend_m(velocity[bent], traffic.acceleration[at][bent], times_s)
        if (back := bends == 2).any():
            centre[:2, :, back] += _return_m(
                velocity[back], traffic.acceleration[at][back], times_s
            )
        way_m = length(velocity) * (times_s[:-1, None] + traffic.age_s[at] + BERTH_LEAD_S)
        berth_m = LEAST_BERTH_M[:, None, None] + BERTH_SHARE[:, None, None] * way_m
        berth_m = np.minimum(berth_m, MOST_BERTH_M[:, None, None])
        likelihood = np.where(bending[track, row] & (bends == 0), STRAIGHTENING, 1.0)
        likelihood[back] = RETURNING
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

    def in_lane_m(self, paths: Paths, separation_m: float, at: int) -> Paths:
        """How far each path is then inside the lane that lies ahead of its track: shape (P, E)."""
        x, y, z = paths[:, at, self.row] - self.centre[:, at]
        way = self.centre[:2, 1] - self.centre[:2, 0]
        east, north = way / (np.hypot(*way) + 1e-6)
        miss_m = np.hypot(y * east - x * north, np.maximum(np.abs(z) - self.height_m, 0))
        inside_m = np.maximum(separation_m + self.radius_m + self.berth_m[0, 0] - miss_m, 0)
        ahead: Paths = inside_m * (x * east + y * north > 0)
        return ahead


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


def _may_return(velocity: Floats, acceleration: Floats) -> Bools:
    """Whether a track brakes along its level path, or has only just set off from a stand."""
    level, push = velocity[..., :2], acceleration[..., :2]
    push_mps2 = length(push) + 1e-9
    along_mps = dot(level, push) / push_mps2
    straight = np.abs(along_mps) >= 0.8 * length(level)
    returns: Bools = straight & (push_mps2 > RETURN_MPS2) & (along_mps < RETURN_MPS)
    return returns


def _return_m(velocity: Floats, acceleration: Floats, times_s: Floats) -> Floats:
    """What its acceleration adds if it lasts until RETURN_MPS: shape (2, T, P)."""
    push = acceleration[:, :2]
    push_mps2 = length(push)
    lasts_s = (RETURN_MPS - dot(velocity[:, :2], push) / push_mps2) / push_mps2
    pushed_s = np.minimum(times_s[:, None], lasts_s)
    added: Floats = push.T[:, None] * pushed_s * (times_s[:, None] - pushed_s / 2)
    return added
