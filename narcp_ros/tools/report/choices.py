"""What a report adds to recorded decisions: each candidate's reward, and each error and rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.recordings.decisions import Decisions, Flyer
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Task
from narcp_ros.tasks.language import Language, fields_of
from narcp_ros.tasks.registry import registered


@dataclass(frozen=True)
class Judge:
    """A pilot's task. A recording holds its words, but not their values or their rewards."""

    task: Task
    language: Language
    basis: str

    def describe(self, run: Decisions, rows: Ints) -> dict[str, Any]:
        seen = (run.seen if run.observed is None else run.observed).take(rows)
        names = self._error_and_rate()
        if not all(name in seen for pair in names for name in pair):
            return {"basis": "The task has changed since this flight, so rewards are not shown."}
        shown = {
            "mapped": names,
            "points": [[_finite(seen[name], 3) for name in pair] for pair in names],
        }
        if run.probabilities is None:
            return shown
        if tuple(axis.words for axis in self.language.axes.values()) != run.flyer.candidates:
            return {**shown, "basis": "The policy that flew is not here, so rewards are not shown."}
        rewards = self.task.candidate_rewards(seen, np.array(self.language.values))
        return {**shown, "rewards": _finite(rewards, 5), "basis": self.basis}

    def _error_and_rate(self) -> list[tuple[str, ...]]:
        """For each axis. Unless the task names them, they are its prompt's first numbers."""
        task, axes = self.task, self.language.axes.values()
        if isinstance(task, FlightTask) and len(task.errors) == len(task.rates) == len(axes):
            return list(zip(task.errors, task.rates, strict=True))
        numbers = self.language.numbers
        return [tuple(n for n in fields_of(axis.prompt) if n in numbers)[:2] for axis in axes]


def judge_of(flyer: Flyer, given: Task | None) -> Judge | None:
    """With the settings that the policy was trained with, if its bundle is still to be found."""
    kind = type(given) if given and given.name == flyer.task else registered(flyer.task)
    if kind is None:
        return None
    try:
        manifest = open_bundle(flyer.policy, kind).manifest
        config, whose = manifest.training.config, "its training's"
        language = manifest.language
    except (NarcpError, OSError):
        config, whose, language = dict(kind.training), "the task's usual", kind.language
    reward = config.get("reward", {})
    task = kind().changed(**{key: reward[key] for key in ("lookahead_s", "power") if key in reward})
    basis = f"Rewards are for the nominal vehicle, with {whose} look-ahead. A star marks the best."
    return Judge(task, language, basis)


def _finite(values: Floats, decimals: int) -> Any:
    return np.round(np.nan_to_num(values), decimals).tolist()
