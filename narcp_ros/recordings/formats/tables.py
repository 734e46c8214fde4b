"""CSV with named columns, and TUM and EuRoC trajectories."""

import math

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.geodesy import geodetic_to_enu, is_fix
from narcp_ros.core.rotation import normalised, yaw_of
from narcp_ros.core.state import Floats
from narcp_ros.recordings.formats.table_text import Table, parse_table
from narcp_ros.recordings.log import Log, Series, Track, listing
from narcp_ros.recordings.source import SECONDS_PER, Source
from narcp_ros.recordings.tracks import MAX_PERIOD_S

MAX_TABLE_BYTES = 1 << 30
MIN_PERIOD_S = 2e-4
UNIX_TIME_S = (9e8, 4.2e9)  # 1998 to 2103
POSITION, FIX = ("x", "y", "z"), ("latitude", "longitude", "altitude")
VELOCITY, QUATERNION = ("vx", "vy", "vz"), ("qx", "qy", "qz", "qw")
COMMAND = ("cmd_vx", "cmd_vy", "cmd_vz", "cmd_yaw_rate")


def read_table(log: Log, source: Source) -> None:
    log.check_size(log.path.stat().st_size, MAX_TABLE_BYTES)
    table = parse_table(log)
    if "time" not in table.values:
        raise log.error("it has no time column; name one time, time_ms, time_us or time_ns.")
    columns = _Columns(log, table, source.frame == "ned")
    log.found = {c.heading: (key, len(table.line_numbers)) for key, c in table.columns.items()}
    vehicles = [
        v for v in ("", "target_") if any(v + key in table.values for key in POSITION + FIX)
    ]
    log.tracks = [columns.track(vehicle) for vehicle in vehicles or [""]]
    time_s = table.values["time"] * _seconds_per_unit(log, table, source)
    _check_order(log, table, time_s)
    for track in log.tracks:
        track.time_s = time_s
    if (standoff_m := columns.get("standoff")) is not None:
        log.standoff, log.used["stand-off"] = Series(time_s, standoff_m), "column"
    if (commands := columns.get(*COMMAND)) is not None:
        commands = np.hstack([columns.to_enu(commands[:, :3]), columns.turned(commands[:, 3:])])
        log.commands, log.used["commands"] = Series(time_s, commands), "columns"


class _Columns:
    """A table's columns in SI and ENU."""

    def __init__(self, log: Log, table: Table, ned: bool) -> None:
        self._log, self._table, self._ned = log, table, ned

    def get(self, *keys: str) -> Floats | None:
        """Shape (rows, keys), or None if the table has none of them."""
        values, columns = self._table.values, self._table.columns
        missing = [key for key in keys if key not in values or np.isnan(values[key]).all()]
        if len(missing) == len(keys):
            return None
        if missing:
            raise self._log.error(
                f"it has no values for {listing(missing)}; give all of {listing(keys)}, or none."
            )
        scales = [columns[key].scale for key in keys]
        if None in scales:
            heading = columns[keys[scales.index(None)]].heading
            raise self._log.error(f"the unit of the column {heading!r} is unknown; use SI units.")
        scaled: Floats = np.column_stack([values[key] for key in keys]) * np.array(scales)
        return scaled

    def to_enu(self, vectors: Floats) -> Floats:
        return frames.ned_to_enu(vectors) if self._ned else vectors

    def turned(self, yaw_rate: Floats) -> Floats:
        return frames.yaw_rate_ned_to_enu(yaw_rate) if self._ned else yaw_rate

    def track(self, vehicle: str) -> Track:
        def get(*keys: str) -> Floats | None:
            return self.get(*(vehicle + key for key in keys))

        if (position := get(*POSITION)) is not None:
            self._check_axes(vehicle)
            position = self.to_enu(position)
        elif (fixes := get(*FIX)) is not None:
            position = self._local(fixes)
        else:
            raise self._log.error("it has no position; name columns x, y, z or lat, lon, alt.")
        velocity, yaw_rate = get(*VELOCITY), get("yaw_rate")
        yaw = self._yaw(vehicle + "yaw", get("yaw"), get(*QUATERNION))
        return Track(
            "the target" if vehicle else "the vehicle",
            self._table.values["time"],
            position,
            None if velocity is None else self.to_enu(velocity),
            frames.yaw_ned_to_enu(yaw) if self._ned and yaw is not None else yaw,
            None if yaw_rate is None else self.turned(yaw_rate[:, 0]),
        )

    def _check_axes(self, vehicle: str) -> None:
        """Columns called east, north and up are read as x, y and z, which NED would swap."""
        for axis, way in zip(POSITION, ("east", "north", "up"), strict=True):
            heading = self._table.columns[vehicle + axis].heading
            if self._ned and way in heading.lower():
                raise self._log.error(
                    f"frame=ned does not fit the column {heading!r}; name north, east and down "
                    "x, y and z, or leave the option out if the heights are up."
                )

    def _local(self, fixes: Floats) -> Floats:
        # Receivers without a fix write zeros.
        valid = np.array([is_fix(fix) and any(fix[:2]) for fix in fixes.tolist()])
        if not valid.any():
            raise self._log.error("it has no valid fix; give latitude and longitude in degrees.")
        if self._log.origin is None:
            self._log.origin = fixes[valid][0]
        return geodetic_to_enu(np.where(valid[:, None], fixes, np.nan), self._log.origin)

    def _yaw(self, key: str, yaw: Floats | None, quaternions: Floats | None) -> Floats | None:
        if quaternions is not None:
            units = (normalised(quaternion.tolist()) for quaternion in quaternions)
            return np.fromiter((yaw_of(unit) if unit else math.nan for unit in units), float)
        if yaw is None:
            return None
        if not self._table.columns[key].unit and (np.abs(yaw) > 2.01 * np.pi).mean() > 0.05:
            raise self._log.error(
                f"the column {key} goes beyond 2 pi, so it may be in degrees; "
                f"rename it {key}_deg or {key}_rad."
            )
        return yaw[:, 0]


