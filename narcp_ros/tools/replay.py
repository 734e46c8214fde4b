"""Showing a recording's states to a pilot, to find where it would have decided otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.policy.pilot import Pilot
from narcp_ros.recordings.log import Series
from narcp_ros.recordings.recording import Episode, Recording
from narcp_ros.tasks import FlightTask, Observation
from narcp_ros.tasks.interface import values_at


@dataclass(frozen=True)
class _Replayed:
    episode: Episode
    task: FlightTask
    seen: Observation
    recorded: Floats  # (T, axes) actions
    replayed: Floats
    same: Bools
    probability_change: float | None


def replay(recording: Recording, pilot: Pilot, most_listed: int = 20) -> dict[str, Any]:
    """Compare step by step. The states stay the recorded ones, whatever the pilot decides.

    A recording without decisions is compared by its commands or, lacking those, its motion.
    """
    episodes = recording.pursuit()
    decided = [episode for episode in episodes if episode.decisions]
    # If this pilot flew, the steps of a fallback pilot that stood in for it are not its own.
    decided = [
        e for e in decided if e.decisions and e.decisions.flyer.policy == pilot.name
    ] or decided
    results = [_replay(episode, recording.commands, pilot) for episode in decided or episodes]
    same = np.concatenate([result.same.all(axis=1) for result in results])
    changes = [r.probability_change for r in results if r.probability_change is not None]
    differences = islice(_differences(results, episodes[0].time_s[0]), most_listed)
    return {
        "policy": pilot.name,
        "engine": pilot.engine,
        "compared_with": "decisions" if decided else "commands" if recording.commands else "motion",
        "steps": len(same),
        "different_steps": int((~same).sum()),
        "agreement": float(same.mean()),
        "agreement_by_axis": _agreement_by_axis(results),
        "largest_probability_change": max(changes, default=None),
        "differences": list(differences),
        "orders": recording.orders(),
    }


def _replay(episode: Episode, commands: Series | None, pilot: Pilot) -> _Replayed:
    pilot.reset(episode.colour)
    run, change = episode.decisions, None
    if run and run.observed and run.flyer.task != pilot.task.name and pilot.holds_places:
        pilot = pilot.for_places()
    task, values = pilot.flight_task, pilot.values
    seen = episode.observed_by(task)
    # One at a time, as in flight: a batch can round differently.
    choices = [pilot.choose(seen.take([step])) for step in range(len(seen))]
    replayed = np.concatenate([choice.actions for choice in choices])
    if not run or (run.flyer.task != task.name and run.flyer.policy != pilot.name):
        recorded = task.encode(run.commands if run else _flown(episode, commands), seen)
        same = _nearest(recorded, values) == _nearest(replayed, values)
        return _Replayed(episode, task, seen, recorded, replayed, same, change)

    recorded, axes = run.actions, len(run.flyer.axes)  # narcp/decision holds only the first three
    replayed, values = replayed[:, :axes], values[:axes]
    scored = [choice.probabilities for choice in choices if choice.probabilities is not None]
    if run.probabilities is not None:
        if run.flyer.candidates == pilot.candidates[:axes] and scored:
            change = float(np.abs(np.concatenate(scored)[:, :axes] - run.probabilities).max())
        if run.flyer.sampled and run.probabilities.shape[2] == values.shape[1]:
            # A draw says little about the policy, so take what it held most likely.
            recorded = values_at(values, run.probabilities.argmax(axis=2))
    if run.flyer.actions == pilot.actions == "discrete":
        same = np.isclose(recorded, replayed)
    else:
        same = _nearest(recorded, values) == _nearest(replayed, values)
    return _Replayed(episode, task, seen, recorded, replayed, same, change)


def _nearest(actions: Floats, values: Floats) -> Any:
    return np.abs(actions[..., None] - values).argmin(axis=2)


def _flown(episode: Episode, commands: Series | None) -> Floats:
    """The commands at each step or, lacking those, what the vehicle did one lag later."""
    if commands:
        return commands.at(episode.time_s)
    own = episode.seen.own
    motion = Series(episode.time_s, np.column_stack([own.velocity, own.yaw_rate]))
    return motion.at(episode.time_s + NOMINAL.velocity_lag_s)


def _agreement_by_axis(results: list[_Replayed]) -> dict[str, float]:
    by_axis: dict[str, list[Bools]] = {}
    for result in results:
        for axis, same in zip(result.task.language.axes, result.same.T, strict=False):
            by_axis.setdefault(axis, []).append(same)
    return {axis: float(np.concatenate(parts).mean()) for axis, parts in by_axis.items()}


def _differences(results: list[_Replayed], start_s: float) -> Iterator[dict[str, Any]]:
    for result in results:
        task, seen = result.task, result.seen
        for step, axis in np.argwhere(~result.same):
            error, rate = (
                float(seen[names[axis]][step]) if axis < len(names) else 0.0
                for names in (task.errors, task.rates)
            )
            yield {
                "time_s": float(result.episode.time_s[step] - start_s),
                "axis": list(task.language.axes)[axis],
                "error": error,
                "error_rate": rate,
                "recorded": float(result.recorded[step, axis]),
                "replayed": float(result.replayed[step, axis]),
            }
