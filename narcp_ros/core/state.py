"""States and commands, singly and in batches. World ENU, yaw counter-clockwise from +x, SI."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rows = slice | Sequence[int] | NDArray[Any]
Vector = Sequence[float] | Floats

OVERHEAD_M = 0.2  # nearer than this horizontally, the bearing is noise: it reads zero


def wrap(angle_rad: Floats) -> Floats:
    """The same angles in [-pi, pi)."""
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi


def cap_norm(vectors: Floats, limit: float | Floats) -> Floats:
    """Shorten each vector (last axis) that is longer than `limit`."""
    norm = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    capped: Floats = vectors * np.minimum(1.0, limit / np.maximum(norm, 1e-12))
    return capped


@dataclass(frozen=True)
class State:
    """One drone: position (m), world velocity (m/s), yaw (rad) and yaw rate (rad/s)."""

    position: Vector
    velocity: Vector = (0.0, 0.0, 0.0)
    yaw: float = 0.0
    yaw_rate: float = 0.0


@dataclass(frozen=True)
class Command:
    """A world velocity (m/s) and a yaw rate (rad/s). The default is a hover."""

    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw_rate: float = 0.0


@dataclass(frozen=True)
class States:
    """N drones, or one drone at N times. Vectors have shape (N, 3), the rest (N,)."""

    position: Floats
    velocity: Floats
    yaw: Floats
    yaw_rate: Floats

    @staticmethod
    def of(*states: State) -> States:
        return States.from_array(
            np.array([[*s.position, *s.velocity, s.yaw, s.yaw_rate] for s in states], dtype=float)
        )

    @staticmethod
    def from_array(rows: Floats) -> States:
        """From shape (N, 8): position, velocity, yaw, yaw rate."""
        return States(rows[:, 0:3], rows[:, 3:6], rows[:, 6], rows[:, 7])

    def to_array(self) -> Floats:
        return np.concatenate(
            (self.position, self.velocity, self.yaw[:, None], self.yaw_rate[:, None]), axis=1
        )

    def __len__(self) -> int:
        return len(self.yaw)

    def take(self, rows: Rows) -> States:
        return States(self.position[rows], self.velocity[rows], self.yaw[rows], self.yaw_rate[rows])

    def one(self, row: int = 0) -> State:
        return State(
            tuple(self.position[row].tolist()),
            tuple(self.velocity[row].tolist()),
            float(self.yaw[row]),
            float(self.yaw_rate[row]),
        )

    def advanced(self, seconds: float | Floats) -> States:
        """These states `seconds` later, at constant velocity and yaw rate."""
        dt_s = np.asarray(seconds, dtype=float)
        return States(
            self.position + self.velocity * dt_s[..., None],
            self.velocity,
            wrap(self.yaw + self.yaw_rate * dt_s),
            self.yaw_rate,
        )


@dataclass(frozen=True)
class Commands:
    """N commands: velocity (N, 3) and yaw rate (N,)."""

    velocity: Floats
    yaw_rate: Floats

    @staticmethod
    def of(*commands: Command) -> Commands:
        return Commands.from_array(
            np.array([[*c.velocity, c.yaw_rate] for c in commands], dtype=float)
        )

    @staticmethod
    def from_array(rows: Floats) -> Commands:
        """From shape (N, 4): velocity, yaw rate."""
        return Commands(rows[:, :3], rows[:, 3])

    def to_array(self) -> Floats:
        return np.concatenate((self.velocity, self.yaw_rate[:, None]), axis=1)

    def one(self, row: int = 0) -> Command:
        east, north, up = self.velocity[row].tolist()
        return Command((east, north, up), float(self.yaw_rate[row]))
