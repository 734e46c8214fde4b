"""A recording as one HTML page that needs nothing else."""

import json
from importlib import resources
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.map_record import MapRecord
from narcp_ros.recordings.recording import Episode, Recording, grid
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import Task
from narcp_ros.tasks.pursuit.scores import SUBTASKS, rates
from narcp_ros.tasks.station.scenarios import PRECISE_M, PRECISE_RAD
from narcp_ros.tools.report.choices import describe_choices

MAX_STEPS = 50_000  # about 35 MB of page


def report_page(
    recording: Recording, from_s: float = 0.0, to_s: float = np.inf, task: Task | None = None
) -> str:
    """The page for the steps between two times, counted from the recording's start.

    `task` gives the rewards of a task that is neither built in nor installed.
    """
    start_s = recording.start_s
    if recording.episodes:
        times = [episode.time_s - start_s for episode in recording.episodes]
    else:
        times = [grid(stretch.start_s, stretch.end_s) - start_s for stretch in recording.own]
    shown = [np.flatnonzero((time_s >= from_s) & (time_s <= to_s)) for time_s in times]
    if not 0 < (count := sum(map(len, shown))) <= MAX_STEPS:
        raise NarcpError(
            f"{recording.name} has {count:,} steps in that time, and a page holds 1 to "
            f"{MAX_STEPS:,}; choose a part of its {times[-1][-1]:.0f} s with --from and --to."
        )
    episodes: list[dict[str, Any]] = []
    decided, runs = [], []
    for index, (time_s, rows) in enumerate(zip(times, shown, strict=True)):
        if not len(rows):
            continue
        if recording.episodes:
            episode = _pursuit(recording.episodes[index], rows)
            if run := recording.episodes[index].decisions:
                decided.append(len(episodes))
                runs.append((run, rows))
        else:
            episode = {"own": _rounded(recording.own[index].at(time_s[rows] + start_s).position)}
        episodes.append({"time": _rounded(time_s[rows]), **episode})
    for index, more in zip(decided, describe_choices(runs, task), strict=True):
        episodes[index] |= more
    data = {
        "name": recording.name,
        "summary": recording.summary(),
        "precise": [
            SUBTASKS["direction"].precise,
            SUBTASKS["direction"].precise,
            SUBTASKS["distance"].precise,
        ],
        "episodes": episodes,
        "precisePlace": [PRECISE_M, PRECISE_RAD],
        "offPlace": _off_place(recording, from_s, to_s),
        "map": _map(recording.logs[0].map, start_s),
        **_timing(recording, start_s, from_s, to_s),
    }
    # With no "<" in it, nothing from the recording can end the script element.
    text = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    page = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return page.replace("{{data}}", text)


def _rounded(values: Floats) -> Any:
    return np.round(values, 3).tolist()


def _map(record: MapRecord, start_s: float) -> dict[str, Any]:
    return {
        "dots": np.round(record.dots - (0, 0, start_s), 1).tolist(),
        "ways": [(round(time_s - start_s, 2), way) for time_s, way in record.ways],
        "sights": [(round(time_s - start_s, 2), *rest) for time_s, *rest in record.sights],
    }


def _off_place(recording: Recording, from_s: float, to_s: float) -> Any:
    """Rows of time, distance from the order's place and the nose's error, where it has a place."""
    parts = [(leg.time_s - recording.start_s, leg.off_m, leg.nose_rad) for leg in recording.legs]
    rows = np.concatenate([np.empty((0, 3)), *map(np.column_stack, parts)])
    return _rounded(rows[np.isfinite(rows[:, 1]) & (rows[:, 0] >= from_s) & (rows[:, 0] <= to_s)])


def _pursuit(episode: Episode, rows: Any) -> dict[str, Any]:
    seen, run, errors = episode.seen, episode.decisions, episode.errors[rows]
    shown = {
        "own": _rounded(seen.own.position[rows]),
        "yaw": _rounded(seen.own.yaw[rows]),
        "target": _rounded(seen.target.position[rows]),
    }
    if not episode.ordered:
        shown |= {
            "standoff": _rounded(seen.standoff_m[rows]),
            "errors": _rounded(errors),
            "scores": {name: float(value) for name, value in rates(errors).items()},
        }
    if run:
        shown |= {
            "pilot": run.flyer.policy,
            "axes": run.flyer.axes,
            "order": run.flyer.order,
            "candidates": run.flyer.candidates,
            "actions": _rounded(run.actions[rows]),
            "prompts": [run.prompts(row) for row in rows],
            "indices": None if run.indices is None else run.indices[rows].tolist(),
            "probabilities": None
            if run.probabilities is None
            else _rounded(run.probabilities[rows]),
        }
    return shown


def _timing(recording: Recording, start_s: float, from_s: float, to_s: float) -> dict[str, Any]:
    log = recording.logs[0]
    latency = np.empty((0, 2))
    if log.latency:
        latency = np.column_stack([log.latency.time_s - start_s, log.latency.values])
        latency = latency[
            np.isfinite(latency[:, 1]) & (latency[:, 0] >= from_s) & (latency[:, 0] <= to_s)
        ]
    # The last one lasts to the end of the flight.
    ends_s = [*(time_s for time_s, _ in log.overrides[1:]), recording.own[-1].end_s]
    overrides = [
        [round(time_s - start_s, 3), round(max(time_s, end_s) - start_s, 3), why]
        for (time_s, why), end_s in zip(log.overrides, ends_s, strict=False)
        if why and time_s - start_s <= to_s and (end_s - start_s >= from_s or not from_s)
    ]
    percentiles = _rounded(np.percentile(latency[:, 1], [50, 99])) if len(latency) else None
    return {
        "latency": _rounded(latency),
        "latencyPercentiles": percentiles,
        "overrides": overrides if log.overrides else None,
    }
