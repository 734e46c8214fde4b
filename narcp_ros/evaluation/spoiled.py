"""Flights on spoiled states, through the policy node's own estimator and safety filter."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.faults import Fault
from narcp_ros.core.scene import ONLY_TARGET, Scene, Track
from narcp_ros.core.state import Bools, Commands, Floats, State, States, Vector
from narcp_ros.core.uncertainty import Uncertainty
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.hostile import (
    ABSENT_M,
    GARBAGE,
    HostileWishes,
    LeastClearance,
    arena_for,
    hostile_world,
)
from narcp_ros.evaluation.scripted import ScriptedPilot, target_name
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes.plan import top_speeds
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import STEP_S, calm_episodes, direction
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

FAULTS = (
    *("none", "target leap", "own leap", "nothing", "no altitude", "datum"),
    *("two publishers", "own twist", "target twist", "far", "silence"),
)
HIDDEN = "hidden leap"  # too small to be told from motion and noise, so nothing is promised
START_CLEAR_M = 5.0  # beyond min_separation: more than any feed's noise
ABSENT = Track(States.of(State((ABSENT_M, 0.0, 0.0))))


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


def _feed(rigs: Sequence[Sensed], world: World) -> None:
    truths = zip(world.own.to_array().tolist(), world.target.to_array().tolist(), strict=True)
    for rig, (own, target) in zip(rigs, truths, strict=True):
        rig.sense(world.time_s, own, target)


def _stacked(tracks: Sequence[Track]) -> Track:
    states = States.from_array(np.concatenate([track.states.to_array() for track in tracks]))
    uncertainties = np.array([list(vars(track.uncertainty).values()) for track in tracks])
    return Track(states, Uncertainty(*uncertainties.T))


class _Estimates:
    """N estimators' scenes as one, for a loop that can only hover all its flights or none.

    So the pilot's wish stands in for the loop's hover: a zero for a lost target, and for an unsound
    own state garbage, which the filter turns to a zero at once. That drone is shown clear of all.
    """

    def __init__(self, rigs: Sequence[Sensed], wishes: Callable[[], Commands], z: float) -> None:
        self._rigs, self._wishes, self._middle = rigs, wishes, (0.0, 0.0, z)
        self._unsound = self._lost = np.zeros(len(rigs), dtype=bool)
        self.periods_flown = np.zeros(len(rigs))

    def scene(self, world: World) -> Scene:
        seen = [rig.scene(world.time_s) for rig in self._rigs]
        self._unsound = np.array([isinstance(scene, Fault) for scene in seen])
        self._lost = np.array([isinstance(scene, Fault) or bool(scene.lost) for scene in seen])
        self.periods_flown += ~self._lost
        rows = [
            [Track(States.of(State(self._middle, velocity)))]
            if isinstance(scene, Fault)
            else [Track(scene.own, scene.own_uncertainty), *scene.tracks.values()]
            for scene, velocity in zip(seen, world.own.velocity, strict=True)
        ]
        most = max(2, *map(len, rows))
        padded = ([*row, *[ABSENT] * (most - len(row))] for row in rows)
        own, *tracks = map(_stacked, zip(*padded, strict=True))
        named = {target_name(k): track for k, track in enumerate(tracks)}
        return Scene(
            own.states, named, world.time_s, (target_name(0),), own_uncertainty=own.uncertainty
        )

    def wishes(self) -> Commands:
        wishes = np.where(self._lost[:, None], 0.0, self._wishes().to_array())
        return Commands.from_array(np.where(self._unsound[:, None], GARBAGE, wishes))


def hostile_clearance_m(
    feeds: Sequence[tuple[Feed, Feed]], vehicle: Vehicle, seed: int = 0, seconds: float = 10.0
) -> tuple[Floats, Floats]:
    """For each pair of feeds: the least true clearance, and the share of periods flown."""
    limits, count, rng = arena_for(vehicle), len(feeds), np.random.default_rng(seed)
    world = hostile_world(rng, count, limits, vehicle, resting_m=START_CLEAR_M)
    rigs = [Sensed(*pair, seed=seed * count + row) for row, pair in enumerate(feeds)]
    estimates = _Estimates(rigs, HostileWishes(world, rng, limits, STEP_S), limits.ceiling / 2)
    clearance, steps = LeastClearance(world, limits), round(seconds / STEP_S)

    def watch(world: World) -> None:
        clearance(world)
        _feed(rigs, world)

    loop = ControlLoop(ScriptedPilot(estimates.wishes), limits, flights=count)
    flight = SimulatedFlight(world, loop, estimates.scene, watch)
    for _ in range(steps):
        flight.step()
    return clearance.least_m[0], estimates.periods_flown / steps


@dataclass(frozen=True)
class Followed:
    """One row for each period."""

    own: States  # true
    range_m: Floats  # true
    commands: Floats
    faults: list[Fault | None]
    evading: Bools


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
    episodes = calm_episodes(States.of(start), rig.estimator.standoff_m)
    target = Target(lambda time_s, _: States.of(path(time_s)))
    episodes = replace(episodes, top_speeds=top_speeds(limits))
    world = World(BuiltinSimulator(vehicle), episodes, targets={ONLY_TARGET: target})
    flight = SimulatedFlight(
        world, ControlLoop(pilot, limits), lambda _: rig.scene(world.time_s), partial(_feed, [rig])
    )
    periods, states, ranges_m = [], [], []
    for _ in range(round(seconds / STEP_S)):
        periods.append(flight.step())
        states.append(world.own.one())
        ranges_m.append(math.dist(world.own.position[0], world.target.position[0]))
    return Followed(
        States.of(*states),
        np.array(ranges_m),
        np.array([period.command.velocity for period in periods]),
        [period.fault for period in periods],
        np.array([bool(period.filtered and period.filtered.evading[0]) for period in periods]),
    )