def _check_order(log: Log, table: Table, time_s: Floats) -> None:
    stamped = np.isfinite(time_s)
    if len(backwards := np.flatnonzero(np.diff(time_s[stamped]) < 0)):
        line = int(table.line_numbers[stamped][backwards[0] + 1])
        raise log.error(
            f"the stamps run backwards at line {line}; sort the rows, or split them there."
        )


def _seconds_per_unit(log: Log, table: Table, source: Source) -> float:
    """From the heading, the option, the format or the stamps themselves; never a guess."""
    column, stamps = table.columns["time"], table.values["time"]
    if column.unit and column.scale and log.format == "CSV":
        if source.time_unit and SECONDS_PER[source.time_unit] != column.scale:
            raise log.error(f"time_unit contradicts the column {column.heading!r}; leave it out.")
        return column.scale
    if source.time_unit:
        return SECONDS_PER[source.time_unit]
    steps = np.abs(np.diff(stamps[np.isfinite(stamps)]))
    if not steps.any():
        return 1.0  # the track's own checks say what is wrong
    step, size = float(np.median(steps[steps > 0])), float(np.nanmedian(stamps))
    units = [u for u, scale in SECONDS_PER.items() if MIN_PERIOD_S <= step * scale <= MAX_PERIOD_S]
    tests = (
        ("are Unix times", lambda u: UNIX_TIME_S[0] < size * SECONDS_PER[u] < UNIX_TIME_S[1]),
        ("follow the format", lambda u: u == {"TUM": "s", "EuRoC": "ns"}.get(log.format)),
        ("step by a fraction", lambda u: u == "s" and step < 1),
        ("agree with the velocities", lambda u: _fits_velocity(log.tracks[0], SECONDS_PER[u])),
    )
    for why, test in tests:
        if not column.unit or log.format != "CSV":
            for unit in filter(test, units):
                log.notes.append(f"took the stamps as {unit}: they {why}")
                return SECONDS_PER[unit]
    raise log.error(
        f"cannot tell the time unit of {column.heading!r}, which steps by {step:g}; add it to the "
        f"path, as in {log.path.name},time_unit={units[-1] if units else 's'} (s, ms, us or ns)."
    )


def _fits_velocity(track: Track, seconds_per_unit: float) -> bool:
    if track.velocity is None:
        return False
    moved_m = np.linalg.norm(np.diff(track.position, axis=0), axis=1)
    told_m = np.linalg.norm(track.velocity[1:], axis=1) * np.diff(track.time_s) * seconds_per_unit
    moving = (told_m > 0) & (moved_m > 0)
    return bool(moving.any() and 0.5 < np.median(moved_m[moving] / told_m[moving]) < 2)
