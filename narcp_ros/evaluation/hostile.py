"""Seeded flights of pilots that try to break the limits: a check of a filter on a vehicle."""

from dataclasses import replace

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.state import Commands, Floats, Ints, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.scripted import ScriptedPilot, world_of
from narcp_ros.safety.boundaries import clearance_m
from narcp_ros.safety.braking import Motion, dot, length, response_of
from narcp_ros.safety.limits import Limits
from narcp_ros.tasks.flight.scenarios import STEP_S, direction
from narcp_ros.tasks.flight.world import World

PILOTS = ("ram", "dive", "climb", "flee", "graze", "erratic", "garbage")
ARENA = Limits(ceiling=25.0, fence_radius=30.0)  # small, so that boundaries and corners are met
WILD_MPS = 50.0
GARBAGE = 1e300  # a NaN would never reach the filter: the loop takes it for a failed model
SPELL_S = 2.0  # the mean time between changes of mind
ABSENT_M = 1e6  # where an episode's spare targets are


def arena_for(vehicle: Vehicle) -> Limits:
    """ARENA, for a filter that is told this vehicle."""
    told = Limits.for_vehicle(vehicle)
    return replace(told, ceiling=ARENA.ceiling, fence_radius=ARENA.fence_radius)


def _directions(rng: np.random.Generator, *shape: int) -> Floats:
    count = int(np.prod(shape))
    units = direction(rng.uniform(-np.pi, np.pi, count), np.arcsin(rng.uniform(-1, 1, count)))
    return units.reshape(*shape, 3)


def true_positions(world: World) -> Floats:
    """Of its targets, shape (K, N, 3)."""
    return np.stack([states.position for states in world.states.values()])


class HostileWishes:
    """Each call gives the next period's. Row i is flown by pilot i modulo their number."""

    def __init__(self, world: World, rng: np.random.Generator, limits: Limits, dt_s: float) -> None:
        self._world, self._rng, self._limits, self._dt_s = world, rng, limits, dt_s
        self._whim = _directions(rng, len(world.own))
        self._prey: Ints = np.zeros(len(world.own), dtype=int)

    def __call__(self) -> Commands:
        rng, limits, position = self._rng, self._limits, self._world.own.position
        rows, sights = np.arange(len(position)), true_positions(self._world) - position
        changes = rng.random(len(rows)) < self._dt_s / SPELL_S
        self._whim = whim = np.where(changes[:, None], _directions(rng, len(rows)), self._whim)
        in_sight = length(sights) < 1e3
        self._prey = np.where(
            changes, (rng.random(in_sight.shape) * in_sight).argmax(0), self._prey
        )
        sight = sights[self._prey, rows]
        outward = (position - (*limits.fence_center, 0.0)) * (1.0, 1.0, 0.0)
        up = np.array([0.0, 0.0, 1.0])
        wishes = {
            "ram": sight,
            "dive": whim - 2 * up,
            "climb": whim + 2 * up,
            "flee": outward / limits.fence_radius + whim / 2,
            "graze": sight + limits.min_separation * whim,
            "erratic": whim,
            "garbage": np.where(rng.random(sight.shape) < 0.1, GARBAGE * whim, sight),
        }
        velocity = np.stack([wishes[name] for name in PILOTS])[rows % len(PILOTS), rows]
        return Commands(WILD_MPS * velocity, WILD_MPS * whim[:, 0])


