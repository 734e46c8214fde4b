"""A pilot's recorded decisions, exactly as it made them."""

from dataclasses import dataclass

from narcp_ros.core.state import Floats, Ints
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


@dataclass(frozen=True)
class Decisions:
    """T consecutive decisions of one pilot."""

    flyer: Flyer
    time_s: Floats
    seen: PursuitObservation
    actions: Floats  # (T, 3)
    indices: Ints | None  # (T, 3)
    probabilities: Floats | None  # (T, 3, candidates)
    joined_prompts: list[str]

    def prompts(self, step: int) -> list[str]:
        joined = self.joined_prompts[step]
        return joined.split(PROMPT_SEPARATOR) if joined else []
