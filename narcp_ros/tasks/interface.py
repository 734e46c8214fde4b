"""What a task is: prompts and candidates as data, and the few functions that give them meaning."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.language import Language
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.setup import Setup

FIRST_TRAINING_SEED = 2**32  # evaluation seeds lie below, so their episodes are never trained on
CONTINUOUS_GRID = 41  # values tried on each axis, for the continuous head
Controller = Callable[[Observation], Floats]  # to actions (N, axes)
Same = TypeVar("Same", bound="Task")


@dataclass(frozen=True)
class Outcome:
    """The truth after one step of N episodes, or after each of T steps with shapes (T, N, ...)."""

    reward: Floats  # the task's own; training adds it, times reward.sparse, after normalising
    terminated: Bools  # the episode has ended by itself, so nothing follows it
    measures: Mapping[str, Floats] = field(default_factory=dict)  # whatever `score` needs

    @staticmethod
    def stack(steps: Sequence[Outcome]) -> Outcome:
        return Outcome(
            np.array([step.reward for step in steps]),
            np.array([step.terminated for step in steps]),
            {name: np.array([step.measures[name] for step in steps]) for name in steps[0].measures},
        )


class Batch(Protocol):
    """N episodes under way. One that has terminated is still stepped, and then ignored."""

    def observe(self) -> Observation:
        """Called once at the start, and once after each step."""

    def step(self, commands: Floats) -> Outcome: ...


class Task(ABC):
    """Subclass this, or `FlightTask` for a drone. docs/your-own-task.md walks through both."""

    name: ClassVar[str]  # bundles record it
    language: ClassVar[Language]  # a config may change its prompts, words, values and formats
    steps: ClassVar[int]  # an episode's time limit
    terminates: ClassVar[bool] = True  # whether an episode can end before it
    decoder: ClassVar[str] = "1"  # change it when `decode` changes, to refuse older bundles
    typical_scenario: ClassVar[str | None] = None  # whose states calibrate and time the engines
    training: ClassVar[Mapping[str, Any]] = {}  # its defaults for the trainer's config
    subtasks: ClassVar[tuple[str, ...]] = ()  # the parts of it that a policy may fly alone
    score_units: ClassVar[Mapping[str, str]] = {}

    def __init__(self, setup: Setup | None = None) -> None:
        self.setup = setup or Setup()

    @property
    def label(self) -> str:
        """How results name it."""
        return self.name

    def changed(self: Same, **choices: Any) -> Same:
        """This task with other fields of its `Setup`."""
        return type(self)(replace(self.setup, **choices))

    @abstractmethod
    def start(self, seed: int, count: int, first: int, simulator: Any) -> Batch:
        """Episodes `first` onwards of a seed. A task with physics of its own needs no simulator."""

    def start_training(self, rng: np.random.Generator, count: int, simulator: Any) -> Batch:
        """Training flies only the first steps of an episode, so start some near their end."""
        return self.start(int(rng.integers(FIRST_TRAINING_SEED, 2**62)), count, 0, simulator)

    def training_labels(self, rng: np.random.Generator) -> dict[str, str]:
        """The words for the prompts' labels in the next few steps of training."""
        return {}

    def decode(self, actions: Floats, seen: Observation) -> Floats:
        """From the chosen values (N, axes) to commands (N, any). A pure function."""
        return actions

    @abstractmethod
    def candidate_rewards(self, seen: Observation, values: Floats) -> Floats:
        """The dense reward of each of `values` (axes, K), shape (N, axes, K)."""

    def score(self, outcomes: Outcome, live: Bools) -> dict[str, Floats]:
        """Each episode's scores. `live` (T, N) is false for the steps after it terminated."""
        return {"return": (outcomes.reward * live).sum(axis=0)}

    def features(self, seen: Observation) -> Floats:
        """What the critic reads, shape (N, any), each of a size near 1."""
        formats = self.language.numbers
        per_si = [
            10 * form.scale / 10 ** (form.digits - form.decimals) for form in formats.values()
        ]
        squashed: Floats = np.arcsinh(seen.table(list(formats)) * per_si)
        return squashed

    def best_actions(self, seen: Observation, values: Floats) -> Floats:
        """On each axis, the value in the candidates' range with the best reward: (N, axes)."""
        tried = np.linspace(values.min(axis=1), values.max(axis=1), CONTINUOUS_GRID, axis=1)
        return values_at(tried, self.candidate_rewards(seen, tried).argmax(axis=2))

    def controllers(self) -> Mapping[str, Controller]:
        """Pilots without a model to compare with, by name."""
        return {}

    def pd_controller(self, gains: Any = None) -> Controller:
        """`classical`, with other gains if they are given."""
        raise NarcpError(f"The task {self.name} has no gains to tune; use classical.")

    def assisted(self, actions: Floats, seen: Observation) -> Floats:
        """In a subtask: the actions, with a controller's on the axes that the policy leaves."""
        return actions


def values_at(values: Floats, indices: Any) -> Floats:
    """From one candidate's index on each axis, (N, axes), to its value."""
    chosen: Floats = values[np.arange(len(values)), indices]
    return chosen
