"""Where a scene's target is at each time. Each class is a `Route`, and ignores the drone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats, State, States, Vector, wrap
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.targets import Route

FOR_EVER_S = 1e6
MOVING_MPS = 1e-6
TIMING_ROUNDS = 200
SLOPE_S = 0.01  # over which the climb of a target on the ground is taken


def _state(position: Floats, velocity: Floats, yaw: float, yaw_rate: float = 0.0) -> States:
    return States(position[None], velocity[None], wrap(np.array([yaw])), np.array([yaw_rate]))


class Standing:
    def __init__(self, position: Vector, yaw: float = 0.0) -> None:
        self._states = States.of(State(position, yaw=yaw))

    def __call__(self, time_s: float, own: States) -> States:
        return self._states


class Circling:
    """From `start` round `center` (x, y): counter-clockwise, or clockwise at a negative speed."""

    def __init__(
        self,
        start: Vector,
        center: Vector,
        speed_mps: float,
        climb_mps: float = 0.0,
        start_s: float = 0.0,
    ) -> None:
        self._start_s = start_s
        self._center, self._z, self._climb_mps = complex(*center), start[2], climb_mps
        self._arm = complex(start[0], start[1]) - self._center
        if abs(self._arm) < 0.1:
            raise NarcpError("it starts at its circle's center; start it on the circle")
        self._rate_radps = speed_mps / abs(self._arm)

    def __call__(self, time_s: float, own: States) -> States:
        time_s -= self._start_s
        arm = self._arm * np.exp(1j * self._rate_radps * time_s)
        at, velocity = self._center + arm, 1j * self._rate_radps * arm
        return _state(
            np.array([at.real, at.imag, self._z + self._climb_mps * time_s]),
            np.array([velocity.real, velocity.imag, self._climb_mps]),
            math.atan2(velocity.imag, velocity.real),
            self._rate_radps,
        )


@dataclass(frozen=True)
class Waypoint:
    """Reached at a speed, or at a time of the flight. One without a position is a wait."""

    position: Vector | None = None
    speed_mps: float | None = None
    time_s: float | None = None
    wait_s: float = 0.0


class Travelling:
    """Straight legs at constant velocity, and at rest after the last.

    Each change of velocity is made at `acceleration_mps2`, centred on the time at which the legs
    meet. So a corner is cut, and the legs after it are where they would have been.

    Args:
        rolling: It is at the first leg's velocity from the start, and not at rest.
    """

    def __init__(
        self,
        start: Vector,
        waypoints: Sequence[Waypoint],
        acceleration_mps2: float = math.inf,
        rolling: bool = False,
        start_s: float = 0.0,
    ) -> None:
        points = [np.array(start, dtype=float)]
        for waypoint in waypoints:
            points.append(points[-1] if waypoint.position is None else np.array(waypoint.position))
        self._start, legs = points[0], np.diff(points, axis=0)
        self._ramps_s = np.zeros(len(points))
        for _ in range(TIMING_ROUNDS):  # a timed leg's speed and its ramps depend on each other
            durations_s = self._durations_s(waypoints, legs, start_s)
            velocities = np.pad(legs / durations_s[:, None], ((1, 1), (0, 0)))
            velocities[0] = velocities[1] * rolling
            self._changes = np.diff(velocities, axis=0)
            ramps_s = np.linalg.norm(self._changes, axis=1) / acceleration_mps2
            settled, self._ramps_s = np.allclose(ramps_s, self._ramps_s, 0, 1e-9), ramps_s
            if settled:
                break
        short = np.flatnonzero((ramps_s[:-1] + ramps_s[1:]) / 2 > durations_s + 1e-6)
        if len(short):
            raise _too_short(int(short[0]))
        self._start_s, self._first = start_s, velocities[0]
        corners_s = start_s + ramps_s[0] / 2 + np.r_[0.0, np.cumsum(durations_s)]
        self._ramps_from_s = corners_s - ramps_s / 2
        courses = [math.atan2(y, x) for x, y, _ in legs if math.hypot(x, y) > 0]
        self._yaws = [courses[0] if courses else 0.0]  # after each corner: a wait keeps the last
        for x, y, _ in velocities[1:]:
            self._yaws.append(math.atan2(y, x) if math.hypot(x, y) > 0 else self._yaws[-1])

    @staticmethod
    def straight(
        start: Vector,
        velocity: Vector,
        acceleration_mps2: float = math.inf,
        rolling: bool = False,
        start_s: float = 0.0,
    ) -> "Travelling":
        """On at one velocity for as long as any flight lasts."""
        end = np.add(start, np.multiply(velocity, FOR_EVER_S))
        speed_mps = math.hypot(*velocity)
        leg = Waypoint(end, speed_mps) if speed_mps else Waypoint(wait_s=FOR_EVER_S)
        return Travelling(start, [leg], acceleration_mps2, rolling, start_s)

    @property
    def top_speed_mps(self) -> float:
        return float(np.linalg.norm(self._first + self._changes.cumsum(axis=0), axis=1).max())

    def _durations_s(self, waypoints: Sequence[Waypoint], legs: Floats, start_s: float) -> Floats:
        ramps_s, lengths_m = self._ramps_s, np.linalg.norm(legs, axis=1)
        now_s, durations_s = start_s + ramps_s[0] / 2, []
        for index, waypoint in enumerate(waypoints):
            if waypoint.time_s is not None:
                moves, moves_on = lengths_m[index] > 0, lengths_m[index + 1 : index + 2].any()
                # It is to be at rest by then, or to set off then, and not to be half-way through.
                early_s = (int(moves) - int(moves_on)) * ramps_s[index + 1] / 2
                duration_s = waypoint.time_s - early_s - now_s
                if duration_s <= 0:
                    raise _too_short(index)
            elif lengths_m[index] and waypoint.speed_mps:
                duration_s = lengths_m[index] / waypoint.speed_mps
            else:
                duration_s = max(waypoint.wait_s, 1e-9) + ramps_s[index : index + 2].sum() / 2
            durations_s.append(duration_s)
            now_s += duration_s
        return np.array(durations_s)

    def __call__(self, time_s: float, own: States) -> States:
        since_s = time_s - self._ramps_from_s
        ramped_s = np.minimum(np.maximum(since_s, 0.0), self._ramps_s)
        share = np.where(since_s >= self._ramps_s, 1.0, ramped_s / np.maximum(self._ramps_s, 1e-12))
        position = self._start + self._first * (time_s - self._start_s)
        position = position + (share * (since_s - ramped_s / 2)) @ self._changes
        velocity = self._first + share @ self._changes
        moving = math.hypot(velocity[0], velocity[1]) > MOVING_MPS
        yaw = math.atan2(velocity[1], velocity[0]) if moving else self._yaws[(share == 1).sum()]
        return _state(position, velocity, yaw)


def _too_short(index: int) -> NarcpError:
    return NarcpError(
        f"it cannot reach waypoint {index + 1} that way; give it more time or distance, "
        "a lower speed, or a higher acceleration"
    )


class Replaying:
    """Recorded states, moved so that they begin at `start`. It stands at their end."""

    def __init__(self, start: Vector, time_s: Floats, states: States, start_s: float = 0.0) -> None:
        self._time_s = time_s - time_s[0] + start_s
        position = states.position - states.position[0] + np.array(start)
        self._rows = np.column_stack([position, states.velocity, np.unwrap(states.yaw)]).T.copy()

    def __call__(self, time_s: float, own: States) -> States:
        row = np.array([np.interp(time_s, self._time_s, column) for column in self._rows])
        playing = self._time_s[0] <= time_s <= self._time_s[-1]
        return _state(row[:3], row[3:6] * playing, row[6])


class OverGround:
    """Another route, with its heights taken from the terrain under it."""

    def __init__(self, route: Route, terrain: Terrain) -> None:
        self._route, self._terrain = route, terrain

    def __call__(self, time_s: float, own: States) -> States:
        states = self._route(time_s, own)
        x, y, _ = np.stack([states.position.T, states.advanced(SLOPE_S).position.T], axis=1)
        here_m, next_m = self._terrain.height_m(x, y)
        rows = states.to_array()
        rows[:, 2] += here_m
        rows[:, 5] += (next_m - here_m) / SLOPE_S
        return States.from_array(rows)
