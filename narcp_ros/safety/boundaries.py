"""Targets, floor, ceiling and fence, each as a direction and the clearance along it.

Arrays have shape (K + 3, N, ...): K targets, then the rest in the order of REASONS.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import Bools, Floats, Rows, States
from narcp_ros.safety.assumptions import DART_MPS, gain_in_height_m, run_on_m
from narcp_ros.safety.braking import Motion, Stopping, dot, length, response_of
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.safety.traffic import STEADY_MPS2, Traffic

REASONS = (Reason.SEPARATION, Reason.FLOOR, Reason.CEILING, Reason.FENCE)
SEPARATION, FLOOR, CEILING, FENCE = range(4)
MAX_SWERVE_RAD = 1.3  # of the line of sight
OWN_SHARE = 0.5  # of a braking path, is on average behind the vehicle
BACK_MPS = 8.0  # the change of speed that answers a turn back
FAR_M = 1e12
DOWN = np.array([0.0, 0.0, -1.0])


def clearance_m(position: Floats, target: Floats, limits: Limits) -> Floats:
    """The distance to each boundary, shape (4, N), negative beyond it.

    With K targets, shape (K, N, 3), the nearest counts.
    """
    clearance = np.full((4, len(position)), FAR_M)
    if limits.min_separation and target.size:
        range_m = length(target - position).reshape(-1, len(position))
        clearance[SEPARATION] = range_m.min(axis=0) - limits.min_separation
    clearance[FLOOR] = position[:, 2] - limits.floor
    clearance[CEILING] = limits.ceiling - position[:, 2]
    if limits.fence_radius:
        clearance[FENCE] = limits.fence_radius - length(position[:, :2] - limits.fence_center)
    return clearance


@dataclass(frozen=True)
class Sights:
    """K targets as N vehicles see them now. Arrays have shape (K, N, ...)."""

    towards: Floats  # unit vectors
    clearance_m: Floats  # less all that is uncertain, and with what a receding target must go on
    closing_mps: Floats  # a slow target's own speed towards the vehicle, or zero
    swerve_mps: Floats  # at which it may dart across the line of sight
    age_s: Floats
    flown_m: Floats  # by the vehicle, in that time
    origin: Floats  # where the vehicle is

    @staticmethod
    def of(own: States, traffic: Traffic, limits: Limits) -> Sights:
        sight, age_s, slow = traffic.position - own.position, traffic.age_s, ~traffic.driving
        sight[..., 2] -= np.minimum(np.maximum(sight[..., 2], -traffic.height_m), traffic.height_m)
        sight[..., 0] += 1e-9  # at zero range, any way out will do
        range_m = length(sight)
        towards = sight / range_m[..., None]
        receding_mps = dot(towards, traffic.velocity)
        sideways_mps = length(traffic.velocity - receding_mps[..., None] * towards)
        clear_m = range_m - traffic.radius_m - limits.min_separation
        # It may have begun to stop when it was last seen.
        leaving_mps = np.maximum(receding_mps, 0.0)
        gone_m = run_on_m(receding_mps, limits) - leaving_mps * age_s
        if not traffic.steady:  # or be on its way back, if it slows hard enough
            slowing_mps2 = np.maximum(-dot(towards, traffic.acceleration) - STEADY_MPS2, 0.0)
            back_s = limits.vehicle_delay + limits.vehicle_lag + BACK_MPS / limits.vehicle_braking
            gone_m -= back_s * np.maximum(slowing_mps2 * back_s / 2 - leaving_mps, 0.0)
        # That holds the vehicle back, but does not drive it away.
        gone_m = np.maximum(gone_m, np.minimum(MARGIN_M - clear_m, 0.0))
        return Sights(
            towards=towards,
            clearance_m=clear_m + gone_m * (clear_m > 0),
            closing_mps=(leaving_mps - receding_mps) * slow,
            swerve_mps=np.maximum(sideways_mps, DART_MPS) * slow,
            age_s=age_s,
            flown_m=own.velocity * age_s[..., None],
            origin=own.position[None],
        )

    def take(self, rows: Rows) -> Sights:
        return Sights(*(array[:, rows] for array in vars(self).values()))

    def without_targets(self) -> Sights:
        return replace(Sights(*(array[:0] for array in vars(self).values())), origin=self.origin)

    def or_from_above(self, onset: Motion, traffic: Traffic, limits: Limits) -> Sights:
        """Keep above a driving target, where that leaves more to spare than stopping short."""
        if not traffic.driving.any():
            return self
        stop, z = response_of(limits).stop(onset), self.origin[..., 2]
        climb_mps, stop_s = traffic.velocity[..., 2], stop.slope_s[:, 0] + limits.vehicle_lag
        faster_mps = climb_mps - np.maximum(onset.velocity[:, 2], 0.0)
        # What the target climbs during a stop, and the vehicle cannot
        most_m = np.minimum(limits.max_climb * stop_s, limits.ceiling - z)
        rise_m = np.maximum(climb_mps * stop_s - most_m, 0.0)
        rise_m += gain_in_height_m(faster_mps, traffic.age_s, limits)
        above_m = z - traffic.position[..., 2] - traffic.height_m - traffic.radius_m
        clearance_m = above_m - rise_m - limits.min_separation
        spare = clearance_m + onset.position[:, 2] - z + np.minimum(stop.offset_m[:, 2], 0.0)
        short = spare_m(onset, stop, self, limits)[0][:-3]
        above = traffic.driving & (spare > np.maximum(short, -3 * MARGIN_M))
        return replace(
            self,
            towards=np.where(above[..., None], DOWN, self.towards),
            clearance_m=np.where(above, clearance_m, self.clearance_m),
        )


def spare_m(
    motion: Motion, stop: Stopping, sights: Sights, limits: Limits
) -> tuple[Floats, Floats]:
    """The clearance that would be left after a stop, and unit vectors towards each boundary."""
    count, response = len(sights.clearance_m), response_of(limits)
    position, offset_m = motion.position, stop.offset_m
    spare = np.full((count + 3, len(position)), FAR_M)
    towards = np.zeros((*spare.shape, 3))
    towards[:count], towards[-3, :, 2], towards[-2, :, 2] = sights.towards, -1.0, 1.0
    # Moving away from a boundary gives no clearance: the vehicle may turn sooner than assumed.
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
        # The vehicle's own way across the line of sight turns it back.
        across_m = sights.swerve_mps * (sights.age_s + lasts_s) - OWN_SHARE * path_m * np.sin(
            off_rad
        )
        mean_range_m = limits.min_separation + np.maximum(sights.clearance_m, 0.0) / 2
        swerve_rad = (across_m / mean_range_m).clip(0.0, MAX_SWERVE_RAD)
        swerved_m = path_m * np.cos(np.maximum(off_rad - swerve_rad, 0.0))
        swerved_m -= dot(sights.towards, sights.flown_m)
        spare[:count] = sights.clearance_m - np.maximum(straight_m, swerved_m)
    return spare, towards


def by_reason(flags: Bools) -> Bools:
    """Shape (K + 3, N) to (4, N)."""
    return np.concatenate([flags[:-3].any(axis=0, keepdims=True), flags[-3:]])
