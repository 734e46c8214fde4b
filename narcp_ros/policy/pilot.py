"""What every pilot shares: state in, observation, choice, decoder, command out."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from narcp_ros.core.state import Command, Floats, Ints, State, States
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import DEFAULT_COLOUR, STEP_S
from narcp_ros.tasks.pursuit.actions import decode
from narcp_ros.tasks.pursuit.observation import Observation, observe
from narcp_ros.tasks.pursuit.standoff import StandoffRate, check_standoff

MAX_MAGNITUDE = 1e12  # far beyond any flight, and far below where squares overflow
MAX_COLOUR_CHARACTERS = 32


@dataclass(frozen=True)
class Choice:
    """A pilot's answer to N observations. Axes are turn, climb and speed."""

    actions: Floats  # (N, 3)
    indices: Ints | None = None  # (N, 3) among the candidates; None for continuous actions
    probabilities: Floats | None = None  # (N, 3, candidates)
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
    actions: tuple[float, ...]  # yaw rate (rad/s), climb and relative speed (m/s)
    errors: tuple[float, ...]  # bearing, elevation (rad) and gap (m)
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

    def __init__(self, name: str) -> None:
        self.name = name
        self.decision: Decision | None = None
        self.colours: tuple[str, ...] = (DEFAULT_COLOUR,)
        self._standoff_rate: StandoffRate | None = None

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
        self.decision = None
        self._standoff_rate = None

    @abstractmethod
    def choose(self, seen: Observation) -> Choice:
        """Pick an action on each axis for each observation."""

    def observe(
        self, own: States, target: States, standoff_m: Floats, dt_s: float = STEP_S
    ) -> Observation:
        """Measure a batch, estimating the stand-off's rate from successive calls."""
        if self._standoff_rate is None:
            self._standoff_rate = StandoffRate(standoff_m)
        return observe(own, target, standoff_m, self._standoff_rate.update(standoff_m, dt_s))

    def decide(
        self, own: State, target: State, standoff: float = 5.0, dt_s: float = STEP_S
    ) -> Command:
        """One decision of the policy alone; the safety filter comes after it.

        Args:
            standoff: The distance to keep, in metres.
            dt_s: The time since the last call.
        """
        started = time.perf_counter()
        standoff_m = check_standoff(standoff)
        if not 0 <= dt_s < math.inf:
            raise NarcpError(f"dt_s is {dt_s}; pass the seconds since the last call, 0 or more.")
        seen = self.observe(
            _checked("own", own), _checked("target", target), np.array([standoff_m]), dt_s
        )
        observed = time.perf_counter()
        choice = self.choose(seen)
        chosen = time.perf_counter()
        command = decode(choice.actions, seen).one()
        indices = () if choice.indices is None else tuple(choice.indices[0].tolist())
        probabilities = [] if choice.probabilities is None else choice.probabilities[0].tolist()
        self.decision = Decision(
            prompts=tuple(choice.prompts[0]) if choice.prompts else (),
            candidates=self.candidates,
            probabilities=tuple(map(tuple, probabilities)),
            choices=tuple(words[i] for words, i in zip(self.candidates, indices, strict=False)),
            indices=indices,
            actions=tuple(choice.actions[0].tolist()),
            errors=tuple(seen.errors[0].tolist()),
            rates=tuple(seen.rates[0].tolist()),
            standoff_m=standoff_m,
            standoff_rate_mps=float(seen.standoff_rate_mps[0]),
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
