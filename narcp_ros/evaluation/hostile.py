"""Seeded flights of pilots that try to break the limits: a check of a filter on a vehicle."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States, cap_norm
from narcp_ros.core.vehicle import NOMINAL, Vehicle, substeps
from narcp_ros.safety import boundaries
from narcp_ros.safety.braking import dot, length, stopping_distance_m
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, direction, draw_episodes

PILOTS = ("ram", "dive", "climb", "flee", "graze", "erratic", "nan")
ARENA = Limits(ceiling=25.0, fence_radius=30.0)  # small, so that boundaries and corners are met
WILD_MPS = 50.0
SPELL_S = 2.0  # the mean time between changes of mind


def _directions(rng: np.random.Generator, count: int) -> Floats:
    return direction(rng.uniform(-np.pi, np.pi, count), np.arcsin(rng.uniform(-1, 1, count)))


def _starts(rng: np.random.Generator, count: int, limits: Limits) -> tuple[States, Floats]:
    """Own states from which stopping is possible, and the targets' positions."""
    position, velocity, target = np.zeros((3, count, 3))
    redraw = np.ones(count, dtype=bool)
    while drawn := int(redraw.sum()):
        level = limits.fence_center + limits.fence_radius * rng.uniform(-1, 1, (drawn, 2))
        position[redraw] = np.column_stack(
            [level, rng.uniform(limits.floor, limits.ceiling, drawn)]
        )
        top_mps = np.array([limits.max_speed, limits.max_speed, limits.max_climb])
        velocity[redraw] = _directions(rng, drawn) * top_mps * rng.uniform(0, 1, (drawn, 1))
        range_m = limits.min_separation + rng.uniform(0, 15, (drawn, 1))
        target[redraw] = position[redraw] + _directions(rng, drawn) * range_m
        speed_mps = length(velocity)
        needed_m = stopping_distance_m(speed_mps, limits) + speed_mps * limits.vehicle_delay
        redraw = boundaries.room_m(position, target, limits).min(axis=0) <= needed_m
    return States(position, velocity, np.zeros(count), np.zeros(count)), target


def _commands(
    rng: np.random.Generator, own: States, target: Floats, whim: Floats, limits: Limits
) -> Commands:
    """Row i is flown by pilot i modulo their number."""
    sight = target - own.position
    outward = (own.position - (*limits.fence_center, 0.0)) * (1.0, 1.0, 0.0)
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
    rows = np.arange(len(own))
    velocity = np.stack([wishes[name] for name in PILOTS])[rows % len(PILOTS), rows]
    return Commands(WILD_MPS * velocity, WILD_MPS * whim[:, 0])


def least_room_m(
    episodes: int,
    seed: int = 0,
    limits: Limits = ARENA,
    vehicle: Vehicle = NOMINAL,
    seconds: float = 30.0,
    dt_s: float = STEP_S,
    filtered: bool = True,
) -> Floats:
    """The least room that each episode ever had, shape (4, episodes): negative is a breach.

    Targets stand, run, turn and stop at once, but never move towards their pursuer.
    The limits must have a fence, since the starts are drawn inside it.
    """
    rng = np.random.default_rng(seed)
    own, target = _starts(rng, episodes, limits)
    simulator = BuiltinSimulator(vehicle)
    simulator.reset(replace(draw_episodes(SCENARIOS["straight"], seed, episodes), own=own))
    guard = SafetyFilter(limits)
    whim, course = np.zeros((2, episodes, 3))
    least = boundaries.room_m(own.position, target, limits)
    count, h_s = substeps(dt_s)

    def never_closing() -> Floats:
        away = cap_norm(1e6 * (target - own.position), 1.0)
        return course - away * np.minimum(dot(away, course), 0.0)[:, None]

    for step in range(round(seconds / dt_s)):
        turns, swerves = (rng.random((2, episodes, 1)) < dt_s / SPELL_S) | (step == 0)
        whim = np.where(turns, _directions(rng, episodes), whim)
        speed_mps = rng.choice([0.0, 0.0, 1.0, 3.0], (episodes, 1))
        course = np.where(swerves, speed_mps * _directions(rng, episodes), course)
        seen = States(target, never_closing(), own.yaw, own.yaw_rate)
        commands = _commands(rng, own, target, whim, limits)
        if filtered:
            commands = guard(own, seen, commands, dt_s)
        else:
            commands = Commands.from_array(np.nan_to_num(commands.to_array()).clip(-1e3, 1e3))
        for _ in range(count):  # a breach between two commands counts too
            target = target + never_closing() * h_s
            own = simulator.step(commands, seen, np.zeros(3), h_s)[0]
            least = np.minimum(least, boundaries.room_m(own.position, target, limits))
    return least
