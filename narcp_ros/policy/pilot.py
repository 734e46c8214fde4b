"""What every pilot shares: state in, observation, choice, decoder, command out."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from narcp_ros.core.scene import DEFAULT_COLOUR, ONLY_TARGET, Scene
from narcp_ros.core.state import Command, Commands, Floats, Ints, State, States
from narcp_ros.guidance.bounds import Bounds
from narcp_ros.guidance.navigator import NO_TARGET, navigates
from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.standing import Read, StandingOrder, Targets
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import FlightTask, Observer
from narcp_ros.tasks.interface import Task
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.virtual_target import StandInObserver, needs_sideways
from narcp_ros.tasks.registry import PAPERS_TASK, make_task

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
    shortfall = ""  # why its engine is slower than it should be here, and the fix
    view = "joint"
    actions = "discrete"
    sample = False  # whether actions are drawn from the probabilities
    candidates: tuple[tuple[str, ...], ...] = ()
    limits: Bounds | None = None  # the safety filter's, which orders and places are fitted to
    read: Read | None = None  # turns words into an Order; `narcp_ros.load_pilot` sets it

    def __init__(self, name: str, task: Task | None = None) -> None:
        self.name, self.task = name, task or make_task()
        self.language = self.task.language
        self.seen: Observation | None = None  # what the last decision was made on
        self.decision: Decision | None = None
        self.colours: tuple[str, ...] = (DEFAULT_COLOUR,)
        self._observer: Observer | None = None
        self._standing = StandingOrder()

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
        """Forget the last flight and the standing order.

        `colour` names the target; a batch may give one for each.
        """
        self.resume(colour)
        self._standing = StandingOrder()

    def resume(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        """Go on after a gap in the flight: rates start afresh, and the standing order stays."""
        colours = (colour,) if isinstance(colour, str) else tuple(colour)
        for word in colours:
            if not (word.strip() and word.isprintable() and len(word) <= MAX_COLOUR_CHARACTERS):
                raise NarcpError(
                    f"The colour {word[:40]!r} is not a short word; use one such as 'red', "
                    f"of up to {MAX_COLOUR_CHARACTERS} characters."
                )
        self.colours = colours
        self.decision = self.seen = self._observer = None
        self._standing.navigator.resume()

    def order(self, order: Order | str, targets: Iterable[str] | None = None) -> Order:
        """Fly this order from the next decision on, and return it as it will be flown.

        A refusal raises OrderRefused, and leaves the standing order in force.

        Args:
            targets: Their names. By default, those of the last order or decision.
        """
        names = targets if targets is None or isinstance(targets, str) else list(targets)
        checked = self.check(order, names)
        if names is not None:
            self._standing.name_targets(names)
        self.give(checked)
        return checked

    def check(self, order: Order | str, targets: Iterable[str] | None = None) -> Order:
        """What `order` would return or raise, with nothing put in force."""
        understood = self._standing.understand(order, targets, self.read)
        for step in () if self.holds_places else understood.steps:
            if needs_sideways(step) if self.task.name == PAPERS_TASK else step.verb != "stop":
                why = "cannot fly sideways" if self.task.name == PAPERS_TASK else "can only stop"
                raise OrderRefused(f"{self.name} {why}; use wingman or classical for that order.")
        return self._standing.fit(understood, self.limits)

    def give(self, order: Order | None) -> None:
        """Put a checked order in force. None follows the first target at the stand-off."""
        self._standing.give(order)

    def share_order_with(self, other: Pilot) -> None:
        """Until `reset`, fly the other's order from wherever it has come to, as its stand-in."""
        self._standing = other._standing

    @property
    def holds_places(self) -> bool:
        """Whether it can fly every order."""
        return navigates(self.flight_task.observer())

    def for_places(self) -> Pilot:
        """This pilot, ready to `choose` from observations of places."""
        if not self.holds_places:
            raise NarcpError(f"{self.name} cannot fly sideways; use wingman or classical.")
        return self

    @property
    def progress(self) -> Progress:
        return self._standing.progress

    @property
    def standing(self) -> Order | None:
        """The step being flown and those after it."""
        return self._standing.order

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
        self, own: State, target: Targets, standoff: float = 5.0, dt_s: float = STEP_S
    ) -> Command:
        """One decision of the policy alone; the safety filter comes after it.

        Args:
            target: One State, or States by name. Leave out a lost one, or pass None for it: if the
                order needs it, the command is a hover, and there is no `decision`.
            standoff: The distance to keep while there is no order, in metres.
            dt_s: The time since the last call.
        """
        started = time.perf_counter()
        standoff_m = check_standoff(standoff)
        if not 0 <= dt_s < math.inf:
            raise NarcpError(f"dt_s is {dt_s}; pass the seconds since the last call, 0 or more.")
        seen = self._observe_under_order(_checked("own", own), target, standoff_m, dt_s)
        if seen is None:
            self.decision = self.seen = None
            return Command()
        observed, task = time.perf_counter(), self.flight_task
        choice = self.choose(seen)
        chosen = time.perf_counter()
        command = Commands.from_array(task.decode(choice.actions, seen)).one()
        self.seen, self.decision = seen, self.describe(seen, choice)
        self.decision.stage_ms.update(
            observe=1e3 * (observed - started),
            **(choice.stage_ms or {"model": 1e3 * (chosen - observed)}),
            decode=1e3 * (time.perf_counter() - chosen),
        )
        return command

    def describe(self, seen: Observation, choice: Choice, row: int = 0) -> Decision:
        """One row of a choice, and `seen`, the one observation that it was made on."""
        task = self.flight_task
        indices = () if choice.indices is None else tuple(choice.indices[row].tolist())
        probabilities = [] if choice.probabilities is None else choice.probabilities[row].tolist()
        return Decision(
            prompts=tuple(choice.prompts[row]) if choice.prompts else (),
            candidates=self.candidates,
            probabilities=tuple(map(tuple, probabilities)),
            choices=tuple(words[i] for words, i in zip(self.candidates, indices, strict=False)),
            indices=indices,
            actions=tuple(choice.actions[row].tolist()),
            errors=tuple(seen[name].item() for name in task.errors),
            rates=tuple(seen[name].item() for name in task.rates),
            standoff_m=seen["standoff_m"].item(),
            standoff_rate_mps=seen[STANDOFF_RATE].item() if STANDOFF_RATE in seen else 0.0,
            stage_ms={},
        )

    def _observe_under_order(
        self, own: States, given: Targets, standoff_m: float, dt_s: float
    ) -> Observation | None:
        """None if there is nothing to decide: the target is lost, or the task has no places."""
        standing = self._standing
        usable = standing.begin_period(given, self.limits)
        targets = {name: _checked(name, state) for name, state in usable.items()}
        ordered = standing.navigator.ordered()
        self._prepare_for(ordered)
        observer = self._observer = self._observer or self.flight_task.observer()
        # A task's observation always holds a target. Under no name, no order can use this one.
        scene = Scene(own, targets or {NO_TARGET: own}, np.array([standoff_m]), self.colours)
        if navigates(observer):
            observer.navigator = standing.navigator
            seen: Observation | None = observer.observe(scene, dt_s)
        elif self.task.name == PAPERS_TASK:
            seen = StandInObserver(observer, standing.navigator).observe(scene, dt_s)
        else:
            standing.navigator.place(scene, dt_s)
            seen = None if ordered else observer.observe(scene, dt_s)
        return None if standing.end_period(own, targets, standoff_m).lost else seen

    def _prepare_for(self, ordered: bool) -> None:  # noqa: B027
        """A pilot without a model changes its task here."""


def _checked(whose: str, state: State) -> States:
    numbers = [*state.position, *state.velocity, state.yaw, state.yaw_rate]
    sized = len(state.position) == len(state.velocity) == 3
    if not (sized and all(abs(number) < MAX_MAGNITUDE for number in numbers)):
        raise NarcpError(
            f"The {whose} state must be finite, with 3 numbers each for position and velocity; "
            f"got {state}."
        )
    return States.from_array(np.array([numbers], dtype=float))
