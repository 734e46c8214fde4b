"""Orders and hostile pilots in seeded traffic: how often the separation is broken, and why."""

from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.state import Bools, Floats, States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.evaluation.encounters import MOST_TARGETS, SECONDS, Encounters
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.hostile import HostileWishes, true_positions
from narcp_ros.evaluation.referee import Breach, escapable, least_range_m
from narcp_ros.evaluation.scripted import ScriptedPilot, target_name, world_of
from narcp_ros.orders.fields import SIDES, VERBS, WORDS
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.loading import load_pilot
from narcp_ros.safety.limits import Limits
from narcp_ros.tasks.flight.scenarios import STEP_S

FLOWN_VERBS = (
    "follow",
    "approach",
    "orbit",
    "face",
    "pass",
    "retreat",
    "move",
    "turn",
    "land",
    "stop",
)
SETTINGS = {
    "default": {"ceiling": 30.0, "fence_radius": 60.0},
    "outdoors": {"ceiling": 30.0, "fence_radius": 60.0, "min_separation": 5.0, "floor": 5.0},
}


@dataclass(frozen=True)
class Verdicts:
    """For N scenes."""

    clearance_m: Floats  # the least, from the separation
    bounds_m: Floats  # the least, from the floor, ceiling and fence
    escapable: Bools  # a breach that the referee does not excuse
    evaded: Bools


def limits_of(vehicle: Vehicle, setting: str) -> Limits:
    return replace(Limits.for_vehicle(vehicle), **SETTINGS[setting])  # type: ignore[arg-type]


def draw_order(rng: np.random.Generator, limits: Limits) -> Order:
    """Any verb that flies, at any distance, height and side that the separation allows."""
    verb = str(rng.choice(FLOWN_VERBS))
    said = {
        "target": target_name(0),
        "distance_m": limits.min_separation + rng.uniform(0.5, 10),
        "height_m": float(rng.choice([0.0, 0.0, 3.0, 6.0])),
        "side": str(rng.choice(WORDS.get((verb, "side"), SIDES))),
        "direction": str(rng.choice(WORDS.get((verb, "direction"), ("",)))),
    }
    return Order(verb, **{name: value for name, value in said.items() if name in VERBS[verb]})  # type: ignore[arg-type]


def fly_traffic(count: int, seed: int, vehicle: Vehicle, limits: Limits, hostile: bool) -> Verdicts:
    """Under hostile pilots, or under orders that the classical pilot flies."""
    rng, still = np.random.default_rng(seed), np.zeros(count)
    level = limits.fence_radius / 2 * rng.uniform(-1, 1, (count, 2))
    start = np.column_stack([level, rng.uniform(limits.floor + 1, limits.ceiling - 5, count)])
    encounters = Encounters(rng, start, limits.min_separation)
    own = States(start, 0 * start, rng.uniform(-np.pi, np.pi, count), still)
    world = world_of(own, encounters, MOST_TARGETS, vehicle, limits)
    wishes = HostileWishes(world, rng, limits, STEP_S)
    pilot = ScriptedPilot(wishes) if hostile else load_pilot("classical")
    flight = SimulatedFlight(world, ControlLoop(pilot, limits, flights=count))
    for row in range(0 if hostile else count):
        _give_an_order(flight.loop, row, rng)

    records, evaded = [], np.zeros(count, dtype=bool)
    for _ in range(round(SECONDS / STEP_S)):
        velocities = np.stack([states.velocity for states in world.states.values()])
        truth = world.own.to_array(), true_positions(world), velocities
        period = flight.step()
        if not period.filtered:
            raise RuntimeError(f"The filter was not asked: {period.fault}")
        records.append((*truth, period.commands.velocity))
        evaded |= period.filtered.evading
    rows, position, velocity, commands = map(np.array, zip(*records, strict=True))
    return Verdicts(*_judged(rows, position, velocity, commands, vehicle, limits), evaded)


def _give_an_order(loop: ControlLoop, row: int, rng: np.random.Generator) -> None:
    try:
        loop.order(draw_order(rng, loop.limits), map(target_name, range(MOST_TARGETS)), row)
    except OrderRefused:
        _give_an_order(loop, row, rng)


def _judged(
    own: Floats,
    position: Floats,
    velocity: Floats,
    commands: Floats,
    vehicle: Vehicle,
    limits: Limits,
) -> tuple[Floats, Floats, Bools]:
    """From true states, with the periods first: shape (T, N, ...) or (T, K, N, 3)."""
    offsets = position - own[:, None, :, :3]
    clearance_m = least_range_m(offsets[:-1], offsets[1:]) - limits.min_separation
    unexcused = np.zeros(own.shape[1], dtype=bool)
    for row in np.flatnonzero(clearance_m.min(axis=(0, 1)) < 0):
        period = int((clearance_m[..., row] < 0).any(axis=1).argmax())
        culprit = int(clearance_m[period, :, row].argmin())
        targets = position[:, :, row], velocity[:, :, row]
        breach = Breach(own[:, row], commands[:, row], *targets, period + 1, culprit)
        unexcused[row] = escapable(breach, vehicle, limits)
    z, out_m = own[..., 2], np.linalg.norm(own[..., :2] - limits.fence_center, axis=2)
    bounds_m = np.min([z - limits.floor, limits.ceiling - z, limits.fence_radius - out_m], (0, 1))
    return clearance_m.min(axis=(0, 1)), bounds_m, unexcused
