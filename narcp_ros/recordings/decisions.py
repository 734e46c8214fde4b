"""The decisions in our own recordings, exactly as the pilot made them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.pursuit.observation import Observation, observe
from narcp_ros.pursuit.state import Floats, Ints, States
from narcp_ros.recordings.log import Log, Rows
from narcp_ros.recordings.tracks import GAP_S, MAX_POSITION_M

PROMPT_SEPARATOR = "\x1e"  # one string for each decision takes half the memory of a list
_OWN, _TARGET, _ACTIONS, _INDICES = slice(1, 9), slice(9, 17), slice(19, 22), slice(22, 25)
_TIME, _STANDOFF, _STANDOFF_RATE = 0, 17, 18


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
    seen: Observation
    actions: Floats  # (T, 3)
    indices: Ints | None  # (T, 3)
    probabilities: Floats | None  # (T, 3, candidates)
    joined_prompts: list[str]

    def prompts(self, step: int) -> list[str]:
        joined = self.joined_prompts[step]
        return joined.split(PROMPT_SEPARATOR) if joined else []


class DecisionReader:
    """Collects narcp_ros/Decision messages into unbroken runs."""

    def __init__(self, log: Log, topic: str) -> None:
        self._log, self._topic = log, topic
        self._runs: list[tuple[tuple[Any, ...], Rows, list[str]]] = []
        self._last_s = -np.inf

    def add(self, message: Any, log_time_s: float) -> None:
        m, time_s = message, stamp_seconds(message.header.stamp)
        kind = (m.policy, m.engine, m.view, m.actions, m.sampled, m.colour, m.candidates)
        kind = (*kind, len(m.indices), len(m.probabilities))  # type: ignore[assignment]
        row = [time_s, *m.own.tolist(), *m.target.tolist(), m.standoff_m, m.standoff_rate_mps]
        row += [*m.action_values.tolist(), *m.indices.tolist(), *m.probabilities.tolist()]
        if not _is_valid(m, row):
            self._log.drop(f"{self._topic}: invalid", 1)
            return
        unbroken = 0 <= time_s - self._last_s <= max(GAP_S, 1.5 * min(m.dt_s, 2.0))
        if m.reset or not unbroken or kind != self._runs[-1][0]:
            self._runs.append((kind, Rows(self._log, len(row)), []))
        self._last_s = time_s
        self._runs[-1][1].add(row)
        self._runs[-1][2].append(PROMPT_SEPARATOR.join(m.prompts))

    def finish(self) -> list[Decisions]:
        return [_run(kind, rows.table(), prompts) for kind, rows, prompts in self._runs]


def _is_valid(message: Any, row: list[float]) -> bool:
    count, spare = divmod(len(message.candidates), 3)
    return (
        sum(map(abs, row[1:])) < 4 * MAX_POSITION_M
        and message.standoff_m > 0
        and not spare
        and len(message.probabilities) in (0, 3 * count)
        and len(message.indices) in (0, 3)
        and not (count and len(message.indices) and max(row[_INDICES]) >= count)
    )


def _run(kind: tuple[Any, ...], table: Floats, prompts: list[str]) -> Decisions:
    policy, engine, view, actions, sampled, colour, words, indexed, scored = kind
    count = len(words) // 3
    candidates = tuple(tuple(words[i * count : (i + 1) * count]) for i in range(3) if count)
    own, target = States.from_array(table[:, _OWN]), States.from_array(table[:, _TARGET])
    return Decisions(
        Flyer(policy, engine, view, actions, bool(sampled), colour, candidates),
        table[:, _TIME],
        observe(own, target, table[:, _STANDOFF], table[:, _STANDOFF_RATE]),
        table[:, _ACTIONS],
        table[:, _INDICES].astype(np.int64) if indexed else None,
        table[:, -scored:].reshape(-1, 3, count) if scored else None,
        prompts,
    )
