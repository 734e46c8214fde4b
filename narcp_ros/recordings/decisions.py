"""A pilot's recorded decisions, exactly as it made them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from narcp_ros.core.state import Floats, Ints
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.observation import PursuitObservation

PROMPT_SEPARATOR = "\x1e"  # one string for each decision takes half the memory of a list


@dataclass(frozen=True)
class Flyer:
    """Who decided, and how."""

    policy: str
    engine: str
    view: str
    actions: str
    sampled: bool
    colour: str
    candidates: tuple[tuple[str, ...], ...]  # the words on each axis; empty without a model
    task: str
    axes: tuple[str, ...]
    order: str  # the read-back of the step being flown, or empty


@dataclass(frozen=True)
class Decisions:
    """T consecutive decisions of one pilot."""

    flyer: Flyer
    time_s: Floats
    seen: PursuitObservation  # the paper's errors, whatever the task
    actions: Floats  # (T, axes)
    indices: Ints | None  # (T, axes)
    probabilities: Floats | None  # (T, axes, candidates)
    joined_prompts: list[str]
    commands: Floats  # (T, 4), before the safety filter
    observed: Observation | None  # what another task than the paper's measured

    def part(self, steps: slice) -> Decisions:
        cut: dict[str, Any] = {
            name: value.take(steps) if isinstance(value, Observation) else value[steps]
            for name, value in vars(self).items()
            if name != "flyer" and value is not None
        }
        return replace(self, **cut)

    def prompts(self, step: int) -> list[str]:
        joined = self.joined_prompts[step]
        return joined.split(PROMPT_SEPARATOR) if joined else []
