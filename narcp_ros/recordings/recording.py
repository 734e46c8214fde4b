"""A recording once it is read: unbroken episodes of pursuit, or one vehicle's stretches."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.decisions import Decisions
from narcp_ros.recordings.legs import (
    OrderLeg,
    Truth,
    follow_legs,
    legs_of_decisions,
    score_flight,
    under_orders,
)
from narcp_ros.recordings.log import Log, Series
from narcp_ros.recordings.paths import MIN_PATH_S, RecordedPath, cut_paths
from narcp_ros.recordings.tracks import Stretch, runs
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Observation
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import brief_of
from narcp_ros.tasks.observation import concatenate
from narcp_ros.tasks.pursuit.observation import PursuitObservation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Episode:
    """T steps of a pursuit: a pilot's own decisions, or states resampled every 0.1 s."""

    time_s: Floats
    seen: PursuitObservation
    decisions: Decisions | None = None
    ordered: bool = False  # if not, the paper's scores apply: it was flown at the stand-off

    @property
    def colour(self) -> str:
        return (self.decisions and self.decisions.flyer.colour) or DEFAULT_COLOUR

    @property
    def errors(self) -> Floats:
        """As the benchmark scores them, shape (T, 3)."""
        return true_errors(self.seen.own, self.seen.target, self.seen.standoff_m)

    def observed_by(self, task: FlightTask) -> Observation:
        """What a task measured in this flight, or would have with no order."""
        run, seen = self.decisions, self.seen.with_labels(colour=self.colour)
        if run and run.observed and run.flyer.task == task.name:
            return run.observed
        if task.fits_decision_message:
            return seen
        observer, periods_s = (
            task.observer_under([None]),
            np.diff(self.time_s, prepend=self.time_s[0] - STEP_S),
        )
        briefs = (brief_of(seen.take([step])) for step in range(len(seen)))
        return concatenate(list(map(observer.observe, briefs, periods_s.tolist())))


