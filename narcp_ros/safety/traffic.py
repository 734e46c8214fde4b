"""The scene's tracks as arrays, with what successive scenes tell of their motion."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.safety.assumptions import BRAKING_MPS2, DART_MPS, DRIVING_MPS
from narcp_ros.safety.braking import dot, length
from narcp_ros.safety.limits import Limits

SMOOTHING_S = 0.2  # of an acceleration, which comes from successive velocities
AGREEING = 0.2  # two successive changes that differ by less than this share are no noise
STEADY_MPS2 = 0.3  # with less, a track is taken to go straight on
STEP_MPS2 = 1.2 * BRAKING_MPS2  # a quicker change is a step, and will not go on
TURNING_BACK_S = 0.6  # one that will stand this soon may be turning back
NOISY_RADIUS_M = 0.5  # from here on such an acceleration is mostly noise


@dataclass(frozen=True)
class Traffic:
    """K tracks around each of N vehicles. Arrays have shape (K, N) or (K, N, 3)."""

    names: tuple[str, ...]
    position: Floats
    velocity: Floats
    acceleration: Floats
    change_mps2: Floats  # the last period's acceleration, not smoothed
    steady: bool  # whether no track has any acceleration to speak of
    driving: Bools
    age_s: Floats
    radius_m: Floats  # this and `height_m` include the vehicle's own uncertainty
    height_m: Floats

    @staticmethod
    def of(
        scene: Scene, faced: str | None, before: Traffic | None, dt_s: float, limits: Limits
    ) -> Traffic:
        """`before` is that of the last period. Without a separation, no track counts."""
        tracks = scene.tracks if limits.min_separation else {}
        names, own = tuple(tracks), scene.own_uncertainty
        position, velocity, acceleration, change_mps2 = np.zeros((4, len(names), len(scene.own), 3))
        age_s, radius_m, height_m = np.empty((3, *position.shape[:2]))
        for k, (name, track) in enumerate(tracks.items()):
            position[k], velocity[k] = track.states.position, track.states.velocity
            # The target in use is flown at on purpose, so all of its uncertainty counts.
            most_m = math.inf if name == faced else MAX_RADIUS_M
            age_s[k] = track.uncertainty.age_s
            radius_m[k] = np.minimum(track.uncertainty.radius_m, most_m)
            height_m[k] = track.uncertainty.height_m + own.height_m
        radius_m = np.hypot(radius_m, own.radius_m)
        speed_mps = length(velocity[..., :2])
        driving = speed_mps > DRIVING_MPS
        if before:
            now, then = _matched(names, before.names)
            # A track that is measured seldom changes its velocity in steps, each over that time.
            change_mps, interval_s = velocity[now] - before.velocity[then], age_s[now, :, None]
            change_mps *= length(change_mps)[..., None] < STEP_MPS2 * np.maximum(interval_s, dt_s)
            change = change_mps / dt_s / (1 + (radius_m[now, :, None] / NOISY_RADIUS_M) ** 2)
            kept = np.exp(-dt_s / np.maximum(interval_s, SMOOTHING_S))
            sure = length(change - before.change_mps2[then]) < AGREEING * length(change)
            smoothed = change + kept * (before.acceleration[then] - change)
            acceleration[now], change_mps2[now] = (
                np.where(sure[..., None], change, smoothed),
                change,
            )
            driving[now] |= before.driving[then] & (speed_mps[now] > DART_MPS)
        steady = not (dot(acceleration, acceleration) > STEADY_MPS2**2).any()
        motion = position, velocity, acceleration, change_mps2
        return Traffic(names, *motion, steady, driving, age_s, radius_m, height_m)

    def turning_back_mps(self) -> Floats:
        """The velocity that a track would soon have if it braked on through zero, or else zero."""
        velocity = self.velocity
        share = 1 + TURNING_BACK_S * dot(self.acceleration, velocity) / (
            dot(velocity, velocity) + 1e-6
        )
        back: Floats = velocity * np.minimum(share, 0.0)[..., None]
        return back

    def carried(self, flags: Bools, before: Traffic) -> Bools:
        """Flags of the tracks of `before`, for these tracks. A new track's is false."""
        if self.names == before.names:
            return flags
        now, then = _matched(self.names, before.names)
        carried = np.zeros_like(self.driving)
        carried[now] = flags[then]
        return carried


def _matched(
    names: tuple[str, ...], before: tuple[str, ...]
) -> tuple[slice | list[int], slice | list[int]]:
    if names == before:
        return slice(None), slice(None)
    both = [name for name in names if name in before]
    return [names.index(name) for name in both], [before.index(name) for name in both]
