"""Reads the decisions in our own recordings."""

from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, States
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.recordings.decisions import PROMPT_SEPARATOR, Decisions, Flyer
from narcp_ros.recordings.log import GrowingTable, Log
from narcp_ros.recordings.tracks import GAP_S, MAX_POSITION_M
from narcp_ros.tasks.pursuit.observation import observe

_OWN, _TARGET, _ACTIONS, _INDICES = slice(1, 9), slice(9, 17), slice(19, 22), slice(22, 25)
_TIME, _STANDOFF, _STANDOFF_RATE = 0, 17, 18


class DecisionReader:
    """Collects narcp_ros/Decision messages into unbroken runs."""

    def __init__(self, log: Log, topic: str) -> None:
        self._log, self._topic = log, topic
        self._runs: list[tuple[tuple[Any, ...], GrowingTable, list[str]]] = []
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
            self._runs.append((kind, GrowingTable(self._log, len(row)), []))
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
