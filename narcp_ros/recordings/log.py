"""What a format's reader returns: raw samples in ENU and SI, not yet checked or aligned."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.core.geodesy import MAX_ALTITUDE_M, geodetic_to_enu
from narcp_ros.core.state import Floats
from narcp_ros.guidance.progress import Progress
from narcp_ros.recordings.decisions import Decisions
from narcp_ros.recordings.legs import Truth
from narcp_ros.recordings.map_record import MapRecord
from narcp_ros.support.console import printable
from narcp_ros.support.errors import NarcpError

MAX_SAMPLES = 5_000_000  # in one stream: nearly 14 hours at 100 Hz
MAX_PERIOD_S = 2.0
DEVICE_GAP_S = 20.0  # many devices write a point only when the course changes


@dataclass
class Trajectory:
    """N samples of one vehicle. What the log lacks is None; NaN marks an invalid sample."""

    name: str
    time_s: Floats
    position: Floats
    velocity: Floats | None = None
    yaw: Floats | None = None
    yaw_rate: Floats | None = None
    estimate: Floats | None = None  # a number that changes when the estimator resets
    frame: str = ""  # the name of the world frame, where the log gives one
    gap_s: float = 0.0  # a silence that its format takes for normal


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
    tracks: list[Trajectory] = field(default_factory=list)  # the vehicle, or pursuer and target
    used: dict[str, str] = field(default_factory=dict)  # role: stream
    commands: Series | None = None  # world velocity and yaw rate
    standoff: Series | None = None
    decisions: list[Decisions] = field(default_factory=list)  # one for each unbroken run
    orders: list[tuple[float, str, str]] = field(default_factory=list)  # order or readback, text
    progress: list[tuple[float, Progress]] = field(default_factory=list)
    truth: Truth | None = None  # a simulator's
    map: MapRecord = field(default_factory=MapRecord)
    stored_scores: dict[str, Any] | None = None  # of orders that the log does not hold typed
    latency: Series | None = None  # ms
    overrides: list[tuple[float, str]] = field(default_factory=list)  # from then on; "" for none
    # An autopilot counts from its own boot and its own origin; these tie it to the world.
    autopilot: bool = False
    utc_offset_s: float | None = None
    origin: Floats | None = None  # latitude, longitude (degrees), altitude
    dropped: Counter[str] = field(default_factory=Counter)  # why: samples
    notes: list[str] = field(default_factory=list)  # what was done
    assumed: list[str] = field(default_factory=list)  # what the file does not say
    warnings: list[str] = field(default_factory=list)

    def error(self, message: str) -> NarcpError:
        return NarcpError(f"{self.path}: {message}")

    def drop(self, why: str, count: int | np.integer) -> None:
        if count:
            self.dropped[why] += int(count)

    def local(self, fixes: Floats) -> Floats:
        """Fixes as metres from the log's origin, which is its first fix unless it has one."""
        if np.isnan(fixes[:, 2]).all():
            fixes = np.column_stack([fixes[:, :2], np.zeros(len(fixes))])
            self.assumed.append("that it is level, as it holds no elevations")
        # Receivers without a fix write zeros.
        on_earth = (np.abs(fixes) <= (90, 180, MAX_ALTITUDE_M)).all(axis=1)
        valid = np.asarray(on_earth & fixes[:, :2].any(axis=1))
        if not valid.any():
            raise self.error("it has no valid fix; it needs latitudes and longitudes in degrees.")
        if self.origin is None:
            self.origin = fixes[valid][0]
        position = geodetic_to_enu(np.where(valid[:, None], fixes, np.nan), self.origin)
        # A held latitude and longitude must stay exactly equal, whatever the altitude does.
        new = np.append(True, (fixes[1:, :2] != fixes[:-1, :2]).any(axis=1) | ~valid[:-1]) | ~valid
        position[:, :2] = position[np.flatnonzero(new)[np.cumsum(new) - 1], :2]
        return position

    def warn_cut(self, whole_bytes: int, size_bytes: int, name: str = "the file") -> None:
        self.warnings.append(
            f"{name} is cut or damaged: read its first {whole_bytes:,} of {size_bytes:,} bytes "
            f"({1000 * whole_bytes // size_bytes / 10}%)"
        )

    def check_size(self, size_bytes: int, limit_bytes: int) -> None:
        if size_bytes > limit_bytes:
            limit = f"{limit_bytes >> 30} GiB" if limit_bytes >> 30 else f"{limit_bytes >> 20} MiB"
            raise self.error(f"it is over the limit of {limit} for its format; split it.")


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


def slow_device_gap_s(time_s: Floats) -> float:
    """The `gap_s` of fixes, which a logger may be set to write only every few seconds."""
    steps_s = np.diff(time_s[np.isfinite(time_s)])
    return DEVICE_GAP_S if len(steps_s) and np.median(steps_s) > MAX_PERIOD_S else 0.0


def choose_vehicles(
    log: Log, known: list[str], likely: list[str], own: str | None, target: str | None
) -> list[str]:
    """One vehicle, or a pursuer and its target: those that the user named, or else the likely."""
    named = [name for name in (own, target) if name is not None]
    for name in named:
        if name not in known:
            raise log.error(f"it has no pose topic {name}; those it has: {listing(known)}.")
    if len(set(named)) < len(named):
        raise log.error("own_topic and target_topic are the same; name two vehicles.")
    if named or len(likely) == 1:
        return named or likely
    pursued = [name for name in likely if "target" in name.lower()]
    if len(likely) == 2 and len(pursued) == 1:
        log.assumed.append(f"that {pursued[0]} is the target, by its name")
        return sorted(likely, key=pursued.count)
    raise log.error(
        f"it holds several vehicles' poses ({listing(known)}); choose as in "
        f"{log.path.name},own_topic={likely[0]} and, for a pursuit, ,target_topic={likely[1]}"
    )


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names from a file, fit for a one-line message."""
    shown = [printable(name)[:80] for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return (", ".join(shown[:most]) or "nothing") + more
