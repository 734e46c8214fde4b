"""The velocity of a target that is known only by its positions."""

import math

import numpy as np

from narcp_ros.core.state import Floats, State, Vector

MANOEUVRE_M2PS3 = 0.5  # power density of the target's acceleration: about 0.7 m/s in a second
MAX_SPEED_MPS = 50.0  # a faster move is a glitch or a new origin, not a flight
JUMP_NOISES = 10.0
START_SPREAD_MPS = 5.0  # of an unknown velocity; tames two close, noisy first samples


class PositionTracker:
    """A constant-velocity Kalman filter. The three axes share one covariance."""

    def __init__(self, noise_m: float) -> None:
        self._noise_m = noise_m
        self.reset()

    def reset(self) -> None:
        self._stamp_s: float | None = None
        self._position: Floats = np.zeros(3)
        self._velocity: Floats = np.zeros(3)
        self._covariance: tuple[float, float, float] = (0.0, 0.0, 0.0)  # position, cross, velocity

    def update(self, position: Vector, stamp_s: float) -> State | None:
        """Take a position. A track starts at rest. None for a jump, which starts a new one."""
        measured = np.array(position, dtype=float)
        dt_s = 0.0 if self._stamp_s is None else stamp_s - self._stamp_s
        self._stamp_s = stamp_s
        reach_m = MAX_SPEED_MPS * dt_s + JUMP_NOISES * self._noise_m
        noise = self._noise_m**2
        if dt_s <= 0 or math.dist(position, self._position) > reach_m:
            self._position, self._velocity = measured, np.zeros(3)
            self._covariance = (noise, 0.0, START_SPREAD_MPS**2)
            return State(tuple(measured.tolist())) if dt_s <= 0 else None
        pp, pv, vv = self._covariance
        pp += 2 * pv * dt_s + vv * dt_s**2 + MANOEUVRE_M2PS3 * dt_s**3 / 3
        pv += vv * dt_s + MANOEUVRE_M2PS3 * dt_s**2 / 2
        vv += MANOEUVRE_M2PS3 * dt_s
        position_gain, velocity_gain = pp / (pp + noise), pv / (pp + noise)
        predicted = self._position + self._velocity * dt_s
        self._position = predicted + position_gain * (measured - predicted)
        self._velocity = self._velocity + velocity_gain * (measured - predicted)
        self._covariance = (position_gain * noise, velocity_gain * noise, vv - velocity_gain * pv)
        return State(tuple(self._position.tolist()), tuple(self._velocity.tolist()))
