"""A ground station's telemetry log: MAVLink frames, each after the time when it arrived."""

import mmap
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.state import Floats
from narcp_ros.recordings.formats.ardupilot import MAX_LOG_BYTES, has_solution
from narcp_ros.recordings.log import GrowingTable, Log, Series, Trajectory, choose_vehicles
from narcp_ros.recordings.source import Source
from narcp_ros.recordings.tracks import runs
from narcp_ros.support.errors import require

# Microseconds since 1970, then the head of a MAVLink 1 or 2 frame: length, flags and message id.
FRAME = re.compile(rb"\0[\0-\x0f].{6}(?:\xfe(.)()...(.)|\xfd(.)([\0\1])....(...))", re.DOTALL)
GLOBAL, LOCAL = "GLOBAL_POSITION_INT", "LOCAL_POSITION_NED"
FIELDS = {
    GLOBAL: ("time_boot_ms", "lat", "lon", "alt", "vx", "vy", "vz", "hdg"),
    LOCAL: ("time_boot_ms", "x", "y", "z", "vx", "vy", "vz"),
    "EKF_STATUS_REPORT": ("flags",),  # ArduPilot's
    "ESTIMATOR_STATUS": ("flags",),  # PX4's
}
UNKNOWN_HEADING = 65535
REBOOT_MS = 2000  # a stamp further back than this is no late message


def read_tlog(log: Log, source: Source) -> None:
    log.format = "MAVLink telemetry log"
    log.check_size(log.path.stat().st_size, MAX_LOG_BYTES)
    kept: dict[str, dict[str, GrowingTable]] = defaultdict(dict)
    for arrived_s, message in _messages(log):
        kind, tables = message.get_type(), kept[str(message.get_srcSystem())]
        if kind not in tables:
            tables[kind] = GrowingTable(log, 1 + len(FIELDS[kind]))
        tables[kind].add([arrived_s, *(getattr(message, name) for name in FIELDS[kind])])
    for system, tables in kept.items():
        log.found |= {f"{kind} of {system}": ("MAVLink", len(t)) for kind, t in tables.items()}
    if not (
        systems := [system for system, tables in kept.items() if tables.keys() & {GLOBAL, LOCAL}]
    ):
        raise log.error(f"it holds no {GLOBAL} or {LOCAL}; have the autopilot stream positions.")
    for system in choose_vehicles(log, systems, systems, source.own_topic, source.target_topic):
        log.tracks.append(_track(log, system, {k: t.table() for k, t in kept[system].items()}))


def _messages(log: Log) -> Iterator[tuple[float, Any]]:
    """pymavlink's own log reader switches the process's dialect, so only its codec is used."""
    mav = require("pymavlink.dialects.v20.ardupilotmega", "logs")
    codec, wanted = mav.MAVLink(None), {getattr(mav, f"MAVLINK_MSG_ID_{kind}") for kind in FIELDS}
    with log.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at = whole = 0
        while found := FRAME.search(data, at):
            length, flags, kind = found.groups()[:3] if found[1] else found.groups()[3:]
            start = found.start() + 8
            at = start + length[0] + (12 + 13 * flags[0] if flags else 8)
            if at > len(data):
                break
            whole += at - found.start()
            if int.from_bytes(kind, "little") in wanted:
                try:
                    message = codec.decode(bytearray(data[start:at]))
                except mav.MAVError:
                    log.drop("damaged messages", 1)
                else:
                    yield int.from_bytes(data[start - 8 : start], "big") * 1e-6, message
        if whole < len(data):
            log.warnings.append(f"the file is cut or damaged: skipped {len(data) - whole:,} bytes")


def _track(log: Log, system: str, tables: dict[str, Floats]) -> Trajectory:
    fixed = GLOBAL in tables and (LOCAL not in tables or tables[GLOBAL][:, 2:4].any())
    table = tables[GLOBAL if fixed else LOCAL]
    # The autopilot's stamps are even, and the ground station's tell the time of day.
    time_s = table[:, 1] * 1e-3
    for rows in runs(np.diff(table[:, 1]) < -REBOOT_MS):
        time_s[rows] += np.median(table[rows, 0] - time_s[rows])
    for status in (rows for kind, rows in tables.items() if kind not in (GLOBAL, LOCAL)):
        flags = Series(np.maximum.accumulate(status[:, 0]), status[:, 1]).at(table[:, 0])
        table[~has_solution(flags), 2:5] = np.nan
    name, velocity = f"system {system}", frames.ned_to_enu(table[:, 5:8])
    if not fixed:
        return Trajectory(name, time_s, frames.ned_to_enu(table[:, 2:5]), velocity)
    known = table[:, 8] != UNKNOWN_HEADING
    yaw = np.where(known, frames.yaw_ned_to_enu(np.radians(table[:, 8] / 100)), np.nan)
    position = log.local(table[:, 2:5] * (1e-7, 1e-7, 1e-3))
    return Trajectory(name, time_s, position, velocity / 100, yaw if known.any() else None)
