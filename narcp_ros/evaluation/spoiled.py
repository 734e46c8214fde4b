"""Flights on spoiled states, through the policy node's own estimator and safety filter."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import Scene, Track
from narcp_ros.core.state import Commands, Floats, State, States, Vector
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.core.vehicle import SUBSTEP_S, Vehicle, substeps
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.evaluation.hostile import HostileWorld, arena_for
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, direction, draw_episodes

FAULTS = (
    *("none", "target leap", "own leap", "nothing", "no altitude", "datum"),
    *("two publishers", "own twist", "target twist", "far", "silence"),
)
HIDDEN = "hidden leap"  # too small to be told from motion and noise, so nothing is promised
START_CLEAR_M = 5.0  # beyond min_separation: more than any feed's noise


def sure_leap_m(feed: Feed) -> float:
    """The size from which docs/safety.md promises that a leap is seen."""
    dt_s = 1 / feed.rate_hz
    return 1 + 10 * dt_s * (1 + dt_s) + 20 * feed.noise_m


def draw_feeds(rng: np.random.Generator, fault: str) -> tuple[Feed, Feed]:
    """The drone's and its target's, one of them with that fault."""

    def between(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    def somewhere(size_m: float) -> Vector:
        way = direction(rng.uniform(-np.pi, np.pi, 1), rng.uniform(-0.6, 0.6, 1))
        return tuple((size_m * way[0]).tolist())

    source = str(rng.choice(["odom", "pose", "fix"]))
    source = {"no altitude": "fix", "target twist": "odom"}.get(fault, source)
    from_s = rng.uniform(4, 7)
    until_s = from_s + rng.choice([rng.uniform(0.1, 3), math.inf])
    own = Feed("odom", between(3, 50), rng.uniform(0, 0.1), between(0.003, 0.1))
    target = Feed(source, between(1, 50), rng.uniform(0, 0.2), between(0.01, 1))
    ours = fault.startswith("own") or (fault in ("nothing", "silence") and rng.random() < 0.3)
    feed = replace(own if ours else target, from_s=from_s, until_s=until_s)
    if fault.endswith("leap"):
        share = rng.uniform(0, 0.5) if fault == HIDDEN else between(1, 10)
        feed = replace(feed, fault="offset", offset_m=somewhere(share * sure_leap_m(feed)))
    elif fault == "far":
        feed = replace(feed, fault="offset", offset_m=somewhere(800.0))
    elif fault == "two publishers":
        feed = replace(feed, fault="rival", offset_m=somewhere(between(1, 40)))
    elif fault == "datum":
        size_m = rng.choice([-1, 1]) * rng.uniform(0 if source == "fix" else 30, 60)
        feed = replace(target, fault="offset", offset_m=(0.0, 0.0, size_m))
    elif fault.endswith("twist"):
        feed = replace(own if ours else target, fault="world twist")
    elif fault != "none":
        feed = replace(feed, fault=fault)
    return (feed, target) if ours else (own, feed)


def hostile_room_m(
    feeds: Sequence[tuple[Feed, Feed]], vehicle: Vehicle, seed: int = 0, seconds: float = 10.0
) -> tuple[Floats, Floats]:
    """For each pair of feeds: the least true room to the target, and the share of periods flown."""
    limits, count = arena_for(vehicle), len(feeds)
    world = HostileWorld(count, seed, limits, vehicle, resting_m=START_CLEAR_M)
    rigs = [Sensed(*pair, seed=seed * count + row) for row, pair in enumerate(feeds)]
    guard, flown, steps = SafetyFilter(limits), np.zeros(count), round(seconds / STEP_S)
    seen = np.zeros((4, count, 11))  # state and uncertainty: the drone's, and the target's places
    for step in range(steps):
        hovering = np.ones(count, dtype=bool)
        for row, rig in enumerate(rigs):
            if not isinstance(scene := rig.scene(step * STEP_S), Fault) and not scene.lost:
                hovering[row] = False
                tracks = [Track(scene.own, scene.own_uncertainty), *[*scene.tracks.values()] * 3]
                seen[:, row] = [
                    (*track.states.to_array()[0], *vars(track.uncertainty).values())
                    for track in tracks[:4]
                ]
        own, *places = (
            Track(States.from_array(rows.copy()), Uncertainty(*rows[:, 8:].T)) for rows in seen
        )
        named = dict(zip(("target", "second", "third"), places, strict=True))
        filtered = guard.apply(
            Scene(own.states, named, own_uncertainty=own.uncertainty),
            world.wishes(STEP_S),
            STEP_S,
            "target",
            hovering,
        )
        flown += ~hovering
        for substep in range(substeps(STEP_S)[0]):
            world.step(filtered.commands, SUBSTEP_S)
            time_s = step * STEP_S + (substep + 1) * SUBSTEP_S
            truth = [world.targets[0], world.target_velocities()[0], world.own.yaw]
            for rig, own_row, target_row in zip(
                rigs, world.own.to_array().tolist(), np.column_stack(truth).tolist(), strict=True
            ):
                rig.sense(time_s, own_row, target_row)
    return world.least_m[0], flown / steps


@dataclass(frozen=True)
class Followed:
    """One row for each period."""

    own: States  # true
    range_m: Floats  # true
    commands: Floats
    faults: list[Fault | None]


def follow(
    pilot: Pilot,
    path: Callable[[float], State],
    start: State,
    rig: Sensed,
    vehicle: Vehicle,
    limits: Limits,
    seconds: float,
) -> Followed:
    """A pilot follows the target of `path`, a function of time, at the estimator's stand-off."""
    simulator, guard, own = BuiltinSimulator(vehicle), SafetyFilter(limits), States.of(start)
    simulator.reset(replace(draw_episodes(SCENARIOS["straight"], 0, 1), own=own))
    pilot.reset()
    states, ranges_m, sent, faults = [], [], [], []
    for step in range(round(seconds / STEP_S)):
        scene, commands = rig.scene(step * STEP_S), Commands.from_array(np.zeros((1, 4)))
        if not isinstance(scene, Fault):
            scene = next(iter(scene.lost.values()), scene)
        if isinstance(scene, Fault):
            guard.note_hover()
        else:
            track = scene.tracks[scene.targets[0]]
            standoff_m = rig.estimator.standoff_m
            wish = Commands.of(pilot.decide(scene.own.one(), track.states.one(), standoff_m))
            commands = guard.apply(scene, wish, STEP_S, scene.targets[0]).commands
        for substep in range(substeps(STEP_S)[0]):
            own = simulator.step(commands, own, np.zeros(3), SUBSTEP_S)[0]
            target = path(time_s := step * STEP_S + (substep + 1) * SUBSTEP_S)
            rig.sense(
                time_s, own.to_array()[0].tolist(), [*target.position, *target.velocity, target.yaw]
            )
        states.append(own.one())
        ranges_m.append(math.dist(own.position[0], target.position))
        sent.append(commands.velocity[0])
        faults.append(scene if isinstance(scene, Fault) else None)
    return Followed(States.of(*states), np.array(ranges_m), np.array(sent), faults)
