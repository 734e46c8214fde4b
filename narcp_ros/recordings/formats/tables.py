"""Tables with named columns, and TUM and EuRoC trajectories, as tracks in ENU and SI."""

import math
from dataclasses import replace

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.rotation import normalised, yaw_of
from narcp_ros.core.state import Floats, Rows
from narcp_ros.recordings.formats.cells import DAY_S, past_midnight
from narcp_ros.recordings.formats.columns import LETTERED
from narcp_ros.recordings.formats.programs import UNKNOWN
from narcp_ros.recordings.formats.table_text import Table
from narcp_ros.recordings.formats.table_vehicles import (
    COMMAND,
    FIX,
    POSITION,
    QUATERNION,
    VELOCITY,
    TableVehicle,
    find_vehicles,
)
from narcp_ros.recordings.log import (
    MAX_PERIOD_S,
    Log,
    Series,
    Trajectory,
    choose_vehicles,
    listing,
    slow_device_gap_s,
)
from narcp_ros.recordings.source import FRAMES, METRES_PER, SECONDS_PER, Source

MAX_TABLE_BYTES = 1 << 30
MIN_PERIOD_S = 2e-4
UNIX_TIME_S = (9e8, 4.2e9)  # 1998 to 2103
COMPASS = ("east", "north", "up", "down", "pe", "pn", "pd")  # words that name their own axis


def read_table(log: Log, text: str, source: Source) -> None:
    table = Table(log, text)
    vehicles = find_vehicles(log, table, source)
    used = sorted({index for vehicle in vehicles for index in vehicle.columns.values()})
    lines, values = table.read(used)
    log.found = {table.columns[i].heading: (table.columns[i].quantity, len(lines)) for i in used}
    if ignored := [h.strip() for i, h in enumerate(table.headings) if h.strip() and i not in used]:
        log.notes.append(f"ignored the columns {listing(ignored)}")
    if program := vehicles[0].program.name:
        log.format = program if program == "EuRoC" else f"{log.format} from {program}"
    parts: list[tuple[TableVehicle, Rows]] = [(vehicle, slice(None)) for vehicle in vehicles]
    if len(vehicles) == 1 and "name" in vehicles[0].columns:
        names = values[vehicles[0].columns["name"]]
        parts = parts if vehicles[0].owner else _by_name(log, table, vehicles[0], names, source)
    for vehicle, rows in parts:
        columns = _Columns(log, table, vehicle, {i: values[i][rows] for i in used}, source)
        track = columns.track(lines[rows])
        log.tracks.append(track)
        if len(log.tracks) > 1:
            continue
        if (standoff_m := columns.get("standoff")) is not None:
            log.standoff, log.used["stand-off"] = Series(track.time_s, standoff_m), "column"
        if (commands := columns.get(*COMMAND)) is not None:
            commands = np.hstack([columns.to_enu(commands[:, :3]), columns.turned(commands[:, 3:])])
            log.commands, log.used["commands"] = Series(track.time_s, commands), "columns"


def _by_name(
    log: Log, table: Table, vehicle: TableVehicle, codes: Floats, source: Source
) -> list[tuple[TableVehicle, Rows]]:
    """Where a column says whose row it is."""
    names = [name for name in table.names if name]
    if len(names) < 2 and not (source.own_topic or source.target_topic):
        return [(vehicle, slice(None))]
    chosen = choose_vehicles(log, names, names, source.own_topic, source.target_topic)
    parts = [(replace(vehicle, owner=name), codes == table.names[name]) for name in chosen]
    log.drop("rows of other vehicles", len(codes) - sum(rows.sum() for _, rows in parts))
    return list(parts)


