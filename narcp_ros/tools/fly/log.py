"""The sim node's log of the truth and of what it heard, as JSON Lines.

The first line is a header. Each further one is a `Row`: one step of the benchmark, 0.1 s.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from narcp_ros.recordings.formats.flights import VERSIONS
from narcp_ros.support.errors import NarcpError

FORMAT_VERSION = VERSIONS[-1]


@dataclass
class Row:
    time_s: float = 0.0  # since the episode started
    wall_s: float = 0.0  # the same by the wall clock
    own: list[float] = field(default_factory=list)  # position, velocity, yaw, yaw rate
    target: list[float] = field(default_factory=list)  # the first; empty in a scene with none
    standoff_m: float = 0.0
    command_times_s: list[float] = field(default_factory=list)  # arrivals since the last row
    latency_ms: list[float] = field(default_factory=list)  # of the decisions since the last row
    state_age_ms: list[float] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # the policy node's running counts
    reported: dict[str, str] = field(default_factory=dict)  # its diagnostics, when they came
    measures: dict[str, float] = field(default_factory=dict)  # of a firmware's simulator
    targets: dict[str, list[float]] = field(default_factory=dict)  # by name; empty while absent
    orders: list[str] = field(default_factory=list)  # words that the node heard since the last row
    readbacks: list[str] = field(default_factory=list)  # its answers
    stamp_s: float = 0.0  # the ROS time of this row
    progress: list[dict[str, Any]] = field(default_factory=list)  # since the last row
    # Points of x and y, from the node's topics of these names, if any came since the last row
    mapped: list[list[float]] = field(default_factory=list)  # only those that are new
    way: list[list[float]] | None = None
    sight: tuple[list[list[float]], bool] | None = None  # and whether it was clear


class LogWriter:
    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("x", encoding="utf-8", buffering=1)
        except FileExistsError:
            raise NarcpError(f"{path} already exists; choose another log file.") from None
        self._file.write(json.dumps({"format_version": FORMAT_VERSION}) + "\n")

    def write(self, row: Row) -> None:
        self._file.write(json.dumps(vars(row)) + "\n")

    def close(self) -> None:
        self._file.close()


class LogReader:
    """Follows a log that may be absent yet, still growing, or cut in mid-line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self.rows: list[Row] = []

    def update(self) -> list[Row]:
        """All whole rows so far."""
        if not self._path.exists():
            return self.rows
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                fields = json.loads(line)
                if self._offset:
                    self.rows.append(Row(**fields))
                elif fields.get("format_version") not in VERSIONS:
                    raise NarcpError(
                        f"{self._path} is not a flight log of version 1 to {FORMAT_VERSION}; "
                        "read it with the narcp_ros that wrote it."
                    )
                self._offset += len(line)
        return self.rows
