"""Seeded flights of pilots that try to break the limits: a check of a filter on a vehicle."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle, substeps
from narcp_ros.safety import boundaries
from narcp_ros.safety.braking import Motion, dot, length, response_of
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, direction, draw_episodes

PILOTS = ("ram", "dive", "climb", "flee", "graze", "erratic", "nan")
ARENA = Limits(ceiling=25.0, fence_radius=30.0)  # small, so that boundaries and corners are met
WILD_MPS = 50.0
SPELL_S = 2.0  # the mean time between changes of mind
ABSENT_M = 1e6  # where an episode's spare targets are


def arena_for(vehicle: Vehicle) -> Limits:
    """ARENA, for a filter that is told this vehicle."""
    told = Limits.for_vehicle(vehicle)
    return replace(told, ceiling=ARENA.ceiling, fence_radius=ARENA.fence_radius)


class HostileWorld:
    """N vehicles, their hostile pilots, and up to `targets` targets each, shape (K, N, 3).

    Targets stand, run, turn and stop, but never move towards their pursuer.
    The limits must have a fence, since the starts are drawn inside it. With `resting_m`, the
    vehicles start at rest, and with at least that much room to their targets.
    """

    def __init__(
        self,
        episodes: int,
        seed: int,
        limits: Limits,
        vehicle: Vehicle,
        targets: int = 1,
        resting_m: float = 0.0,
    ) -> None:
        self._rng, self._limits = np.random.default_rng(seed), limits
        self._rows = np.arange(episodes)
        self.counts = 1 + self._rows % targets
        self.own, self.targets = self._starts(targets, resting_m)
        self.least_m = boundaries.clearance_m(self.own.position, self.targets, limits)
        self._simulator = BuiltinSimulator(vehicle)
        one = draw_episodes(SCENARIOS["straight"], seed, 1)
        self._simulator.reset(replace(one, own=self.own, lag_factor=np.ones(episodes)))
        self._whim, self._prey = self._directions(episodes), np.zeros(episodes, dtype=int)
        self._course = self._courses()

    def _directions(self, *shape: int) -> Floats:
        count, rng = int(np.prod(shape)), self._rng
        units = direction(rng.uniform(-np.pi, np.pi, count), np.arcsin(rng.uniform(-1, 1, count)))
        return units.reshape(*shape, 3)

    def _courses(self) -> Floats:
        shape = self.targets.shape[:2]
        speeds_mps: Floats = self._rng.choice([0.0, 0.0, 1.0, 3.0], (*shape, 1))
        return speeds_mps * self._directions(*shape)

    def _starts(self, most: int, resting_m: float) -> tuple[States, Floats]:
        """Own states from which stopping is possible, and the targets' positions."""
        rng, limits, count = self._rng, self._limits, len(self._rows)
        position, velocity = np.zeros((2, count, 3))
        targets = np.zeros((most, count, 3))
        top_mps = np.array([limits.max_speed, limits.max_speed, limits.max_climb]) * (not resting_m)
        redraw = np.ones(count, dtype=bool)
        while drawn := int(redraw.sum()):
            level = limits.fence_center + limits.fence_radius * rng.uniform(-1, 1, (drawn, 2))
            height_m = rng.uniform(limits.floor, limits.ceiling, drawn)
            position[redraw] = np.column_stack([level, height_m])
            velocity[redraw] = self._directions(drawn) * top_mps * rng.uniform(0, 1, (drawn, 1))
            range_m = limits.min_separation + rng.uniform(resting_m, 15, (most, drawn, 1))
            targets[:, redraw] = position[redraw] + self._directions(most, drawn) * range_m
            targets[np.arange(most)[:, None] >= self.counts] = ABSENT_M
            stop = response_of(limits).stop(Motion(position, velocity, 0 * velocity))
            needed_m = length(stop.offset_m) + length(velocity) * limits.vehicle_delay
            redraw = boundaries.clearance_m(position, targets, limits).min(axis=0) <= needed_m
        return States(position, velocity, np.zeros(count), np.zeros(count)), targets

    def target_velocities(self) -> Floats:
        away = self.targets - self.own.position
        closing = np.minimum(dot(away, self._course), 0.0) / (dot(away, away) + 1e-12)
        return self._course - away * closing[..., None]

    def wishes(self, dt_s: float) -> Commands:
        """The next period's commands. Row i is flown by pilot i modulo their number."""
        rng, limits, rows, position = self._rng, self._limits, self._rows, self.own.position
        changes = rng.random((1 + len(self.targets), len(rows), 1)) < dt_s / SPELL_S
        self._whim = whim = np.where(changes[0], self._directions(len(rows)), self._whim)
        self._prey = np.where(changes[0, :, 0], rng.integers(self.counts), self._prey)
        self._course = np.where(changes[1:], self._courses(), self._course)
        sight = self.targets[self._prey, rows] - position
        outward = (position - (*limits.fence_center, 0.0)) * (1.0, 1.0, 0.0)
        up = np.array([0.0, 0.0, 1.0])
        garbage = rng.choice([np.nan, np.inf, -np.inf, 1e300], sight.shape)
        wishes = {
            "ram": sight,
            "dive": whim - 2 * up,
            "climb": whim + 2 * up,
            "flee": outward / limits.fence_radius + whim / 2,
            "graze": sight + limits.min_separation * whim,
            "erratic": whim,
            "nan": np.where(rng.random(sight.shape) < 0.1, garbage, sight),
        }
        velocity = np.stack([wishes[name] for name in PILOTS])[rows % len(PILOTS), rows]
        return Commands(WILD_MPS * velocity, WILD_MPS * whim[:, 0])

    def step(self, commands: Commands, h_s: float) -> None:
        """One sub-step, so that a breach between two commands counts too."""
        self.targets = self.targets + self.target_velocities() * h_s
        self.own = self._simulator.step(commands, self.own, np.zeros(3), h_s)[0]
        room = boundaries.clearance_m(self.own.position, self.targets, self._limits)
        self.least_m = np.minimum(self.least_m, room)


def least_room_m(
    episodes: int,
    seed: int = 0,
    limits: Limits = ARENA,
    vehicle: Vehicle = NOMINAL,
    seconds: float = 30.0,
    dt_s: float = STEP_S,
    filtered: bool = True,
    targets: int = 1,
) -> Floats:
    """The least room that each episode ever had, shape (4, episodes): negative is a breach."""
    world, guard = HostileWorld(episodes, seed, limits, vehicle, targets), SafetyFilter(limits)
    count, h_s = substeps(dt_s)
    for _ in range(round(seconds / dt_s)):
        commands, own = world.wishes(dt_s), world.own
        if filtered:
            first, *others = (
                States(position, velocity, own.yaw, own.yaw_rate)
                for position, velocity in zip(world.targets, world.target_velocities(), strict=True)
            )
            commands = guard(own, first, commands, dt_s, others)
        else:
            commands = Commands.from_array(np.nan_to_num(commands.to_array()).clip(-1e3, 1e3))
        for _ in range(count):
            world.step(commands, h_s)
    return world.least_m