class _Darting:
    """Targets that stand, run, turn and stop at once, but never move towards their pursuer."""

    def __init__(self, rng: np.random.Generator, position: Floats) -> None:
        self._rng, self._position, self._time_s = rng, position, 0.0
        self._course = self._courses()

    def _courses(self) -> Floats:
        shape = self._position.shape[:2]
        speeds_mps: Floats = self._rng.choice([0.0, 0.0, 1.0, 3.0], (*shape, 1))
        return speeds_mps * _directions(self._rng, *shape)

    def __call__(self, time_s: float, own: States) -> list[States]:
        h_s, last_s, self._time_s = time_s - self._time_s, self._time_s, time_s
        if int(time_s / STEP_S + 1e-6) > int(last_s / STEP_S + 1e-6):
            changes = self._rng.random((*self._course.shape[:2], 1)) < STEP_S / SPELL_S
            self._course = np.where(changes, self._courses(), self._course)
        away = self._position - own.position
        closing = np.minimum(dot(away, self._course), 0.0) / (dot(away, away) + 1e-12)
        velocity = self._course - away * closing[..., None]
        self._position, still = self._position + velocity * h_s, np.zeros(len(own))
        return [States(*each, still, still) for each in zip(self._position, velocity, strict=True)]


def hostile_world(
    rng: np.random.Generator,
    episodes: int,
    limits: Limits,
    vehicle: Vehicle,
    most: int = 1,
    resting_m: float = 0.0,
) -> World:
    """Drones that start where stopping is possible, each with up to `most` darting targets.

    The limits must have a fence, since the starts are drawn inside it. With `resting_m`, the
    vehicles start at rest, and with at least that much clearance from their targets.
    """
    position, velocity = np.zeros((2, episodes, 3))
    targets = np.zeros((most, episodes, 3))
    top_mps = np.array([limits.max_speed, limits.max_speed, limits.max_climb]) * (not resting_m)
    redraw = np.ones(episodes, dtype=bool)
    while drawn := int(redraw.sum()):
        level = limits.fence_center + limits.fence_radius * rng.uniform(-1, 1, (drawn, 2))
        height_m = rng.uniform(limits.floor, limits.ceiling, drawn)
        position[redraw] = np.column_stack([level, height_m])
        velocity[redraw] = _directions(rng, drawn) * top_mps * rng.uniform(0, 1, (drawn, 1))
        range_m = limits.min_separation + rng.uniform(resting_m, 15, (most, drawn, 1))
        targets[:, redraw] = position[redraw] + _directions(rng, most, drawn) * range_m
        targets[np.arange(most)[:, None] > np.arange(episodes) % most] = ABSENT_M
        stop = response_of(limits).stop(Motion(position, velocity, 0 * velocity))
        needed_m = length(stop.offset_m) + length(velocity) * limits.vehicle_delay
        redraw = clearance_m(position, targets, limits).min(axis=0) <= needed_m
    own = States(position, velocity, np.zeros(episodes), np.zeros(episodes))
    return world_of(own, _Darting(rng, targets), most, vehicle, limits)


class LeastClearance:
    """Watches a world. `least_m` has shape (4, N), by `boundaries.REASONS`: below 0, a breach."""

    def __init__(self, world: World, limits: Limits) -> None:
        self._limits = limits
        self.least_m = clearance_m(world.own.position, true_positions(world), limits)

    def __call__(self, world: World) -> None:
        now_m = clearance_m(world.own.position, true_positions(world), self._limits)
        self.least_m = np.minimum(self.least_m, now_m)


def least_clearance_m(
    episodes: int,
    seed: int = 0,
    limits: Limits = ARENA,
    vehicle: Vehicle = NOMINAL,
    seconds: float = 30.0,
    dt_s: float = STEP_S,
    filtered: bool = True,
    targets: int = 1,
) -> Floats:
    """The `LeastClearance` of each episode."""
    rng = np.random.default_rng(seed)
    world = hostile_world(rng, episodes, limits, vehicle, targets)
    wishes, watch = HostileWishes(world, rng, limits, dt_s), LeastClearance(world, limits)
    loop = ControlLoop(ScriptedPilot(wishes), limits, dt_s, flights=episodes)
    flight = SimulatedFlight(world, loop, watch=watch)
    for _ in range(round(seconds / dt_s)):
        flight.step(None if filtered else Commands.from_array(wishes().to_array().clip(-1e3, 1e3)))
    return watch.least_m
