"""Showing a recording's states to a pilot, to find where it would have decided otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.policy.pilot import Pilot
from narcp_ros.recordings.log import Series
from narcp_ros.recordings.recording import Episode, Recording
from narcp_ros.tasks.interface import values_at


@dataclass(frozen=True)
class _Replayed:
    episode: Episode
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
    same = np.concatenate([result.same for result in results])
    changes = [r.probability_change for r in results if r.probability_change is not None]
    differences = zip(
        range(most_listed),
        _differences(results, episodes[0].time_s[0], list(pilot.language.axes)),
        strict=False,
    )
    return {
        "policy": pilot.name,
        "engine": pilot.engine,
        "compared_with": "decisions" if decided else "commands" if recording.commands else "motion",
        "steps": len(same),
        "different_steps": int((~same.all(axis=1)).sum()),
        "agreement": float(same.all(axis=1).mean()),
        "agreement_by_axis": dict(
            zip(pilot.language.axes, same.mean(axis=0).tolist(), strict=True)
        ),
        "largest_probability_change": max(changes, default=None),
        "differences": [difference for _, difference in differences],
    }


def _replay(episode: Episode, commands: Series | None, pilot: Pilot) -> _Replayed:
    pilot.reset(episode.colour)
    seen, values = episode.seen.with_labels(colour=episode.colour), pilot.values
    # One at a time, as in flight: a batch can round differently.
    choices = [pilot.choose(seen.take([step])) for step in range(len(seen))]
    replayed = np.concatenate([choice.actions for choice in choices])
    run, change = episode.decisions, None
    recorded = run.actions if run else pilot.flight_task.encode(_flown(episode, commands), seen)
    scored = [choice.probabilities for choice in choices if choice.probabilities is not None]
    if run and run.probabilities is not None:
        if run.flyer.candidates == pilot.candidates and scored:
            change = float(np.abs(np.concatenate(scored) - run.probabilities).max())
        if run.flyer.sampled and run.probabilities.shape[2] == values.shape[1]:
            # A draw says little about the policy, so take what it held most likely.
            recorded = values_at(values, run.probabilities.argmax(axis=2))
    if run and run.indices is not None and choices[0].indices is not None:
        same = np.isclose(recorded, replayed)
    else:
        same = _nearest(recorded, values) == _nearest(replayed, values)
    return _Replayed(episode, recorded, replayed, same, change)


def _nearest(actions: Floats, values: Floats) -> Any:
    return np.abs(actions[..., None] - values).argmin(axis=2)


def _flown(episode: Episode, commands: Series | None) -> Floats:
    """The commands at each step or, lacking those, what the vehicle did one lag later."""
    if commands:
        return commands.at(episode.time_s)
    own = episode.seen.own
    motion = Series(episode.time_s, np.column_stack([own.velocity, own.yaw_rate]))
    return motion.at(episode.time_s + NOMINAL.velocity_lag_s)


def _differences(
    results: list[_Replayed], start_s: float, axes: list[str]
) -> Iterator[dict[str, Any]]:
    for result in results:
        seen = result.episode.seen
        for step, axis in np.argwhere(~result.same):
            yield {
                "time_s": float(result.episode.time_s[step] - start_s),
                "axis": axes[axis],
                "error": float(seen.errors[step, axis]),
                "error_rate": float(seen.rates[step, axis]),
                "recorded": float(result.recorded[step, axis]),
                "replayed": float(result.replayed[step, axis]),
            }
