"""What a report adds to recorded decisions: each candidate's reward, and each error and rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.recordings.decisions import Decisions, Flyer
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Task
from narcp_ros.tasks.language import Language, fields_of
from narcp_ros.tasks.observation import concatenate
from narcp_ros.tasks.registry import registered

BLOCK = 2000  # steps whose rewards are worked out at once


@dataclass(frozen=True)
class ChoiceJudge:
    """A pilot's task. A recording holds its words, but not their values or their rewards."""

    task: Task
    language: Language
    basis: str

    def describe(self, runs: Sequence[tuple[Decisions, Ints]]) -> list[dict[str, Any]]:
        """Those rows of one pilot's runs, together: many steps cost little more than one."""
        parts = [(run.seen if run.observed is None else run.observed).take(i) for run, i in runs]
        first, names = runs[0][0], self._error_and_rate()
        if not all(name in parts[0] for pair in names for name in pair):
            changed = "The task has changed since this flight, so rewards are not shown."
            return [{"basis": changed}] * len(runs)
        shown: list[dict[str, Any]] = [
            {"mapped": names, "points": [[_finite(seen[n], 3) for n in pair] for pair in names]}
            for seen in parts
        ]
        if first.probabilities is None:
            return shown
        if tuple(axis.words for axis in self.language.axes.values()) != first.flyer.candidates:
            gone = "The policy that flew is not here, so rewards are not shown."
            return [{**each, "basis": gone} for each in shown]
        seen, values = concatenate(parts), np.array(self.language.values)
        blocks = (seen.take(slice(row, row + BLOCK)) for row in range(0, len(seen), BLOCK))
        rewards = np.concatenate([self.task.candidate_rewards(block, values) for block in blocks])
        split = np.split(rewards, np.cumsum([len(part) for part in parts]))
        return [
            {**each, "rewards": _finite(own, 5), "basis": self.basis}
            for each, own in zip(shown, split, strict=False)
        ]

    def _error_and_rate(self) -> list[tuple[str, ...]]:
        """For each axis. Unless the task names them, they are its prompt's first numbers."""
        task, axes = self.task, self.language.axes.values()
        if isinstance(task, FlightTask) and len(task.errors) == len(task.rates) == len(axes):
            return list(zip(task.errors, task.rates, strict=True))
        numbers = self.language.numbers
        return [tuple(n for n in fields_of(axis.prompt) if n in numbers)[:2] for axis in axes]


def _judge_of(flyer: Flyer, given: Task | None) -> ChoiceJudge | None:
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
    return ChoiceJudge(task, language, basis)


def describe_choices(
    runs: Sequence[tuple[Decisions, Ints]], task: Task | None
) -> list[dict[str, Any]]:
    """What the page shows of those rows of each run, beyond what was recorded."""
    alike: dict[object, list[int]] = {}
    for index, (run, _) in enumerate(runs):
        flyer, columns = run.flyer, (run.observed or run.seen).columns
        shapes = tuple((name, column.shape[1:]) for name, column in columns.items())
        key = (flyer.policy, flyer.task, flyer.candidates, run.probabilities is None, shapes)
        alike.setdefault(key, []).append(index)
    described: dict[int, dict[str, Any]] = {}
    for indices in alike.values():
        flyer = runs[indices[0]][0].flyer
        unknown = {"basis": f"The task {flyer.task} is not installed; add --task for rewards."}
        judge = _judge_of(flyer, task)
        found = judge.describe([runs[i] for i in indices]) if judge else [unknown] * len(indices)
        described |= dict(zip(indices, found, strict=True))
    return [described[index] for index in range(len(runs))]


def _finite(values: Floats, decimals: int) -> Any:
    return np.round(np.nan_to_num(values), decimals).tolist()
