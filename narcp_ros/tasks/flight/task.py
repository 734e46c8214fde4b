"""The task of a drone: any simulator can fly it, and so can the policy node."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import Commands, Floats
from narcp_ros.support.errors import NarcpError, check_choice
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
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED, Batch, Outcome, Task
from narcp_ros.tasks.observation import Observation, text_column
from narcp_ros.tasks.setup import Setup


class Observer:
    """Measures the successive scenes of one batch of flights. Subclass it to keep a memory."""

    def __init__(self, measure: Callable[[Scene], Observation]) -> None:
        self.measure = measure

    def observe(self, scene: Scene, dt_s: float) -> Observation:
        """`dt_s` is the time since the last call."""
        return self.measure(scene)


class FlightTask(Task):
    """Its commands are (N, 4): a world velocity and a yaw rate, held for 0.1 s."""

    steps = EPISODE_STEPS
    scenarios: ClassVar[Mapping[str, Scenario]] = SCENARIOS  # the first is the usual one
    touches_target: ClassVar[bool] = False  # if so, simulated flights have no min_separation
    errors: ClassVar[tuple[str, ...]] = ()  # the columns that telemetry shows as errors,
    rates: ClassVar[tuple[str, ...]] = ()  # and as their rates

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(setup)
        chosen = self.setup.scenario or next(iter(self.scenarios))
        if isinstance(chosen, str):
            check_choice("scenario", chosen, self.scenarios)
            chosen = self.scenarios[chosen]
        self.scenario: Scenario = chosen

    def draw(self, seed: int, count: int, first: int = 0) -> Episodes:
        """Where the drones start, and how the targets move."""
        return draw_episodes(self.scenario, seed, count, first)

    def draw_training(self, rng: np.random.Generator, count: int) -> Episodes:
        return self.draw(int(rng.integers(FIRST_TRAINING_SEED, 2**62)), count)

    @abstractmethod
    def measure(self, scene: Scene) -> Observation:
        """The prompts' quantities, with `scene_columns` and whatever else the task needs."""

    def observer(self) -> Observer:
        return Observer(self.measure)

    def encode(self, commands: Floats, seen: Observation) -> Floats:
        """The decoder, backwards. Only replaying a flight without decisions needs it."""
        raise NarcpError(
            f"The task {self.name} cannot turn commands back into actions; give it `encode`, "
            "or replay a recording that holds decisions."
        )

    @abstractmethod
    def judge(self, truth: Scene) -> Outcome:
        """What a step came to, from the true states after it."""

    def fly(self, episodes: Episodes, simulator: Simulator, noise_seed: int) -> FlightBatch:
        return FlightBatch(self, World(simulator, episodes, noise_seed))

    def start(self, seed: int, count: int, first: int, simulator: Simulator) -> FlightBatch:
        return self.fly(self.draw(seed, count, first), simulator, seed + first)

    def start_training(self, rng: np.random.Generator, count: int, simulator: Simulator) -> Batch:
        return self.fly(self.draw_training(rng, count), simulator, int(rng.integers(2**32)))

    def training_labels(self, rng: np.random.Generator) -> dict[str, str]:
        return {"colour": str(rng.choice(self.setup.variety.colours))}


class FlightBatch:
    """A task's episodes in a world: the pilot sees the sensors, and the judge the truth."""

    def __init__(self, task: FlightTask, world: World) -> None:
        self.task, self.world, self.observer = task, world, task.observer()

    def observe(self) -> Observation:
        return self.observer.observe(self.world.sensed_scene(), STEP_S)

    def step(self, commands: Floats) -> Outcome:
        self.world.step(Commands.from_array(commands))
        return self.task.judge(self.world.true_scene())


def scene_columns(scene: Scene) -> dict[str, NDArray[Any]]:
    """What every flight's observation holds, for the safety filter, telemetry and recordings."""
    return {
        "own": scene.own.to_array(),
        "target": scene.target.to_array(),
        "standoff_m": scene.standoff_m,
        "colour": text_column(scene.colours, len(scene.own)),
    }


def scene_of(seen: Observation) -> Scene:
    """The scene that `scene_columns` stored."""
    targets = {ONLY_TARGET: seen.states("target")}
    return Scene(seen.states("own"), targets, seen["standoff_m"], tuple(seen["colour"]))
