"""What every pilot shares: state in, observation, choice, decoder, command out."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from narcp_ros.core.scene import DEFAULT_COLOUR, ONLY_TARGET, Scene
from narcp_ros.core.state import Command, Commands, Floats, Ints, State, States
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import FlightTask, Observer
from narcp_ros.tasks.interface import Task
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.standoff import check_standoff
from narcp_ros.tasks.registry import make_task

MAX_MAGNITUDE = 1e12  # far beyond any flight, and far below where squares overflow
MAX_COLOUR_CHARACTERS = 32
STANDOFF_RATE = "standoff_rate_mps"  # the column, in a task that estimates it


@dataclass(frozen=True)
class Choice:
    """A pilot's answer to N observations."""

    actions: Floats  # (N, axes)
    indices: Ints | None = None  # (N, axes) among the candidates; None for continuous actions
    probabilities: Floats | None = None  # (N, axes, candidates)
    prompts: Sequence[Sequence[str]] | None = None  # for each observation
    stage_ms: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    """One call of `Pilot.decide`. What a pilot doesn't have, such as prompts, is empty."""

    prompts: tuple[str, ...]
    candidates: tuple[tuple[str, ...], ...]  # the words on each axis
    probabilities: tuple[tuple[float, ...], ...]  # of those words
    choices: tuple[str, ...]  # the chosen word on each axis
    indices: tuple[int, ...]  # and its place among the candidates
    actions: tuple[float, ...]  # in a pursuit: yaw rate (rad/s), climb and relative speed (m/s)
    errors: tuple[float, ...]  # in a pursuit: bearing, elevation (rad) and gap (m)
    rates: tuple[float, ...]  # of the errors, per second
    standoff_m: float
    standoff_rate_mps: float
    stage_ms: dict[str, float]  # observe, text, tokens, model, decode


class Pilot(ABC):
    """Flies one drone through `decide`, or a batch through `observe` and `choose`."""

    name: str
    engine = "none"
    view = "joint"
    actions = "discrete"
    sample = False  # whether actions are drawn from the probabilities
    candidates: tuple[tuple[str, ...], ...] = ()

    def __init__(self, name: str, task: Task | None = None) -> None:
        self.name, self.task = name, task or make_task()
        self.language = self.task.language
        self.seen: Observation | None = None  # what the last decision was made on
        self.decision: Decision | None = None
        self.colours: tuple[str, ...] = (DEFAULT_COLOUR,)
        self._observer: Observer | None = None

    @cached_property
    def values(self) -> Floats:
        """Of its candidates, shape (axes, candidates)."""
        return np.array(self.language.values)

    @cached_property
    def flight_task(self) -> FlightTask:
        """Its task, for a use that needs a drone."""
        if not isinstance(self.task, FlightTask):
            raise NarcpError(
                f"The task {self.task.name} does not fly a drone; score it with `narcp eval`, "
                "or derive it from FlightTask."
            )
        return self.task

    def reset(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        """Forget the last flight. `colour` names the target; a batch may give one for each."""
        colours = (colour,) if isinstance(colour, str) else tuple(colour)
        for word in colours:
            if not (word.strip() and word.isprintable() and len(word) <= MAX_COLOUR_CHARACTERS):
                raise NarcpError(
                    f"The colour {word[:40]!r} is not a short word; use one such as 'red', "
                    f"of up to {MAX_COLOUR_CHARACTERS} characters."
                )
        self.colours = colours
        self.decision = self.seen = self._observer = None

    @abstractmethod
    def choose(self, seen: Observation) -> Choice:
        """Pick an action on each axis for each observation."""

    def observe(
        self, own: States, target: States, standoff_m: Floats, dt_s: float = STEP_S
    ) -> Observation:
        """Measure a batch. What the task remembers, it learns from successive calls."""
        self._observer = self._observer or self.flight_task.observer()
        scene = Scene(own, {ONLY_TARGET: target}, standoff_m, self.colours)
        return self._observer.observe(scene, dt_s)

    def decide(
        self, own: State, target: State, standoff: float = 5.0, dt_s: float = STEP_S
    ) -> Command:
        """One decision of the policy alone; the safety filter comes after it.

        Args:
            standoff: The distance to keep, in metres.
            dt_s: The time since the last call.
        """
        started, task = time.perf_counter(), self.flight_task
        standoff_m = check_standoff(standoff)
        if not 0 <= dt_s < math.inf:
            raise NarcpError(f"dt_s is {dt_s}; pass the seconds since the last call, 0 or more.")
        seen = self.observe(
            _checked("own", own), _checked("target", target), np.array([standoff_m]), dt_s
        )
        observed = time.perf_counter()
        choice = self.choose(seen)
        chosen = time.perf_counter()
        command = Commands.from_array(task.decode(choice.actions, seen)).one()
        indices = () if choice.indices is None else tuple(choice.indices[0].tolist())
        probabilities = [] if choice.probabilities is None else choice.probabilities[0].tolist()
        self.seen = seen
        self.decision = Decision(
            prompts=tuple(choice.prompts[0]) if choice.prompts else (),
            candidates=self.candidates,
            probabilities=tuple(map(tuple, probabilities)),
            choices=tuple(words[i] for words, i in zip(self.candidates, indices, strict=False)),
            indices=indices,
            actions=tuple(choice.actions[0].tolist()),
            errors=tuple(seen[name].item() for name in task.errors),
            rates=tuple(seen[name].item() for name in task.rates),
            standoff_m=standoff_m,
            standoff_rate_mps=seen[STANDOFF_RATE].item() if STANDOFF_RATE in seen else 0.0,
            stage_ms={
                "observe": 1e3 * (observed - started),
                **(choice.stage_ms or {"model": 1e3 * (chosen - observed)}),
                "decode": 1e3 * (time.perf_counter() - chosen),
            },
        )
        return command


def _checked(whose: str, state: State) -> States:
    numbers = [*state.position, *state.velocity, state.yaw, state.yaw_rate]
    sized = len(state.position) == len(state.velocity) == 3
    if not (sized and all(abs(number) < MAX_MAGNITUDE for number in numbers)):
        raise NarcpError(
            f"The {whose} state must be finite, with 3 numbers each for position and velocity; "
            f"got {state}."
        )
    return States.from_array(np.array([numbers], dtype=float))
