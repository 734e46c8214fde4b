"""A quadrotor's inner loops: from a velocity and a yaw rate to thrust and torques.

RotorPy and the Isaac worker both fly with it, so it needs only numpy and runs on Python 3.8.
The world is ENU, bodies are FLU, and quaternions are xyzw.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from narcp_ros.core.state import Floats

PERIOD_S = 0.01  # the loops run at least this often
GRAVITY_MPS2 = 9.81

# Tuned on step responses: the slowest airframe, with 72 ms of motor lag, barely overshoots.
VELOCITY_GAIN_PER_S = 3.0
YAW_RATE_GAIN_PER_S = 7.0
DISTURBANCE_LAG_S = 0.5
MAX_TILT_RAD = np.radians(35.0)
THRUST_RANGE_G = (0.4, 1.5)  # vertical part; the rest of the rotors' range is for steering
MAX_TURN_RADPS2 = np.array([60.0, 60.0, 8.0])  # about each body axis; more would stall a rotor


class Airframe(NamedTuple):
    mass_kg: float
    inertia_kgm2: tuple[float, float, float]
    tilt_gain_per_s2: float
    tilt_damping_per_s: float
    motor_lag_s: float = 0.0


class Bodies(NamedTuple):
    """N rigid bodies."""

    position: Floats  # (N, 3)
    velocity: Floats  # (N, 3), world
    rotation: Floats  # (N, 3, 3), body to world
    body_rates: Floats  # (N, 3), rad/s

    def to_states(self) -> Floats:
        """Shape (N, 8): position, velocity, the nose's heading, and that heading's rate."""
        nose, up = self.rotation[:, :, 0], self.rotation[:, 2]
        turning = (self.body_rates[:, 1:] * up[:, 1:]).sum(axis=1)
        yaw_rate = turning / np.maximum(1 - up[:, 0] ** 2, 1e-6)
        yaw = np.arctan2(nose[:, 1], nose[:, 0])
        return np.column_stack([self.position, self.velocity, yaw, yaw_rate])


def level_quaternions(yaw: Floats) -> Floats:
    return np.column_stack([np.zeros((len(yaw), 2)), np.sin(yaw / 2), np.cos(yaw / 2)])


def rotation_matrices(quaternions: Floats) -> Floats:
    x, y, z, w = quaternions.T
    rows = [
        [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
        [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
        [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
    ]
    return np.moveaxis(2.0 * np.array(rows, dtype=np.float64), 2, 0)


def to_body(rotation: Floats, vectors: Floats) -> Floats:
    turned: Floats = np.einsum("nji,nj->ni", rotation, vectors)
    return turned


class Autopilot:
    """Cascaded velocity, tilt and rate loops for one flight of N like airframes.

    The integral action is a disturbance observer: acceleration that the motors do not explain
    (drag, wind) is averaged and cancelled. Unlike a plain integrator, it cannot wind up.

    Args:
        lag_factor: Shape (N,). Divides the velocity and yaw-rate gains.
    """

    def __init__(self, airframe: Airframe, lag_factor: Floats) -> None:
        self._airframe, self._lag_factor = airframe, lag_factor
        self._disturbance = np.zeros((len(lag_factor), 4))  # accelerations: world xyz, and spin
        # What the motors give after their lag: thrust per unit mass, and spin acceleration.
        self._effort = np.tile([GRAVITY_MPS2, 0.0], (len(lag_factor), 1))
        self._last: tuple[Bodies, float] | None = None
        self._flown_s = 0.0

    def update(
        self, bodies: Bodies, commands: Floats, h_s: float, feed_mps2: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """Thrust (N,) in newtons and body torques (N, 3), to be held for `h_s`.

        Args:
            commands: Shape (N, 4): world velocity and yaw rate.
            feed_mps2: An acceleration known to be needed.
        """
        self._observe(bodies)
        self._last = bodies, h_s
        gain_per_s = VELOCITY_GAIN_PER_S / self._lag_factor[:, None]
        wanted = gain_per_s * (commands[:, :3] - bodies.velocity) + feed_mps2
        push_mps2 = _within_limits(wanted - self._disturbance[:, :3])
        # Height comes first: the vertical push is met whatever the present tilt.
        upright = np.maximum(bodies.rotation[:, 2, 2], np.cos(MAX_TILT_RAD))
        thrust_mps2 = push_mps2[:, 2] / upright
        turn_radps2 = self._steer(bodies, push_mps2, commands[:, 3], upright)
        asked = np.column_stack([thrust_mps2, turn_radps2[:, 2]])
        self._effort += (asked - self._effort) * h_s / (h_s + self._airframe.motor_lag_s)
        return self._airframe.mass_kg * thrust_mps2, turn_radps2 * self._airframe.inertia_kgm2

    def _observe(self, bodies: Bodies) -> None:
        if self._last is None:
            return
        before, h_s = self._last
        pushed_mps2 = self._effort[:, :1] * before.rotation[:, :, 2] - (0, 0, GRAVITY_MPS2)
        spun_radps = bodies.body_rates[:, 2] - before.body_rates[:, 2]
        measured = np.column_stack([bodies.velocity - before.velocity, spun_radps]) / h_s
        unexplained = measured - np.column_stack([pushed_mps2, self._effort[:, 1]])
        # A plain mean at first, so that a drone that starts at speed is soon in trim.
        self._flown_s += h_s
        share = h_s / min(self._flown_s, DISTURBANCE_LAG_S)
        self._disturbance += share * (unexplained - self._disturbance)

    def _steer(self, bodies: Bodies, push: Floats, yaw_rate: Floats, upright: Floats) -> Floats:
        """Angular accelerations that turn the body's z axis along `push`, and the nose."""
        aim = to_body(bodies.rotation, push / np.linalg.norm(push, axis=1, keepdims=True))
        roll_rate, pitch_rate, spin_rate = bodies.body_rates.T
        gain, damping = self._airframe.tilt_gain_per_s2, self._airframe.tilt_damping_per_s
        up = bodies.rotation[:, 2]
        # On a banked body, pitching turns the nose too.
        wanted_spin = (yaw_rate * (1 - up[:, 0] ** 2) - pitch_rate * up[:, 1]) / upright
        spin = YAW_RATE_GAIN_PER_S / self._lag_factor * (wanted_spin - spin_rate)
        spin -= self._disturbance[:, 3]
        roll = -gain * aim[:, 1] - damping * roll_rate
        pitch = gain * aim[:, 0] - damping * pitch_rate
        turn: Floats = np.column_stack([roll, pitch, spin]).clip(-MAX_TURN_RADPS2, MAX_TURN_RADPS2)
        return turn


def _within_limits(acceleration_mps2: Floats) -> Floats:
    """The thrust per unit mass that comes nearest to an acceleration."""
    least, most = THRUST_RANGE_G
    up = GRAVITY_MPS2 * np.clip(1 + acceleration_mps2[:, 2] / GRAVITY_MPS2, least, most)
    level = acceleration_mps2[:, :2]
    share = up * np.tan(MAX_TILT_RAD) / np.maximum(np.hypot(*level.T), 1e-9)
    return np.column_stack([level * np.minimum(share, 1.0)[:, None], up])
