"""What a format's reader returns: raw samples in ENU and SI, not yet checked or aligned."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.decisions import Decisions
from narcp_ros.support.errors import NarcpError

MAX_SAMPLES = 5_000_000  # in one stream: nearly 14 hours at 100 Hz


@dataclass
class Track:
    """N samples of one vehicle. What the log lacks is None; NaN marks an invalid sample."""

    name: str
    time_s: Floats
    position: Floats
    velocity: Floats | None = None
    yaw: Floats | None = None
    yaw_rate: Floats | None = None
    estimate: Floats | None = None  # a number that changes when the estimator resets
    frame: str = ""  # the name of the world frame, where the log gives one


@dataclass(frozen=True)
class Series:
    """Values (N, width) that each hold from their time until the next."""

    time_s: Floats
    values: Floats

    def at(self, time_s: Floats) -> Floats:
        """Before the first time, the first values."""
        # Stamps of one instant can differ in their last bits.
        rows = np.searchsorted(self.time_s, time_s + 1e-6, side="right") - 1
        return self.values[np.maximum(rows, 0)]


@dataclass
class Log:
    """One file, or one bag's folder."""

    path: Path
    format: str = ""
    found: dict[str, tuple[str, int]] = field(default_factory=dict)  # stream: type, samples
    tracks: list[Track] = field(default_factory=list)  # the vehicle, or pursuer and target
    used: dict[str, str] = field(default_factory=dict)  # role: stream
    commands: Series | None = None  # world velocity and yaw rate
    standoff: Series | None = None
    decisions: list[Decisions] = field(default_factory=list)  # one for each unbroken run
    latency: Series | None = None  # ms
    overrides: list[tuple[float, str]] = field(default_factory=list)  # from then on; "" for none
    # An autopilot counts from its own boot and its own origin; these tie it to the world.
    autopilot: bool = False
    utc_offset_s: float | None = None
    origin: Floats | None = None  # latitude, longitude (degrees), altitude
    dropped: Counter[str] = field(default_factory=Counter)  # why: samples
    notes: list[str] = field(default_factory=list)  # what was assumed
    warnings: list[str] = field(default_factory=list)

    def error(self, message: str) -> NarcpError:
        return NarcpError(f"{self.path}: {message}")

    def drop(self, why: str, count: int | np.integer) -> None:
        if count:
            self.dropped[why] += int(count)

    def warn_cut(self, whole_bytes: int, size_bytes: int, name: str = "the file") -> None:
        self.warnings.append(
            f"{name} is cut or damaged: read its first {whole_bytes:,} of {size_bytes:,} bytes "
            f"({1000 * whole_bytes // size_bytes / 10}%)"
        )

    def check_size(self, size_bytes: int, limit_bytes: int) -> None:
        if size_bytes > limit_bytes:
            raise self.error(
                f"it is over the limit of {limit_bytes >> 30} GiB for its format; split it."
            )


class GrowingTable:
    """A growing table of numbers, at eight bytes each."""

    def __init__(self, log: Log, width: int) -> None:
        self._log, self._width = log, width
        self._numbers = array("d")

    def __len__(self) -> int:
        return len(self._numbers) // self._width

    def add(self, row: Iterable[float]) -> None:
        self._numbers.extend(row)
        if len(self._numbers) > MAX_SAMPLES * self._width:
            raise self._log.error(f"a stream has over {MAX_SAMPLES:,} samples; split the file.")

    def table(self) -> Floats:
        """Shape (rows, width). No row can be added afterwards."""
        return np.frombuffer(self._numbers).reshape(-1, self._width)


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names from a file, fit for a one-line message."""
    shown = [printable(name)[:80] for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return (", ".join(shown[:most]) or "nothing") + more


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
