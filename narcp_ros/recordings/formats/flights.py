"""The folder that `narcp fly` writes: its bag if it has one, and else its log of true states."""

import json
from pathlib import Path

import numpy as np

from narcp_ros.core.state import States
from narcp_ros.recordings.log import Log, Series, Trajectory
from narcp_ros.support.errors import first_line

LOG_NAME, BAG_NAME = "flight.jsonl", "bag"
VERSIONS = (1, 2)
MAX_BYTES = 1 << 28


def bag_of(path: Path) -> Path:
    """The bag in a flight's folder. Any other path is returned as it is."""
    return path / BAG_NAME if (path / LOG_NAME).is_file() and (path / BAG_NAME).is_dir() else path


def read_flight(log: Log) -> None:
    path = log.path / LOG_NAME
    log.check_size(path.stat().st_size, MAX_BYTES)
    try:
        # What follows the last newline is a row cut short.
        header, *rows = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        if header["format_version"] not in VERSIONS:
            raise ValueError(f"it has version {header['format_version']}")
        time_s = np.array([row["time_s"] for row in rows], dtype=float)
        for name in ("own", "target"):
            states = States.from_array(np.array([row[name] for row in rows], dtype=float))
            log.tracks.append(Trajectory(name, time_s, **vars(states)))
            log.found[name] = ("true state", len(rows))
        log.standoff = Series(time_s, np.array([[row["standoff_m"]] for row in rows], dtype=float))
        log.orders = [
            (row["time_s"], kind, str(text))
            for row in rows
            for kind in ("order", "readback")
            for text in row.get(f"{kind}s", ())  # version 1 has none
        ]
        if timed := [(row["time_s"], ms) for row in rows for ms in row["latency_ms"]]:
            log.latency = Series(np.array(timed)[:, 0], np.array(timed)[:, 1:])
    except (ValueError, LookupError, TypeError) as error:
        why = first_line(error)
        raise log.error(f"cannot read its {LOG_NAME} ({why}); fly it again.") from None
    log.format = "narcp fly log"
    log.notes.append("the flight was not recorded as a bag, so it has no commands or decisions")
