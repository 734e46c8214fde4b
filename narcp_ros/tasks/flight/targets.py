"""A simulated world's targets, and how one moves in each kind of scenario."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from narcp_ros.core.state import Floats, States, cap_norm, wrap
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, STEP_S, Episodes, TargetPath

MAX_MANOEUVRE_MPS2 = 3.0
LEVEL_OFF_S = 60.0  # two episodes: a target left flying reaches neither ground nor ceiling

# From the time and the N drones' states to a target's: one row for all of them, or one for each.
# It is asked once a step, in order of time.
Route = Callable[[float, States], States]


@dataclass(frozen=True)
class Reports:
    """How a target tells where it is. The default is exact odometry, as often as it is needed."""

    source: str = "odom"  # or pose, or fix
    rate_hz: float | None = None
    delay_s: float = 0.0
    noise_m: float = 0.0


EXACT = Reports()


@dataclass(frozen=True)
class Target:
    route: Route | None = None  # None, for the first one only: it flies the episodes' scenario
    attributes: Mapping[str, str] = field(default_factory=dict)  # such as its kind and colour
    appears_s: float = 0.0
    vanishes_s: float = math.inf
    reports: Reports = EXACT

    def is_there(self, time_s: float) -> bool:
        return self.appears_s <= time_s + 1e-9 < self.vanishes_s


class TargetMotion:
    """The target's ideal states through a batch of episodes."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        start = episodes.target
        self._speed_mps = np.hypot(start.velocity[:, 0], start.velocity[:, 1])
        self._course_rad = np.arctan2(start.velocity[:, 1], start.velocity[:, 0])
        self._time_s = 0.0
        self.states = start
        self.advance(episodes.own, 0.0)

    def advance(self, pursuer: States, dt_s: float) -> States:
        self._time_s += dt_s
        path = self._episodes.scenario.path
        if isinstance(path, TargetPath):
            position, velocity = self._recorded(path)
        elif path == "circle":
            position, velocity = self._circle()
        else:
            before = self.states.velocity
            change = self._wanted_velocity(path, pursuer) - before
            velocity = before + cap_norm(change, MAX_MANOEUVRE_MPS2 * dt_s)
            position = self.states.position + 0.5 * (before + velocity) * dt_s
        # The target keeps its first heading: no pilot reads it.
        self.states = States(position, velocity, wrap(self._course_rad), np.zeros(len(position)))
        return self.states

    def _cruise(self, course_rad: Floats) -> Floats:
        climb_mps = self._episodes.target.velocity[:, 2] * (self._time_s <= LEVEL_OFF_S)
        return np.column_stack(
            [self._speed_mps * np.cos(course_rad), self._speed_mps * np.sin(course_rad), climb_mps]
        )

    def _circle(self) -> tuple[Floats, Floats]:
        start, radius_m = self._episodes.target, self._episodes.turn_radius_m
        course_rad = self._course_rad + self._speed_mps / radius_m * self._time_s
        moved_m = [
            radius_m * (np.sin(course_rad) - np.sin(self._course_rad)),
            radius_m * (np.cos(self._course_rad) - np.cos(course_rad)),
            start.velocity[:, 2] * min(self._time_s, LEVEL_OFF_S),
        ]
        return start.position + np.column_stack(moved_m), self._cruise(course_rad)

    def _wanted_velocity(self, path: str, pursuer: States) -> Floats:
        phase_rad = 2 * np.pi * self._time_s / self._episodes.manoeuvre_period_s
        outward = (np.sin(phase_rad) >= 0)[:, None]
        cruise = self._episodes.target.velocity * (1, 1, self._time_s <= LEVEL_OFF_S)
        if path == "weave":
            return self._cruise(self._course_rad + 0.8 * np.sin(phase_rad))
        if path == "stop":
            return np.where(outward, cruise, 0.0)
        if path == "reverse":
            return np.where(outward, cruise, -cruise)
        if path == "evade":  # away from the pursuer, breaking left and right in turn
            dx, dy, _ = (self.states.position - pursuer.position).T
            return self._cruise(np.arctan2(dy, dx) + np.where(outward[:, 0], 1.0, -1.0))
        return cruise

    def _recorded(self, path: TargetPath) -> tuple[Floats, Floats]:
        """A stretch of the path, moved to the drawn start. The target hovers at its end."""
        spare_s = max(0.0, float(path.time_s[-1]) - EPISODE_STEPS * STEP_S)
        begin_s = self._episodes.path_start * spare_s
        now_s = begin_s + self._time_s

        def at(time_s: Floats, vectors: Floats) -> Floats:
            return np.column_stack([np.interp(time_s, path.time_s, axis) for axis in vectors.T])

        moved_m = at(now_s, path.states.position) - at(begin_s, path.states.position)
        velocity = at(now_s, path.states.velocity) * (now_s <= path.time_s[-1])[:, None]
        return self._episodes.target.position + moved_m, velocity
