"""The task of a drone: any simulator can fly it, and so can the policy node."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Bools, Commands, Floats
from narcp_ros.core.vehicle import Vehicles
from narcp_ros.guidance.easing import REACH_M
from narcp_ros.guidance.guidance import Guidance
from narcp_ros.orders.order import Order
from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.tasks.flight.brief import Brief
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
    """Measures the successive briefs of one batch of flights. Subclass it to keep a memory."""

    def __init__(self, measure: Callable[[Brief], Observation]) -> None:
        self.measure = measure

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        """`dt_s` is the time since the last call."""
        return self.measure(brief)


class _Guided(Observer):
    """Adds each brief's place, for flights that no control loop guides."""

    def __init__(self, observer: Observer, guidance: Guidance) -> None:
        self._observer, self._guidance = observer, guidance

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        place = self._guidance.aim(brief.scene, brief.standoff_m, dt_s).place
        return self._observer.observe(replace(brief, guided_place=place), dt_s)


class FlightTask(Task):
    """Its commands are (N, 4): a world velocity and a yaw rate, held for 0.1 s."""

    steps = EPISODE_STEPS
    scenarios: ClassVar[Mapping[str, Scenario]] = SCENARIOS  # the first is the usual one
    touches_target: ClassVar[bool] = False  # if so, simulated flights have no min_separation
    holds_places: ClassVar[bool] = False  # it measures from `Brief.place`, so flies every order
    flies_orders: ClassVar[bool] = False  # without places, it flies those that `cannot_fly` passes
    reach_m: ClassVar[float] = REACH_M  # the furthest that its pilots are shown a place
    reads_vehicle: ClassVar[bool] = False  # its prompts hold what `describe` gives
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
    def measure(self, scene: Brief) -> Observation:
        """The prompts' quantities, with `scene_columns` and whatever else the task needs."""

    def observer(self) -> Observer:
        return Observer(self.measure)

    def observer_under(self, orders: Sequence[Order | None]) -> Observer:
        """For briefs that have no place yet: one flight for each order."""
        if not self.holds_places:
            return self.observer()
        guidance = Guidance(orders)
        guidance.reach_m = self.reach_m
        return _Guided(self.observer(), guidance)

    def describe(self, vehicles: Vehicles, known: Bools) -> Mapping[str, NDArray[Any]]:
        """Columns for its observations, from what a pilot has learned of each flight's vehicle.

        Those that are not `known` are a slow guess.
        """
        return {}

    def cannot_fly(self, step: Order) -> str:
        """Why its pilots refuse this step, as in "can only stop"; empty if they do not."""
        return "" if self.holds_places or step.verb == "stop" else "can only stop"

    @property
    def fits_decision_message(self) -> bool:
        """Whether Decision.msg holds all of a decision, so that no TaskDecision is needed."""
        return False

    def as_pursuit(self, seen: Observation, step: Order | None) -> Observation | None:
        """What Decision.msg tells of a decision under this step, if it tells of it."""
        return None

    def encode(self, commands: Floats, seen: Observation) -> Floats:
        """The decoder, backwards. Only replaying a flight without decisions needs it."""
        raise NarcpError(
            f"The task {self.name} cannot turn commands back into actions; give it `encode`, "
            "or replay a recording that holds decisions."
        )

    @abstractmethod
    def judge(self, truth: Brief) -> Outcome:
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
        self.task, self.world = task, world
        self.observer = task.observer_under([None] * len(world.own))

    def observe(self) -> Observation:
        return self.observer.observe(self.world.sensed_brief(), STEP_S)

    def step(self, commands: Floats) -> Outcome:
        self.world.step(Commands.from_array(commands))
        return self.task.judge(self.world.true_brief())


def scene_columns(scene: Brief) -> dict[str, NDArray[Any]]:
    """What every flight's observation holds, for the safety filter, telemetry and recordings."""
    return {
        "own": scene.own.to_array(),
        "target": scene.target.to_array(),
        "standoff_m": scene.standoff_m,
        "colour": text_column(scene.colours, len(scene.own)),
    }


def brief_of(seen: Observation) -> Brief:
    """The brief that `scene_columns` stored."""
    colours = tuple(seen["colour"])
    return Brief(seen.states("own"), seen.states("target"), seen["standoff_m"], colours)
