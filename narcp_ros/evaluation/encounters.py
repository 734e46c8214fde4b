"""Seeded traffic: targets that are aimed at a drone, and cross, close in, overtake and turn."""

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Floats, States

KINDS = ("cross", "head-on", "overtake", "turn", "turn back")
MOST_TARGETS = 4
TOP_MPS, LEAD_TOP_MPS = 15.0, 5.0
TURNING_MPS2 = 4.0  # the most, along or across a target's path
SECONDS, KNOT_S = 16.0, 0.1  # paths are straight between knots
AWAY_M = 1e4  # where a target waits until it is sent
UNSENT = np.inf

Levels = NDArray[np.complex128]  # level vectors


class Encounters:
    """Up to four targets for each of N drones. Arrays have shape (K, N, ...).

    The first is there from the start, 8 to 15 m beyond the separation, and is the one that orders
    name. Each other comes into sight later, on a path that would meet the drone 3 to 8 s after that
    if the drone flew on. From then on it takes no notice of the drone.
    """

    def __init__(self, rng: np.random.Generator, start: Floats, separation_m: float) -> None:
        shape = (MOST_TARGETS, len(start))
        self._separation_m = separation_m
        self._kind = rng.integers(len(KINDS), size=shape)
        self._meets_s = rng.uniform(3, 8, shape)
        self._due_s = rng.uniform(0.5, 5, shape)
        self._due_s[
            np.arange(MOST_TARGETS)[:, None] > rng.integers(1, MOST_TARGETS, len(start))
        ] = UNSENT
        self._miss = rng.uniform(-0.6, 0.6, (*shape, 3)) * separation_m
        self._course_rad = rng.uniform(-np.pi, np.pi, shape)
        self._climb_mps = rng.uniform(-0.3, 0.3, shape) * (rng.random(shape) < 0.3)
        self._level_mps = self._draw_velocities(rng)
        self._level_m = (np.cumsum(self._level_mps, axis=0) - self._level_mps / 2) * KNOT_S
        self._level_m -= self._level_m[0]

        self._sent_s = np.full(shape, UNSENT)
        self._heading = np.exp(1j * self._course_rad)
        self._origin = np.full((*shape, 3), AWAY_M)
        out = (separation_m + rng.uniform(8, 15, len(start))) * np.exp(
            1j * rng.uniform(-np.pi, np.pi, len(start))
        )
        below_m = rng.choice([0.0, 0.0, 3.0, 6.0], len(start))
        self._sent_s[0] = 0.0
        self._origin[0] = start + np.column_stack([out.real, out.imag, -below_m])

    def _draw_velocities(self, rng: np.random.Generator) -> Levels:
        """At each knot since a target was sent; the real axis is its first course."""
        shape, kind = self._kind.shape, np.array(KINDS)[self._kind]
        speed_mps = rng.uniform(0.5, TOP_MPS, shape)
        speed_mps = np.where(kind == "overtake", rng.uniform(7, TOP_MPS, shape), speed_mps)
        speed_mps[0] = rng.uniform(0, LEAD_TOP_MPS, shape[1])
        time_s = np.arange(0, SECONDS + 2 * KNOT_S, KNOT_S)[:, None, None]
        begins_s = self._meets_s * rng.uniform(0, 0.8, shape)
        begins_s[0] = rng.uniform(3, 10, shape[1])
        since_s = np.maximum(time_s - begins_s, 0.0)
        rate_mps2 = rng.uniform(0.3, 1, shape) * TURNING_MPS2
        turn_rad = np.minimum(
            rate_mps2 / np.maximum(speed_mps, 3) * since_s, rng.uniform(0.5, 3, shape)
        )
        turn_rad = turn_rad * rng.choice([-1, 1], shape) * (kind == "turn")
        back_mps = np.minimum(rate_mps2 * since_s, 2 * speed_mps) * (kind == "turn back")
        velocities: Levels = (speed_mps - back_mps) * np.exp(1j * turn_rad)
        return velocities

    def _at(self, table: Levels, since_s: Floats) -> Levels:
        knot, share = np.divmod(since_s / KNOT_S, 1)
        first, second = (
            np.take_along_axis(table, knot.astype(int)[None] + later, axis=0)[0] for later in (0, 1)
        )
        between: Levels = first + (second - first) * share
        return between

    def __call__(self, time_s: float, own: States) -> list[States]:
        self._send(time_s, own)
        still = np.zeros(len(own))
        return [States(*each, still, still) for each in zip(*self._states(time_s), strict=True)]

    def _send(self, time_s: float, own: States) -> None:
        """Aim those that are due. One that would come into sight right by the drone waits."""
        if not (due := (self._due_s <= time_s) & (self._sent_s == UNSENT)).any():
            return
        kind, flying_rad = np.array(KINDS)[self._kind], np.arctan2(*own.velocity.T[1::-1])
        course_rad = np.where(kind == "overtake", flying_rad, self._course_rad)
        heading = np.exp(1j * np.where(kind == "head-on", flying_rad + np.pi, course_rad))
        way = heading * self._at(self._level_m, self._meets_s)
        meeting = own.position + own.velocity * (1, 1, 0) * self._meets_s[..., None] + self._miss
        origin = meeting - np.stack([way.real, way.imag, self._climb_mps * self._meets_s], axis=-1)
        due &= np.linalg.norm(origin - own.position, axis=-1) > self._separation_m + 2
        self._sent_s[due], self._heading[due], self._origin[due] = time_s, heading[due], origin[due]

    def _states(self, time_s: float) -> tuple[Floats, Floats]:
        """Positions and velocities. One that has not been sent by then stands far away."""
        since_s, there = np.maximum(time_s - self._sent_s, 0.0), (self._sent_s <= time_s)[..., None]
        way, speed = (
            self._heading * self._at(t, since_s) for t in (self._level_m, self._level_mps)
        )
        moved = np.stack([way.real, way.imag, self._climb_mps * since_s], axis=-1)
        velocity = np.stack([speed.real, speed.imag, self._climb_mps], axis=-1)
        return np.where(there, self._origin + moved, AWAY_M), velocity * there
