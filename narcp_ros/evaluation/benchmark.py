"""The benchmark: seeded episodes in any simulator, without ROS, as fast as they compute."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.env.environment import Environment, Guard, Transition
from narcp_ros.policy.pilot import Pilot
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import Episodes, Scenario
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.scores import Subtask
from narcp_ros.tasks.station.holding import holding_for

BATCH_EPISODES = 50  # flown together; bounds the memory
MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Flights:
    """What happened in T steps of a batch of N episodes."""

    seen: list[Observation]  # before each step
    commands: Floats  # (T, N, any)
    outcomes: Outcome
    live: Bools  # (T, N): false after an episode has terminated

    @property
    def errors(self) -> Floats:
        """Of a pursuit: the true bearing, elevation and gap after each step, (T, N, 3)."""
        return self.outcomes.measures["errors"]

    @property
    def colours(self) -> tuple[str, ...]:
        return tuple(self.seen[0]["colour"])

    def command_change(self) -> Floats:
        """Each episode's mean size of the step from one command to the next."""
        sizes = np.linalg.norm(np.diff(self.commands, axis=0), axis=2) * self.live[1:]
        change: Floats = sizes.sum(axis=0) / np.maximum(self.live[1:].sum(axis=0), 1)
        return change


def run_pilot(pilot: Pilot, environment: Environment, steps: int | None = None) -> Flights:
    flown: list[Transition] = []

    def act(seen: Observation) -> Floats:
        return pilot.choose(
            pilot.told_of_vehicle(seen, flown[-1].commands if flown else None)
        ).actions

    for step in environment.run(act, steps):
        flown.append(step)
    return Flights(
        [step.seen for step in flown],
        np.array([step.commands for step in flown]),
        Outcome.stack([step.outcome for step in flown]),
        np.array([step.live for step in flown]),
    )


def fly_episodes(
    pilot: Pilot,
    episodes: Episodes,
    task: Subtask | str | None = None,
    simulator: Simulator | None = None,
    guard: Guard | None = None,
    steps: int | None = None,
    noise_seed: int = 0,
) -> Flights:
    """Fly episodes of the caller's own making."""
    flown = pilot.flight_task.changed(subtask=task)
    batch = flown.fly(episodes, simulator or BuiltinSimulator(), noise_seed)
    return run_pilot(pilot, Environment(flown, batch, guard), steps)


def evaluate(
    pilot: Pilot,
    scenario: Scenario | str | None = None,
    task: Subtask | str | None = None,
    episodes: int = 20,
    seed: int = 0,
    simulator: Simulator | None = None,
    make_guard: Callable[[], Guard] | None = None,
    on_batch: Callable[[Flights], None] | None = None,
    steps: int | None = None,
) -> dict[str, Any]:
    """Score a pilot on its task.

    Args:
        scenario: By default the task's usual one.
        task: The part of a pursuit that the pilot flies: direction, distance or integrated.
        steps: By default the task's time limit.

    Returns:
        The task's scores (for a pursuit `general`, `precise` and `both_precise`, in percent), their
        95% intervals over episodes (`interval`), and `command_change`: the mean size of the step
        from one command to the next.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise NarcpError(f"Cannot fly {episodes} episodes; ask for 1 to {MAX_EPISODES}.")
    setup = pilot.task.setup
    flown = pilot.task
    if holding := holding_for(flown, scenario):
        pilot, flown = pilot.for_places(), holding
    flown = flown.changed(scenario=scenario or setup.scenario, subtask=task or setup.subtask)
    scores: dict[str, list[float]] = {}
    change = 0.0
    for first in range(0, episodes, BATCH_EPISODES):
        count = min(BATCH_EPISODES, episodes - first)
        batch = flown.start(seed, count, first, simulator or BuiltinSimulator())
        guard = make_guard() if make_guard else None
        flights = run_pilot(pilot, Environment(flown, batch, guard), steps)
        for name, per_episode in flown.score(flights.outcomes, flights.live).items():
            scores.setdefault(name, []).extend(per_episode.tolist())
        change += flights.command_change().sum()
        if on_batch:
            on_batch(flights)
    return {
        **{name: float(np.mean(values)) for name, values in scores.items()},
        "interval": {name: interval(np.array(values)) for name, values in scores.items()},
        "command_change": float(change / episodes),
    }


def interval(per_episode: Floats) -> tuple[float, float] | None:
    """A 95% bootstrap interval for the mean over episodes; one episode has none."""
    if len(per_episode) < 2:
        return None
    rng = np.random.default_rng(0)
    means = [rng.choice(per_episode, len(per_episode)).mean() for _ in range(1000)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
