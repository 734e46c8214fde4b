"""Targets, floor, ceiling and fence, each as a direction and the room left along it.

Arrays have shape (K + 3, N, ...): K targets, then the rest in the order of REASONS.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import Floats, Rows, States
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.safety.braking import Motion, Stop, dot, length, response_of
from narcp_ros.safety.limits import Limits

REASONS = (Reason.SEPARATION, Reason.FLOOR, Reason.CEILING, Reason.FENCE)
SEPARATION, FLOOR, CEILING, FENCE = range(4)
SWERVE_MPS = 3.0  # any target, even one that stands, may start sideways at this speed
MAX_SWERVE_RAD = 1.3  # of the line of sight
FAR_M = 1e12

Flags = NDArray[np.bool_]


def room_m(position: Floats, target: Floats, limits: Limits) -> Floats:
    """The distance to each boundary, shape (4, N), negative beyond it.

    With K targets, shape (K, N, 3), the nearest counts.
    """
    room = np.full((4, len(position)), FAR_M)
    if limits.min_separation and target.size:
        range_m = length(target - position).reshape(-1, len(position))
        room[SEPARATION] = range_m.min(axis=0) - limits.min_separation
    room[FLOOR] = position[:, 2] - limits.floor
    room[CEILING] = limits.ceiling - position[:, 2]
    if limits.fence_radius:
        room[FENCE] = limits.fence_radius - length(position[:, :2] - limits.fence_center)
    return room


@dataclass(frozen=True)
class Sights:
    """K targets as N vehicles see them now. Arrays have shape (K, N, ...)."""

    towards: Floats  # unit vectors
    room_m: Floats  # less all that is in doubt
    closing_mps: Floats  # the target's own speed towards the vehicle, or zero
    swerve_radps: Floats  # how fast it can turn the line of sight
    age_s: Floats
    flown_m: Floats  # by the vehicle, in that time
    origin: Floats  # where the vehicle is

    @staticmethod
    def of(
        own: States,
        own_doubt: Uncertainty,
        targets: Sequence[States],
        doubts: Sequence[Uncertainty],
        limits: Limits,
    ) -> Sights:
        count = len(targets) if limits.min_separation else 0
        sight, velocity = np.empty((2, count, len(own), 3))
        age_s, radius_m, height_m = np.empty((3, count, len(own)))
        for k, (target, doubt) in enumerate(zip(targets[:count], doubts, strict=False)):
            sight[k], velocity[k] = target.position - own.position, target.velocity
            age_s[k], radius_m[k], height_m[k] = doubt.age_s, doubt.radius_m, doubt.height_m
        height_m += own_doubt.height_m
        sight[..., 2] -= sight[..., 2].clip(-height_m, height_m)
        sight[..., 0] += 1e-9  # at zero range, any way out will do
        range_m = length(sight)
        towards = sight / range_m[..., None]
        receding_mps = dot(towards, velocity)
        sideways_mps = length(velocity - receding_mps[..., None] * towards)
        # It may have stopped when it was last seen, or turned any way but towards the vehicle.
        range_m = range_m - np.maximum(receding_mps, 0.0) * age_s
        room = range_m - np.hypot(radius_m, own_doubt.radius_m) - limits.min_separation
        mean_range_m = limits.min_separation + np.maximum(room, 0.0) / 2
        return Sights(
            towards=towards,
            room_m=room,
            closing_mps=np.maximum(-receding_mps, 0.0),
            swerve_radps=np.maximum(sideways_mps, SWERVE_MPS) / mean_range_m,
            age_s=age_s,
            flown_m=own.velocity * age_s[..., None],
            origin=own.position[None],
        )

    def take(self, rows: Rows) -> Sights:
        return Sights(*(array[:, rows] for array in vars(self).values()))


def spare_m(motion: Motion, stop: Stop, sights: Sights, limits: Limits) -> tuple[Floats, Floats]:
    """The room that would be left after a stop, and unit vectors towards each boundary."""
    count, response = len(sights.room_m), response_of(limits)
    position, offset_m = motion.position, stop.offset_m
    spare = np.full((count + 3, len(position)), FAR_M)
    towards = np.zeros((*spare.shape, 3))
    towards[:count], towards[-3, :, 2], towards[-2, :, 2] = sights.towards, -1.0, 1.0
    # Moving away from a boundary gives no room: the vehicle may turn sooner than assumed.
    spare[-3] = position[:, 2] + np.minimum(offset_m[:, 2], 0.0) - limits.floor
    spare[-2] = limits.ceiling - position[:, 2] - np.maximum(offset_m[:, 2], 0.0)
    if limits.fence_radius:
        outward = position[:, :2] - limits.fence_center
        at_stop = outward + offset_m[:, :2]
        out_m = length(at_stop) + 1e-12
        spare[-1] = limits.fence_radius - np.maximum(length(outward), out_m)
        towards[-1, :, :2] = at_stop / out_m[:, None]
    if count:
        ahead = position - sights.origin
        braking_m = response.total(np.maximum(response.by_part(sights.towards * offset_m), 0.0))
        straight_m = dot(sights.towards, ahead) + braking_m
        # A target that moves sideways may get into the braking path.
        path = sights.flown_m + ahead + offset_m
        along_m, path_m = dot(sights.towards, path), length(path)
        off_rad = np.arccos((along_m / (path_m + 1e-12)).clip(-1, 1))
        lasts_s = (
            limits.vehicle_delay
            + (stop.slope_s[:, 0] + stop.swing_s[:, 0] + limits.vehicle_lag) / 2
        )
        swerve_rad = np.minimum(sights.swerve_radps * (sights.age_s + lasts_s), MAX_SWERVE_RAD)
        swerved_m = path_m * np.cos(np.maximum(off_rad - swerve_rad, 0.0))
        swerved_m -= dot(sights.towards, sights.flown_m)
        spare[:count] = sights.room_m - np.maximum(straight_m, swerved_m)
    return spare, towards


def by_reason(flags: Flags) -> Flags:
    """Shape (K + 3, N) to (4, N)."""
    return np.concatenate([flags[:-3].any(axis=0, keepdims=True), flags[-3:]])
