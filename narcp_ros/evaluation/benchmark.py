"""The benchmark: seeded episodes in any simulator, without ROS, as fast as they compute."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.policy.baselines import classical_actions
from narcp_ros.policy.pilot import Pilot
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import (
    EPISODE_STEPS,
    SCENARIOS,
    STEP_S,
    Episodes,
    Scenario,
    draw_episodes,
)
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.pursuit.actions import decode
from narcp_ros.tasks.pursuit.observation import Observation
from narcp_ros.tasks.pursuit.scores import SUBTASKS, Subtask, interval, rates

BATCH_EPISODES = 50  # flown together; bounds the memory
MAX_EPISODES = 100_000

# (own, target, commands, dt_s) to the commands that are flown. One is made for each batch.
Guard = Callable[[States, States, Commands, float], Commands]


@dataclass(frozen=True)
class Flights:
    """What happened in a batch of N episodes."""

    seen: list[Observation]  # before each step
    errors: Floats  # (steps, N, 3), true, after each step
    commands: Floats  # (steps, N, 4)
    colours: tuple[str, ...]


def fly_episodes(
    pilot: Pilot,
    episodes: Episodes,
    task: Subtask = SUBTASKS["integrated"],
    simulator: Simulator | None = None,
    guard: Guard | None = None,
    steps: int = EPISODE_STEPS,
    noise_seed: int = 0,
) -> Flights:
    world = World(simulator or BuiltinSimulator(), episodes, noise_seed)
    pilot.reset(episodes.colours)
    flown_by_policy = np.isin(np.arange(3), task.axes)
    observations, errors, flown = [], [], []
    for _ in range(steps):
        seen = pilot.observe(*world.sensed(), world.standoff_m)
        actions = pilot.choose(seen).actions
        if not flown_by_policy.all():
            actions = np.where(flown_by_policy, actions, classical_actions(seen))
        commands = decode(actions, seen)
        if guard:
            commands = guard(seen.own, seen.target, commands, STEP_S)
        world.step(commands)
        observations.append(seen)
        errors.append(world.errors())
        flown.append(commands.to_array())
    pilot.reset()
    return Flights(observations, np.array(errors), np.array(flown), episodes.colours)


def _batches(scenario: Scenario, seed: int, count: int) -> Iterator[tuple[int, Episodes]]:
    for first in range(0, count, BATCH_EPISODES):
        yield first, draw_episodes(scenario, seed, min(BATCH_EPISODES, count - first), first)


def evaluate(
    pilot: Pilot,
    scenario: Scenario = SCENARIOS["straight"],
    task: Subtask = SUBTASKS["integrated"],
    episodes: int = 20,
    seed: int = 0,
    simulator: Simulator | None = None,
    make_guard: Callable[[], Guard] | None = None,
    on_batch: Callable[[Flights], None] | None = None,
    steps: int = EPISODE_STEPS,
) -> dict[str, Any]:
    """Score a pilot.

    Returns:
        The rates in percent (`general`, `precise`, `both_precise`), their 95% intervals over
        episodes (`interval`), and `command_change`: the mean size of the step from one command
        (vx, vy, vz, yaw rate) to the next.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise NarcpError(f"Cannot fly {episodes} episodes; ask for 1 to {MAX_EPISODES}.")
    scores: dict[str, list[float]] = {}
    change = 0.0
    for first, batch in _batches(scenario, seed, episodes):
        guard = make_guard() if make_guard else None
        flights = fly_episodes(pilot, batch, task, simulator, guard, steps, seed + first)
        for name, per_episode in rates(flights.errors, task).items():
            scores.setdefault(name, []).extend(per_episode.tolist())
        change += np.linalg.norm(np.diff(flights.commands, axis=0), axis=2).mean(axis=0).sum()
        if on_batch:
            on_batch(flights)
    return {
        **{name: float(np.mean(values)) for name, values in scores.items()},
        "interval": {name: interval(np.array(values)) for name, values in scores.items()},
        "command_change": float(change / episodes),
    }