class _Columns:
    """One vehicle's columns in SI and ENU."""

    def __init__(
        self,
        log: Log,
        table: Table,
        vehicle: TableVehicle,
        values: dict[int, Floats],
        source: Source,
    ) -> None:
        self._log, self._source, self._program = log, source, vehicle.program
        self._name = {"": "the vehicle", "target": "the target"}.get(vehicle.owner, vehicle.owner)
        self._columns = {key: table.columns[index] for key, index in vehicle.columns.items()}
        self._values = {key: values[index] for key, index in vehicle.columns.items()}
        self._frame = source.frame or vehicle.program.frame
        self._clock = vehicle.columns["time"] in table.clocks
        for letter, key in LETTERED.items():
            if letter in self._values and key in self._values:
                signs, angles = self._values[letter], self._values[key]
                self._values[key] = np.where(np.isnan(signs), angles, signs * np.abs(angles))
        # Exports of several topics give each message a row of its own.
        self._held = ~np.isnan(self._values["x" if "x" in self._values else "latitude"])
        if vehicle.program is UNKNOWN or self._held.all() or not self._held.any():
            self._held[:] = True
        else:
            log.drop(f"{self._name}: rows without its position", (~self._held).sum())
            self._values = {key: value[self._held] for key, value in self._values.items()}

    def get(self, *keys: str) -> Floats | None:
        """Shape (rows, keys), or None if the table has none of them."""
        values, columns = self._values, self._columns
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
        for i, key in enumerate(keys):
            if key in (*POSITION, *VELOCITY, "altitude") and not columns[key].unit:
                scaled[:, i] *= METRES_PER[self._source.length_unit or "m"]
        return scaled

    def to_enu(self, vectors: Floats) -> Floats:
        if self._frame == "y_up":
            return vectors[:, [0, 2, 1]] * (1.0, -1.0, 1.0)
        return frames.ned_to_enu(vectors) if self._frame == "ned" else vectors

    def turned(self, yaw_rate: Floats) -> Floats:
        return frames.yaw_rate_ned_to_enu(yaw_rate) if self._frame == "ned" else yaw_rate

    def track(self, lines: Floats) -> Trajectory:
        velocity, yaw_rate = self.get(*VELOCITY), self.get("yaw_rate")
        valid = np.ones((len(self._values["time"]), 1))
        for flag, least in self._program.flags.items():
            valid[self._values.get(flag, least) < least] = np.nan
        if (position := self.get(*POSITION)) is not None:
            position = self._along_axes(position * valid)
        elif (fixes := self.get(*FIX)) is not None:
            if self._program.whole_fixes and np.nanmax(np.abs(fixes[:, :2])) > 180:
                fixes, velocity = fixes * (1e-7, 1e-7, 1e-3), None
            elif not (self._columns["altitude"].unit or self._program.name):
                self._assume(f"altitudes in {self._source.length_unit or 'm'}")
            position = self._log.local(fixes * valid)
        else:
            raise self._log.error("it has no position; name columns x, y, z or lat, lon, alt.")
        counters = [self._values[key] for key in self._program.counters if key in self._values]
        track = Trajectory(
            self._name,
            self._values["time"],
            position,
            None if velocity is None else self.to_enu(velocity),
            self._yaw(),
            None if yaw_rate is None else self.turned(yaw_rate[:, 0]),
            np.nansum(counters, axis=0) if counters else None,
        )
        if "nanoseconds" in self._values:
            track.time_s = track.time_s + 1e-9 * self._values["nanoseconds"]
        else:
            track.time_s = track.time_s * self._seconds_per_unit(track)
        if self._clock:
            track.time_s = self._dated(track.time_s)
            track.gap_s = 0.0 if "x" in self._values else slow_device_gap_s(track.time_s)
        if self._program is UNKNOWN:  # an export keeps the order in which messages arrived
            _check_order(self._log, lines, track.time_s)
        return track

    def _dated(self, time_s: Floats) -> Floats:
        """Times of day are put on their dates, or else on days that follow one another."""
        if time_s.max(initial=0) < 2 * DAY_S:
            time_s = time_s + self._values.get("date", 0.0)
        if time_s.max(initial=0) >= 2 * DAY_S:
            return time_s
        self._assume("times of day alone, as no date has its year first")
        return past_midnight(time_s)

    def _assume(self, what: str) -> None:
        if what not in self._log.assumed:
            self._log.assumed.append(what)

    def _along_axes(self, position: Floats) -> Floats:
        columns, source = [self._columns[axis] for axis in POSITION], self._source
        if not (all(c.unit for c in columns) or source.length_unit or self._program.name):
            self._assume("metres (else add ,length_unit=mm, cm or ft)")
        if not (named := [column for column in columns if column.word in COMPASS]):
            if self._program.assumption and not source.frame:
                self._assume(self._program.assumption)
            elif not (source.frame or self._program.name):
                self._assume(f"{FRAMES['enu']} (else add ,frame=ned or y_up)")
            elif self._frame != "enu":
                self._log.notes.append(f"{self._name}: turned from {FRAMES[self._frame]}")
            return self.to_enu(position)
        if columns[2].quantity == "down":  # so its yaw and rates are NED too
            self._frame = "ned"
            return position * (1, 1, -1) if len(named) == 3 else self.to_enu(position)
        if self._frame != "enu":
            raise self._log.error(
                f"frame={self._frame} does not fit the column {named[0].heading!r}; name north, "
                "east and down x, y and z, or leave the option out if the heights are up."
            )
        if columns[2].word not in COMPASS:
            self._assume(f"that {columns[2].heading!r} is up")
        return position

    def _yaw(self) -> Floats | None:
        key = "heading" if "heading" in self._values else "yaw"
        if (quaternions := self.get(*QUATERNION)) is not None:
            if self._frame == "y_up":
                quaternions[:, :3] = self.to_enu(quaternions[:, :3])
            units = (normalised(quaternion.tolist()) for quaternion in quaternions)
            yaw = np.fromiter((yaw_of(unit) if unit else math.nan for unit in units), float)
        elif (angles := self.get(key)) is not None:
            yaw = angles[:, 0]
            if not (self._source.frame or self._program.name):
                way = "clockwise from north" if self._frame == "ned" else "anticlockwise from east"
                self._assume(f"yaw {way}" + " in radians" * (not self._columns[key].unit))
            if not self._columns[key].unit and (np.abs(yaw) > 2.01 * np.pi).mean() > 0.05:
                raise self._log.error(
                    f"the column {self._columns[key].heading!r} goes beyond 2 pi, so it may be "
                    f"in degrees; end its name with {key}_deg or {key}_rad."
                )
        else:
            return None
        compass = self._frame == "ned" or (key == "heading" and quaternions is None)
        return frames.yaw_ned_to_enu(yaw) if compass else yaw

    def _seconds_per_unit(self, track: Trajectory) -> float:
        """From the heading, the option, the program or the stamps themselves; never a guess."""
        log, column, given = self._log, self._columns["time"], self._source.time_unit
        if column.unit and column.scale:
            if given and SECONDS_PER[given] != column.scale:
                raise log.error(
                    f"time_unit contradicts the column {column.heading!r}; leave it out."
                )
            return column.scale
        if given:
            return SECONDS_PER[given]
        steps = np.abs(np.diff(track.time_s[np.isfinite(track.time_s)]))
        if not steps.any():
            return 1.0  # the track's own checks say what is wrong
        step, long_step = np.percentile(steps[steps > 0], [50, 95])  # they differ in bursts
        size = float(np.nanmedian(track.time_s))
        units = [
            unit
            for unit, scale in SECONDS_PER.items()
            if long_step * scale >= MIN_PERIOD_S and step * scale <= MAX_PERIOD_S
        ]
        usual = self._program.time_unit or {"TUM": "s", "EuRoC": "ns"}.get(log.format)
        tests = (
            ("are Unix times", lambda u: UNIX_TIME_S[0] < size * SECONDS_PER[u] < UNIX_TIME_S[1]),
            ("follow the format", lambda u: u == usual),
            ("step by a fraction", lambda u: u == "s" and step < 1),
            ("agree with the velocities", lambda u: _fits_velocity(track, SECONDS_PER[u])),
        )
        for why, test in () if column.unit else tests:
            for unit in filter(test, units):
                if unit != usual:
                    self._assume(f"stamps in {unit}, as they {why}")
                return SECONDS_PER[unit]
        raise log.error(
            f"cannot tell the time unit of {column.heading!r}, which steps by {step:g}; add it to "
            f"the path, as in {log.path.name},time_unit={units[-1] if units else 's'} "
            "(s, ms, us or ns)."
        )


def _check_order(log: Log, lines: Floats, time_s: Floats) -> None:
    stamped = np.isfinite(time_s)
    if len(backwards := np.flatnonzero(np.diff(time_s[stamped]) < 0)):
        line = int(lines[stamped][backwards[0] + 1])
        raise log.error(
            f"the stamps run backwards at line {line}; sort the rows, or split them there."
        )


def _fits_velocity(track: Trajectory, seconds_per_unit: float) -> bool:
    if track.velocity is None:
        return False
    moved_m = np.linalg.norm(np.diff(track.position, axis=0), axis=1)
    told_m = np.linalg.norm(track.velocity[1:], axis=1) * np.diff(track.time_s) * seconds_per_unit
    moving = (told_m > 0) & (moved_m > 0)
    return bool(moving.any() and 0.5 < np.median(moved_m[moving] / told_m[moving]) < 2)
