"""The part of a fit's misses that drag and wind explain.

Both keep a vehicle short of its command, until its autopilot's integrator makes up for them seconds
later. Taken for a long lag, that would make the pilot so bold that it swings.
"""

import numpy as np

from narcp_ros.core.state import Floats

LAG_S = 0.5  # in which a shortfall shows
STEADY_SHARE, MOST_STEADY_MPS = 0.5, 1.0  # of the speed at a window's start
MOST_DRAG_SHARE = 0.7  # of a change of speed
EXCUSED = 0.9  # the rest still counts, so that a vehicle with no drag is fitted as one


class Shortfall:
    """For W windows: the times (W, samples) since each began, and the level velocities then."""

    def __init__(self, offset_s: Floats, velocity: Floats) -> None:
        self._shape = -np.expm1(-offset_s / LAG_S)[..., None]
        self._to_steady = self._shape / (self._shape**2).sum(axis=1, keepdims=True)
        speed_mps = np.linalg.norm(velocity[:, :1], axis=2, keepdims=True)
        self._most_mps = np.minimum(STEADY_SHARE * speed_mps, MOST_STEADY_MPS)
        change, dragged = velocity - velocity[:, :1], np.zeros_like(velocity)
        shares = -np.expm1(-np.diff(offset_s) / LAG_S)[..., None]
        for at in range(1, velocity.shape[1]):
            towards = (change[:, at] + change[:, at - 1]) / 2 - dragged[:, at - 1]
            dragged[:, at] = dragged[:, at - 1] + shares[:, at - 1] * towards
        self._dragged = dragged
        unsteady = dragged - self._shape * self._steady_mps(dragged)
        self._to_drag = unsteady / ((unsteady**2).sum() + 1e-9)

    def within(self, misses: Floats) -> Floats:
        """Of K fits' level misses (K, W, samples, 2), simulated less measured."""
        drag = (misses * self._to_drag).sum(axis=(1, 2, 3), keepdims=True)
        by_drag = drag.clip(0.0, MOST_DRAG_SHARE) * self._dragged
        steady_mps = self._steady_mps(misses - by_drag)
        size_mps = np.hypot(steady_mps[..., :1], steady_mps[..., 1:]) + 1e-9
        steady_mps *= np.minimum(self._most_mps / size_mps, 1.0)
        excused: Floats = EXCUSED * (by_drag + self._shape * steady_mps)
        return excused

    def _steady_mps(self, misses: Floats) -> Floats:
        steady: Floats = (self._to_steady * misses).sum(axis=-2, keepdims=True)
        return steady
