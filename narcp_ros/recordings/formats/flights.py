"""The folder that `narcp fly` writes: its bag if it has one, and its log of true states."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import States
from narcp_ros.guidance.progress import Progress
from narcp_ros.recordings.formats.progress import progress_of
from narcp_ros.recordings.legs import Truth
from narcp_ros.recordings.log import Log, Series, Trajectory
from narcp_ros.recordings.map_record import MapRecord
from narcp_ros.support.errors import first_line

LOG_NAME, BAG_NAME, RESULT_NAME = "flight.jsonl", "bag", "result.json"
VERSIONS = (1, 2, 3, 4)  # 2 added measures, named targets and orders; 3 typed progress; 4 the map
MAX_BYTES = 1 << 28
ABSENT = [np.nan] * 8
POSE = [0, 1, 2, 6]

Rows = Sequence[Mapping[str, Any]]


def bag_of(path: Path) -> Path:
    """The bag in a flight's folder. Any other path is returned as it is."""
    return path / BAG_NAME if (path / LOG_NAME).is_file() and (path / BAG_NAME).is_dir() else path


def truth_of(rows: Rows) -> Truth:
    named = [
        row["targets"] if row.get("targets") or not row["target"] else {ONLY_TARGET: row["target"]}
        for row in rows
    ]
    targets = {
        name: np.array([each.get(name) or ABSENT for each in named], dtype=float)[:, POSE]
        for name in dict.fromkeys(name for each in named for name in each)
    }
    own = np.array([row["own"] for row in rows], dtype=float)[:, POSE]
    return Truth(np.array([row["time_s"] for row in rows], dtype=float), own, targets)


def timeline_of(rows: Rows) -> list[tuple[float, Progress]]:
    """In the flight's own time."""
    return [
        (float(row["time_s"] + fields["stamp_s"] - row["stamp_s"]), progress_of(fields))
        for row in rows
        for fields in row.get("progress", ())
    ]


def map_of(rows: Rows) -> MapRecord:
    record = MapRecord()
    for row in rows:
        time_s = float(row["time_s"])
        if row.get("mapped"):
            record.add_dots(time_s, row["mapped"])
        if row.get("way") is not None:
            record.add_way(time_s, row["way"])
        if row.get("sight"):
            record.add_sight(time_s, row["sight"][0], bool(row["sight"][1]))
    return record


def read_flight(log: Log) -> None:
    with _reading(log, log.path) as rows:
        time_s = np.array([row["time_s"] for row in rows], dtype=float)
        for name in ("own", "target") if rows[0]["target"] else ("own",):
            states = States.from_array(np.array([row[name] for row in rows], dtype=float))
            log.tracks.append(Trajectory(name, time_s, **vars(states)))
            log.found[name] = ("true state", len(rows))
        log.standoff = Series(time_s, np.array([[row["standoff_m"]] for row in rows], dtype=float))
        log.orders = [
            (row["time_s"], kind, str(text))
            for row in rows
            for kind in ("order", "readback")
            for text in row.get(f"{kind}s", ())
        ]
        if timed := [(row["time_s"], ms) for row in rows for ms in row["latency_ms"]]:
            log.latency = Series(np.array(timed)[:, 0], np.array(timed)[:, 1:])
        log.progress, log.truth, log.map = timeline_of(rows), truth_of(rows), map_of(rows)
    log.format = "narcp fly log"
    log.notes.append("the flight was not recorded as a bag, so it has no commands or decisions")
    _take_stored_scores(log, log.path)


def add_truth(log: Log, folder: Path) -> None:
    """Score the orders of a flight's bag on the true states beside it, as `narcp fly` did."""
    _take_stored_scores(log, folder)
    if not any(progress.order for _, progress in log.progress):
        return
    with _reading(log, folder) as rows:
        if timeline := timeline_of(rows):
            ahead_s, truth = float(rows[0]["stamp_s"] - rows[0]["time_s"]), truth_of(rows)
            log.progress = [(time_s + ahead_s, progress) for time_s, progress in timeline]
            log.truth = replace(truth, time_s=truth.time_s + ahead_s)
            log.used["true states"] = str(folder / LOG_NAME)


@contextmanager
def _reading(log: Log, folder: Path) -> Iterator[Rows]:
    path = folder / LOG_NAME
    log.check_size(path.stat().st_size, MAX_BYTES)
    try:
        # What follows the last newline is a row cut short.
        header, *rows = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        if header["format_version"] not in VERSIONS:
            raise ValueError(f"it has version {header['format_version']}")
        yield rows
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        why = first_line(error)
        raise log.error(f"cannot read its {LOG_NAME} ({why}); fly it again.") from None


class _StoredLeg(BaseModel):
    words: str
    readback: str
    start_s: FiniteFloat | None
    reached_after_s: FiniteFloat | None
    end_error_m: FiniteFloat | None
    end_error_rad: FiniteFloat | None
    obeyed: bool


class _StoredScores(BaseModel):
    general: FiniteFloat
    precise: FiniteFloat
    both_precise: FiniteFloat
    orders: list[_StoredLeg]


def _take_stored_scores(log: Log, folder: Path) -> None:
    """A log of version 2 holds its orders only as sentences. `narcp fly` scored them beside it."""
    if log.progress or not log.orders:
        return
    path = folder / RESULT_NAME
    with suppress(OSError, ValueError):
        log.check_size(path.stat().st_size, MAX_BYTES)
        log.stored_scores = _StoredScores.model_validate_json(path.read_bytes()).model_dump()
        log.used["orders' scores"] = str(path)
