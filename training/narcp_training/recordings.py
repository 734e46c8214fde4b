"""Recorded flights as training data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.recording import Episode
from narcp_ros.tasks import FlightTask
from narcp_ros.tasks.flight.scenarios import STEP_S, TargetPath
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.task import Pursuit


@dataclass(frozen=True)
class RecordedEpisode:
    """T consecutive steps of about 0.1 s.

    The last three fields are set only where our own policy sampled its actions, which is what
    PPO's ratio needs. Every other episode is for the all-candidate update.
    """

    seen: Observation
    indices: Ints | None = None  # (T, axes), the candidates that were drawn
    probabilities: Floats | None = None  # (T, axes, candidates), that they were drawn from
    candidates: tuple[tuple[str, ...], ...] | None = None  # the words on each axis


@dataclass(frozen=True)
class Recorded:
    episodes: list[RecordedEpisode]  # from pursuits
    target_paths: list[TargetPath]  # from single vehicles' logs


def load_recordings(paths: Sequence[str], task: FlightTask | None = None) -> Recorded:
    """Read each `PATH[,key=value...]`."""
    recorded, task = Recorded([], []), task or Pursuit()
    for path in paths:
        recording = read_recording(path)
        if recording.episodes:
            recorded.episodes.extend(_for_training(each, task) for each in recording.episodes)
        else:
            recorded.target_paths.extend(recording.target_paths())
    return recorded


@cache
def _warn_once(policy: str, task: str) -> None:
    logging.getLogger(__name__).warning(
        "%s flew another task than %s, so its flights train by the all-candidate update; for PPO, "
        "train from it with --init, or record with the policy that you train.",
        policy,
        task,
    )


def _for_training(episode: Episode, task: FlightTask) -> RecordedEpisode:
    # A flight at 50 Hz gives every fifth decision, so that a discount means the same.
    period_s = float(np.median(np.diff(episode.time_s))) if len(episode.time_s) > 1 else STEP_S
    rows = np.arange(0, len(episode.time_s), max(1, round(STEP_S / max(period_s, 1e-3))))
    seen, run = episode.observed_by(task).take(rows), episode.decisions
    if run and run.flyer.sampled and run.flyer.task != task.name:
        _warn_once(run.flyer.policy, task.name)
    if (
        run is None
        or not run.flyer.sampled
        or run.flyer.task != task.name
        or run.flyer.view != "joint"  # only there is the policy the product of the axes
        or run.indices is None
        or run.probabilities is None
    ):
        return RecordedEpisode(seen)
    return RecordedEpisode(seen, run.indices[rows], run.probabilities[rows], run.flyer.candidates)
