"""What every pilot shares: a brief in, then observation, choice and decoder, and commands out."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import getitem

import numpy as np

from narcp_ros.core.state import Commands, Floats, Ints
from narcp_ros.estimation.vehicle_learner import GAP_S, VehicleLearner
from narcp_ros.guidance.guidance import Guidance
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.description import Columns, VehicleWords
from narcp_ros.policy.guided import Guided
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR, Brief
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import FlightTask, Observer
from narcp_ros.tasks.interface import Task
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.registry import make_task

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
    """One decision for one drone. What a pilot doesn't have, such as prompts, is empty."""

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


class Pilot(Guided):
    """Turns errors from a place into commands. A subclass has only to `choose`."""

    name: str
    engine = "none"
    shortfall = ""  # why its engine is slower than it should be here, and the fix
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
        self.guidance, self.learner = Guidance(), VehicleLearner()
        self.guidance.vet = self._vet
        if isinstance(task, FlightTask):
            self.guidance.reach_m, self.reads_vehicle = task.reach_m, task.reads_vehicle
            self.guidance.habits.sideways = task.holds_places
        self._description = VehicleWords(self._prepare_prompts)
        self._described: tuple[object, Columns] = None, {}  # what the columns were made from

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
        """Forget the last flight and the standing order. What it has learned of its vehicle stays.

        `colour` names the target; a batch may give one for each.
        """
        self.restart(colour)
        self.guidance.reset()
        self.learner.interrupt()

    def resume(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        """Go on after a gap in the flight: rates start afresh, and the standing order stays."""
        self.restart(colour)
        self.guidance.resume()
        self.learner.interrupt()

    def restart(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        """Forget what it has measured."""
        colours = (colour,) if isinstance(colour, str) else tuple(colour)
        for word in colours:
            if not (word.strip() and word.isprintable() and len(word) <= MAX_COLOUR_CHARACTERS):
                raise NarcpError(
                    f"The colour {word[:40]!r} is not a short word; use one such as 'red', "
                    f"of up to {MAX_COLOUR_CHARACTERS} characters."
                )
        self.colours = colours
        self.decision = self.seen = self._observer = None

    def learn(self, dt_s: float, wait: bool = True) -> None:
        """Fit the vehicle for a period's share of time, and tell a task that reads it.

        Args:
            wait: If false, new words reach the prompts only once a thread has prepared them.
        """
        self.learner.work(dt_s)
        if self.reads_vehicle:
            # A command that is held for longer than in training acts later, on average.
            held_s = max(0.0, min(dt_s, GAP_S) - STEP_S) / 2
            if (basis := (self.learner.fingerprint, held_s)) != self._described[0]:
                vehicles = self.learner.so_far
                vehicles = replace(vehicles, delay_s=vehicles.delay_s + held_s)
                self._described = basis, self.flight_task.describe(vehicles, self.learner.known)
            self._description.update(self._described[1], wait)

    def told_of_vehicle(self, seen: Observation, sent: Floats | None) -> Observation:
        """In a benchmark: learn from the step before, and add the words for `choose`.

        With nothing `sent`, these are first flights.
        """
        if self.reads_vehicle:
            if sent is None:
                self.learner.start_from(self.learner.start)
            self.learner.note(seen.states("own"), sent, STEP_S)
            self.learn(STEP_S)
        return self._description.added_to(seen)

    @property
    def holds_places(self) -> bool:
        """Whether it can fly every order."""
        return self.flight_task.holds_places

    def for_places(self) -> Pilot:
        """This pilot, ready to `choose` from observations of places."""
        if not self.holds_places:
            raise NarcpError(f"{self.name} cannot fly sideways; use wingman or classical.")
        return self

    @abstractmethod
    def choose(self, seen: Observation) -> Choice:
        """Pick an action on each axis for each observation."""

    def commands(self, brief: Brief | None, dt_s: float, started_s: float) -> Commands | None:
        """None if there is nothing to decide: the target is lost, or its task cannot stop.

        Args:
            dt_s: The time since the last call.
            started_s: When work on this decision began, by `time.perf_counter`.
        """
        self.decision = self.seen = None
        if brief is None:
            return None
        self._prepare_for(brief.ordered or brief.led)
        task = self.flight_task
        if brief.ordered and not (task.holds_places or task.flies_orders):
            return None
        self._observer = self._observer or task.observer()
        seen = self._description.added_to(self._observer.observe(brief, dt_s))
        observed_s = time.perf_counter()
        choice = self.choose(seen)
        chosen_s = time.perf_counter()
        commands = Commands.from_array(task.decode(choice.actions, seen))
        if len(seen) == 1:
            self.seen, self.decision = seen, self.describe(seen, choice)
            self.decision.stage_ms.update(
                observe=1e3 * (observed_s - started_s),
                **(choice.stage_ms or {"model": 1e3 * (chosen_s - observed_s)}),
                decode=1e3 * (time.perf_counter() - chosen_s),
            )
        return commands

    def describe(self, seen: Observation, choice: Choice, row: int = 0) -> Decision:
        """One row of a choice, and `seen`, the one observation that it was made on."""
        task = self.flight_task
        indices = () if choice.indices is None else tuple(choice.indices[row].tolist())
        probabilities = [] if choice.probabilities is None else choice.probabilities[row].tolist()
        return Decision(
            prompts=tuple(choice.prompts[row]) if choice.prompts else (),
            candidates=self.candidates,
            probabilities=tuple(map(tuple, probabilities)),
            choices=tuple(map(getitem, self.candidates, indices)),
            indices=indices,
            actions=tuple(choice.actions[row].tolist()),
            errors=tuple([seen[name].item() for name in task.errors]),
            rates=tuple([seen[name].item() for name in task.rates]),
            standoff_m=seen["standoff_m"].item(),
            standoff_rate_mps=seen[STANDOFF_RATE].item() if STANDOFF_RATE in seen else 0.0,
            stage_ms={},
        )

    def _prepare_prompts(self, labels: Mapping[str, str]) -> None:
        """A pilot with a model computes their start here."""

    def _vet(self, step: Order) -> None:
        if not self.holds_places and (why := self.flight_task.cannot_fly(step)):
            raise OrderRefused(f"{self.name} {why}; use wingman or classical for that order.")

    def _prepare_for(self, ordered: bool) -> None:
        """A pilot without a model changes its task here."""
