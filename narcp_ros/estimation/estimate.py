"""What one message says, and the state that is made of it."""

import math
from dataclasses import replace
from typing import NamedTuple

from narcp_ros.core.state import State, Vector
from narcp_ros.core.uncertainty import Uncertainty

ZERO = (0.0, 0.0, 0.0)


def advanced(state: State, seconds: float) -> State:
    """`States.advanced` for one state, without numpy's overhead."""
    (x, y, z), (vx, vy, vz) = state.position, state.velocity
    position = (x + vx * seconds, y + vy * seconds, z + vz * seconds)
    yaw = math.remainder(state.yaw + state.yaw_rate * seconds, math.tau)
    return State(position, state.velocity, yaw, state.yaw_rate)


def added(a: Vector, b: Vector, times: float = 1.0) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


class Measurement(NamedTuple):
    state: State
    has_twist: bool
    noise_m: tuple[float, float]  # level and vertical, as declared; the second may be infinite
    sent: Vector | None = None  # what a copy would repeat, if that is not the position


class Easing(NamedTuple):
    """The step from the last estimate to this one, which is spread over time."""

    position_m: Vector
    velocity_mps: Vector
    from_s: float
    time_constant_s: float


class StateEstimate(NamedTuple):
    state: State
    stamp_s: float
    frame: str
    error_m: tuple[float, float] = (0.0, 0.0)  # level and vertical, that noise may cause
    stray_m: Vector = ZERO  # from the measured positions to the state's
    lag_s: float = 0.0  # of a velocity that comes from positions
    easing: Easing | None = None

    def at(self, time_s: float) -> State:
        """Moved forward to that time. A stamp a little ahead of it moves nothing."""
        state = advanced(self.state, max(time_s - self.stamp_s, 0.0))
        if not (easing := self.easing):
            return state
        left = self._left(time_s)
        position = added(state.position, easing.position_m, left)
        velocity = added(state.velocity, easing.velocity_mps, left)
        return State(position, velocity, state.yaw, state.yaw_rate)

    def shifted(self, offset_m: Vector) -> "StateEstimate":
        position = added(self.state.position, offset_m)
        return self._replace(state=replace(self.state, position=position))

    def uncertainty(self, time_s: float) -> Uncertainty:
        x, y, z = self.stray_m
        if self.easing:
            x, y, z = added(self.stray_m, self.easing.position_m, self._left(time_s))
        level_m, vertical_m = (
            max(error_m, stray_m)
            for error_m, stray_m in zip(self.error_m, (math.hypot(x, y), abs(z)), strict=True)
        )
        return Uncertainty(max(time_s - self.stamp_s, 0.0), level_m, max(vertical_m - level_m, 0.0))

    def _left(self, time_s: float) -> float:
        easing = self.easing
        return math.exp(min(easing.from_s - time_s, 0.0) / easing.time_constant_s) if easing else 0
