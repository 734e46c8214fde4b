"""Reads the decisions in our own recordings."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.recordings.decisions import PROMPT_SEPARATOR, Decisions, Flyer
from narcp_ros.recordings.log import GrowingTable, Log
from narcp_ros.recordings.tracks import GAP_S, MAX_POSITION_M
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.actions import AXES
from narcp_ros.tasks.pursuit.observation import observe
from narcp_ros.tasks.pursuit.task import Pursuit

SCENE = {"own": (8,), "target": (8,), "standoff_m": ()}  # in every flight's observation
_PURSUIT = ("own[8]", "target[8]", "standoff_m", "standoff_rate_mps")


@dataclass(frozen=True)
class _Layout:
    """What all the decisions of an unbroken run share."""

    flyer: Flyer
    columns: tuple[str, ...]
    labels: tuple[tuple[str, str], ...]
    sizes: tuple[int, ...]  # of the observation, the actions, the indices and the probabilities

    def shapes(self) -> dict[str, tuple[int, ...]]:
        parts = (column.partition("[") for column in self.columns)
        return {name: tuple(json.loads(f"[{rest or ']'}")) for name, _, rest in parts}

    def is_valid(self) -> bool:
        try:
            shapes = self.shapes()
            whole = all(type(n) is int and n >= 0 for shape in shapes.values() for n in shape)
        except (ValueError, RecursionError):
            return False
        axes, words = len(self.flyer.axes), sum(map(len, self.flyer.candidates))
        return (
            whole
            and SCENE.items() <= shapes.items()
            and self.sizes[:2] == (sum(map(math.prod, shapes.values())), axes)
            and self.sizes[2] in (0, axes)
            and self.sizes[3] in (0, words)
        )


class DecisionReader:
    """Collects one topic's Decision or TaskDecision messages into unbroken runs."""

    def __init__(self, log: Log, topic: str) -> None:
        self._log, self._topic = log, topic
        self._runs: list[tuple[_Layout, GrowingTable, list[str]]] = []
        self._last_s = -np.inf

    def add(self, message: Any, log_time_s: float) -> None:
        m, time_s = message, stamp_seconds(message.header.stamp)
        layout, numbers = _unpack(m)
        same = bool(self._runs) and layout == self._runs[-1][0]
        if not (layout and (same or layout.is_valid()) and _is_sane(m, layout, numbers)):
            self._log.drop(f"{self._topic}: invalid", 1)
            return
        row = [time_s, *m.command.tolist(), *numbers, *m.action_values.tolist()]
        row += [*m.indices.tolist(), *m.probabilities.tolist()]
        unbroken = 0 <= time_s - self._last_s <= max(GAP_S, 1.5 * min(m.dt_s, 2.0))
        if m.reset or not unbroken or not same:
            self._runs.append((layout, GrowingTable(self._log, len(row)), []))
        self._last_s = time_s
        self._runs[-1][1].add(row)
        self._runs[-1][2].append(PROMPT_SEPARATOR.join(m.prompts))

    def finish(self) -> list[Decisions]:
        return [_run(layout, rows.table(), prompts) for layout, rows, prompts in self._runs]


def merged(pursuits: list[Decisions], of_tasks: list[Decisions]) -> list[Decisions]:
    """Both topics' runs in order of time. Of a decision that both hold, the whole one is kept."""
    told_s = np.concatenate([np.empty(0), *(run.time_s for run in of_tasks)])
    runs = list(of_tasks)
    for run in pursuits:
        alone = np.r_[False, ~np.isin(run.time_s, told_s), False]
        runs += [run.part(slice(*ends)) for ends in np.flatnonzero(np.diff(alone)).reshape(-1, 2)]
    return sorted(runs, key=lambda run: run.time_s[0])


def _unpack(m: Any) -> tuple[_Layout | None, list[float]]:
    if hasattr(m, "columns"):
        task, order, axes, columns = m.task, m.order, tuple(m.axes), tuple(m.columns)
        labels, numbers = dict(zip(m.labels, m.texts, strict=False)), m.numbers.tolist()
    else:
        task, order, axes, columns, labels = Pursuit.name, "", AXES, _PURSUIT, {"colour": m.colour}
        numbers = [*m.own.tolist(), *m.target.tolist(), m.standoff_m, m.standoff_rate_mps]
    if not axes or len(m.candidates) % len(axes):
        return None, numbers
    count = len(m.candidates) // len(axes)
    words = tuple(
        tuple(m.candidates[i : i + count]) for i in range(0, len(m.candidates), count or 1)
    )
    how = (m.policy, m.engine, m.view, m.actions, bool(m.sampled))
    flyer = Flyer(*how, labels.get("colour", ""), words, task, axes, order)
    sizes = (len(numbers), len(m.action_values), len(m.indices), len(m.probabilities))
    return _Layout(flyer, columns, tuple(labels.items()), sizes), numbers


def _is_sane(m: Any, layout: _Layout, numbers: list[float]) -> bool:
    words = layout.flyer.candidates
    return (
        sum(map(abs, [*numbers, *m.action_values.tolist(), *m.probabilities.tolist()]))
        < 4 * MAX_POSITION_M
        and getattr(m, "standoff_m", 1) > 0
        and not (words and max(m.indices.tolist(), default=0) >= len(words[0]))
    )


def _run(layout: _Layout, table: Floats, prompts: list[str]) -> Decisions:
    time_s, commands, numbers, actions, indices, probabilities = np.split(
        table, np.cumsum([1, 4, *layout.sizes[:-1]]), axis=1
    )
    shapes, steps, flyer = layout.shapes(), len(table), layout.flyer
    parts = np.split(numbers, np.cumsum([math.prod(shape) for shape in shapes.values()]), axis=1)
    columns = {n: part.reshape(steps, *shapes[n]) for n, part in zip(shapes, parts, strict=False)}
    stored = Observation(columns).with_labels(**dict(layout.labels))
    rate_mps = columns.get("standoff_rate_mps")
    return Decisions(
        flyer,
        time_s[:, 0],
        observe(stored.states("own"), stored.states("target"), stored["standoff_m"], rate_mps),
        actions,
        indices.astype(np.int64) if indices.size else None,
        probabilities.reshape(steps, len(flyer.axes), -1) if probabilities.size else None,
        prompts,
        commands,
        None if layout.columns == _PURSUIT else stored,
    )