@dataclass(frozen=True)
class Recording:
    logs: list[Log]  # one, or the pursuer's and the target's
    own: list[Stretch]  # of the pursuer, or of the only vehicle
    target: list[Stretch]
    episodes: list[Episode]  # empty for a single vehicle
    commands: Series | None

    @property
    def name(self) -> str:
        return " and ".join(str(log.path) for log in self.logs)

    @property
    def start_s(self) -> float:
        return float(self.episodes[0].time_s[0]) if self.episodes else self.own[0].start_s

    @cached_property
    def legs(self) -> list[OrderLeg]:
        """The orders that were flown, as far as the recording holds them."""
        log = self.logs[0]
        heard = [(time_s, text) for time_s, kind, text in log.orders if kind == "order"]
        if log.progress and (log.truth or self.own):
            return follow_legs(log.progress, log.truth or _truth(self.own), heard)
        return legs_of_decisions(log.decisions, heard)

    def pursuit(self) -> list[Episode]:
        """The episodes, for a use that needs two vehicles."""
        if not self.episodes:
            raise NarcpError(
                f"{self.name} holds one vehicle, not a pursuit; add the other with "
                ",target=ITS_LOG or ,own_topic=A,target_topic=B."
            )
        return self.episodes

    def target_paths(self, most: int | None = None) -> list[RecordedPath]:
        """The parts in which the target, or the only vehicle, moves. It logs which they are.

        Args:
            most: Keep only so many, the longest.
        """
        paths, stretches = [], self.target or self.own
        for stretch in stretches:
            if stretch.end_s - stretch.start_s >= MIN_PATH_S:
                time_s = grid(stretch.start_s, stretch.end_s)
                since_s = time_s - stretches[0].start_s
                paths += cut_paths(str(self.logs[-1].path), since_s, stretch.at(time_s))
        if not paths:
            raise NarcpError(
                f"{self.name} has no unbroken {MIN_PATH_S:g} s of flight to use as a target's "
                "path; `narcp inspect` shows what splits it."
            )
        paths = [path for path in paths if path.moves] or paths
        longest = sorted(paths, key=lambda path: -len(path.time_s))[:most]
        for path in longest[:3]:
            logger.warning("%s.", "; ".join([f"The target flies {path.name}", *path.cautions()]))
        if longest[3:]:
            logger.warning("It flies %d shorter part(s) of that log too.", len(longest[3:]))
        return longest if most else paths

    def scores(self) -> dict[str, float]:
        """The rates of the orders that were flown or, with none, of the pursuit."""
        if not (scores := self._scored["scores"]):
            self.pursuit()
            raise NarcpError(f"{self.name} does not hold its orders typed, so it has no scores.")
        return dict(scores)

    @cached_property
    def _scored(self) -> dict[str, Any]:
        errors = [episode.errors for episode in self.episodes if not episode.ordered]
        scored = score_flight(self.legs, np.concatenate([np.empty((0, 3)), *errors]), self.start_s)
        if stored := self.logs[0].stored_scores:
            shares = {name: value for name, value in stored.items() if name != "orders"}
            scored |= {"scored_by": "orders", "scores": shares, "legs": stored["orders"]}
        elif scored["scored_by"] == "pursuit" and len(errors) < len(self.episodes):
            scored |= {"scored_by": None, "scores": None}  # its start is no score of the flight
        return scored

    def orders(self) -> list[dict[str, Any]]:
        """What the node was told and what it read back, timed from the first episode's start."""
        return [
            {"time_s": float(time_s - self.start_s), "kind": kind, "text": text}
            for time_s, kind, text in self.logs[0].orders
        ]

    def summary(self) -> dict[str, Any]:
        """What was found, used and dropped, as JSON."""
        spans = [(e.time_s[0], e.time_s[-1]) for e in self.episodes]
        spans = spans or [(stretch.start_s, stretch.end_s) for stretch in self.own]
        decided = [episode.decisions for episode in self.episodes if episode.decisions]
        flyers = {(d.flyer.policy, d.flyer.engine, d.flyer.sampled): None for d in decided}
        return {
            "kind": "pursuit" if self.episodes else "single vehicle",
            "episodes": len(spans),
            "seconds": float(sum(end_s - start_s for start_s, end_s in spans)),
            "steps": sum(len(e.seen) for e in self.episodes)
            or sum(len(grid(*span)) for span in spans),
            "decisions": sum(len(run.seen) for run in decided),
            "sampled_decisions": sum(len(run.seen) for run in decided if run.flyer.sampled),
            "pilots": [dict(zip(("policy", "engine", "sampled"), f, strict=True)) for f in flyers],
            "commands": len(self.commands.time_s) if self.commands else 0,
            **self._scored,
            "orders": self.orders(),
            "logs": [
                {
                    "path": str(log.path),
                    "format": log.format,
                    "found": {n: {"type": t, "count": c} for n, (t, c) in log.found.items()},
                    "used": log.used,
                    "dropped": dict(log.dropped),
                    "notes": [*log.notes, *(f"assumed {what}" for what in log.assumed)],
                    "assumed": log.assumed,
                    "warnings": log.warnings,
                }
                for log in self.logs
            ],
        }


def mark_orders(episodes: list[Episode], log: Log) -> list[Episode]:
    """The episodes, cut where orders begin and end."""
    answers_s = [time_s for time_s, kind, _ in log.orders if kind == "readback"]
    told_s = [run.time_s[0] for run in log.decisions if run.flyer.order]
    # Decision.msg names no order, so with nothing else it is known only when one was answered.
    untold = not log.progress and not any(run.observed for run in log.decisions)
    untold &= not log.decisions or any(kind == "order" for _, kind, _ in log.orders)
    answered_s = min(answers_s if untold else told_s, default=np.inf)
    if untold and answers_s and not log.stored_scores:
        log.notes.append("its orders are not typed, so it is scored only up to the first read-back")
    marked = []
    for episode in episodes:
        time_s, run = episode.time_s, episode.decisions
        ordered = under_orders(log.progress, time_s, answered_s)
        if run and (run.flyer.order or not (log.progress or untold)):
            ordered = np.full(len(time_s), bool(run.flyer.order))
        for rows in runs(np.diff(ordered)):
            part, under = run and run.part(rows), bool(ordered[rows.start])
            marked.append(Episode(time_s[rows], episode.seen.take(rows), part, under))
    return marked


def _truth(stretches: list[Stretch]) -> Truth:
    times = [stretch.track.time_s for stretch in stretches]
    states = [stretch.at(time_s) for stretch, time_s in zip(stretches, times, strict=True)]
    own = np.concatenate([np.column_stack([each.position, each.yaw]) for each in states])
    order = np.argsort(time_s := np.concatenate(times), kind="stable")
    return Truth(time_s[order], own[order])


def grid(start_s: float, end_s: float) -> Floats:
    """Times a step apart, from the start to at most the end."""
    count = int((end_s - start_s) / STEP_S + 1e-4) + 1
    return np.minimum(start_s + STEP_S * np.arange(count, dtype=float), end_s)
