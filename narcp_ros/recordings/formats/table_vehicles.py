"""Which of a table's columns belong to which vehicle, and which of them are its stamps."""

from dataclasses import dataclass

from narcp_ros.recordings.formats.columns import LETTERED, NANOSECONDS, Column, owner_of
from narcp_ros.recordings.formats.programs import Exporter, identify
from narcp_ros.recordings.formats.table_text import Table
from narcp_ros.recordings.log import Log, choose_vehicles, listing
from narcp_ros.recordings.source import Source

POSITION, FIX = ("x", "y", "z"), ("latitude", "longitude", "altitude")
VELOCITY, QUATERNION = ("vx", "vy", "vz"), ("qx", "qy", "qz", "qw")
COMMAND = ("cmd_vx", "cmd_vy", "cmd_vz", "cmd_yaw_rate")
ALWAYS = {*POSITION, *FIX, *VELOCITY, *QUATERNION, *COMMAND, "yaw", "yaw_rate", "standoff"}
# `accel_x` is no position, but a bare x after one of these words is.
PLACES = ("target", "drone", "vehicle", "robot", "local", "world", "stateestimate", "gt", "mocap")
ANY_ORDER = {f"q{zero}{i}" for zero in ("", "0") for i in range(4)}  # w may be first or last
BEST_STAMPS = ("headerstamp", "timestampsample")  # when a state was measured, not when it arrived


@dataclass(frozen=True)
class TableVehicle:
    owner: str
    program: Exporter
    columns: dict[str, int]  # by quantity; "nanoseconds" and "date" are added to "time"


def find_vehicles(log: Log, table: Table, source: Source) -> list[TableVehicle]:
    """One vehicle, or a pursuer and its target."""
    owners: dict[str, dict[int, Column]] = {"": {}}
    for index, column in table.columns.items():
        owners.setdefault(column.owner, {})[index] = column
    # For each owner that has one, the first column of its position.
    starts = {
        owner: column
        for quantity in ("latitude", "x")
        for owner, columns in owners.items()
        for column in columns.values()
        if column.quantity == quantity
    }
    programs = {owner: _program(table, owner) for owner in starts}
    sure = [
        owner
        for owner, column in starts.items()
        if len(column.word) > 2
        or programs[owner].frame != "enu"
        or owner.rpartition("/")[2] in ("", *PLACES)
    ]
    named = [source.own_topic, source.target_topic]
    if sure == [""] and "name" in _states(log, owners[""], programs[""]):
        named = [None, None]  # they name rows
    if any(named):
        own, target = (n and (owner_of(n) if owner_of(n) in starts else n) for n in named)
        chosen = choose_vehicles(log, list(starts), [], own, target)
    elif "" in sure:
        targets = [o for o in sure if o.startswith("target/") and starts[o].heading[0] == "/"]
        chosen = ["", *(["target"] if "target" in sure else targets[:1])]
    elif sure:
        local = [owner for owner in sure if starts[owner].quantity == "x"]
        chosen = choose_vehicles(log, sure, local or sure, None, None)
    else:
        hint = f", or choose among {listing(starts)} with ,own_topic=NAME" if starts else ""
        raise log.error(f"it has no position; name columns x, y, z or lat, lon, alt{hint}.")
    vehicles = []
    for owner in chosen:
        # Columns without an owner are the first vehicle's, unless they are a vehicle themselves.
        shared = owners[""] if owner == chosen[0] and "" not in starts else {}
        columns = _states(log, shared, programs[owner])
        columns |= _states(log, owners[owner], programs[owner])
        stamps = _stamps(log, table, [owners[owner], owners[""]])
        vehicles.append(TableVehicle(owner, programs[owner], columns | stamps))
    return vehicles


def _program(table: Table, owner: str) -> Exporter:
    """By the owner's headings. `target_x` follows the plain ones."""
    owners = {owner, ""} if owner == "target" else {owner}
    of = {index: column.owner for index, column in table.columns.items()}
    return identify([h for index, h in enumerate(table.headings) if of.get(index, "") in owners])


def _states(log: Log, columns: dict[int, Column], program: Exporter) -> dict[str, int]:
    wanted = {*ALWAYS, *program.flags, *program.counters, *LETTERED, "down"}
    found: dict[str, int] = {}
    for index, column in sorted(columns.items(), key=lambda item: item[1].rank):
        unsure = column.word in ANY_ORDER
        if column.word in program.also or (column.quantity in wanted and not unsure):
            other = columns[found.setdefault(column.quantity, index)]
            if other is not column and other.rank == column.rank == 0:
                raise log.error(
                    f"the columns {other.heading!r} and {column.heading!r} both give "
                    f"{column.quantity}; rename or remove one."
                )
    if "z" not in found and "down" in found:
        found["z"] = found["down"]
    # Of two positions, the local one is read.
    unused = (
        ("down", *FIX, *LETTERED)
        if "x" in found
        else ("down", *POSITION)
        if "latitude" in found
        else ()
    )
    return {quantity: index for quantity, index in found.items() if quantity not in unused}


def _stamps(log: Log, table: Table, owners: list[dict[int, Column]]) -> dict[str, int]:
    """The vehicle's own stamps if they advance, or else the table's."""
    found = []
    for columns in owners:
        times = {i: column for i, column in columns.items() if column.quantity == "time"}
        whole = [i for i, column in times.items() if column.unit in ("sec", "secs")]
        parts = [i for i, column in times.items() if column.unit in NANOSECONDS]
        if whole and parts:
            found.append({"time": whole[0], "nanoseconds": parts[0]})
            times = {i: column for i, column in times.items() if i not in whole + parts}
        order = sorted(times, key=lambda i: (times[i].word not in BEST_STAMPS, times[i].rank))
        found += [{"time": index} for index in order]
    if not found:  # such as flight_time
        found = [{"time": i} for i, column in table.columns.items() if column.quantity == "time"]
        log.assumed += [f"that {table.headings[f['time']]!r} holds the stamps" for f in found[:1]]
    if not found:
        raise log.error("it has no time column; name one time, time_ms, time_us or time_ns.")

    def advances(stamps: dict[str, int]) -> bool:
        rows = list(zip(*map(table.sample, stamps.values()), strict=False))
        return len(set(rows)) > max(1, len(rows) / 2)

    stamps = next(filter(advances, found), found[0])
    if stamps["time"] in table.clocks:
        owner = table.columns[stamps["time"]].owner
        for index, column in table.columns.items():
            if (column.owner, column.quantity) == (owner, "date"):
                stamps["date"] = index
    return stamps
