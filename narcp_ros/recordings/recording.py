"""A recording once it is read: unbroken episodes of pursuit, or one vehicle's stretches."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.decisions import Decisions
from narcp_ros.recordings.log import Log, Series
from narcp_ros.recordings.paths import MIN_PATH_S, RecordedPath, cut_paths
from narcp_ros.recordings.tracks import Stretch
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Observation
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.task import brief_of
from narcp_ros.tasks.observation import concatenate
from narcp_ros.tasks.pursuit.observation import PursuitObservation
from narcp_ros.tasks.pursuit.scores import rates

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Episode:
    """T steps of a pursuit: a pilot's own decisions, or states resampled every 0.1 s."""

    time_s: Floats
    seen: PursuitObservation
    decisions: Decisions | None = None

    @property
    def colour(self) -> str:
        return (self.decisions and self.decisions.flyer.colour) or DEFAULT_COLOUR

    @property
    def errors(self) -> Floats:
        """As the benchmark scores them, shape (T, 3)."""
        return true_errors(self.seen.own, self.seen.target, self.seen.standoff_m)

    @property
    def is_pursuit(self) -> bool:
        """Whether the paper's scores apply: it was flown under no order, at the stand-off."""
        return not (self.decisions and self.decisions.flyer.order)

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
        """The benchmark's rates over every step, from the recorded states."""
        episodes = [e for e in self.pursuit() if e.is_pursuit] or self.episodes
        errors = np.concatenate([episode.errors for episode in episodes])
        return {name: float(value) for name, value in rates(errors).items()}

    def orders(self) -> list[dict[str, Any]]:
        """What the node was told and what it read back, timed from the first episode's start."""
        start_s = self.episodes[0].time_s[0] if self.episodes else self.own[0].start_s
        return [
            {"time_s": float(time_s - start_s), "kind": kind, "text": text}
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
            "scores": self.scores() if self.episodes else None,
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


def grid(start_s: float, end_s: float) -> Floats:
    """Times a step apart, from the start to at most the end."""
    count = int((end_s - start_s) / STEP_S + 1e-4) + 1
    return np.minimum(start_s + STEP_S * np.arange(count, dtype=float), end_s)
