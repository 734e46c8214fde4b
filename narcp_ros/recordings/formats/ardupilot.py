"""ArduPilot's onboard logs, binary (.bin) or text (.log)."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.geodesy import is_fix
from narcp_ros.core.state import Bools, Floats
from narcp_ros.recordings.log import GrowingTable, Log, Series, Trajectory
from narcp_ros.support.errors import NarcpError, first_line, require

BINARY_MAGIC = b"\xa3\x95"
MAGICS = (BINARY_MAGIC, b"FMT,", b"\xef\xbb\xbfFMT,")
MAX_LOG_BYTES = 2 << 30
FILTERS = ("XKF", "NKF")  # EKF3 and EKF2; message 1 is the state and 4 the status
STATE = ("PN", "PE", "PD", "VN", "VE", "VD", "Yaw")
# Bits of the solution status.
ATTITUDE_AND_VELOCITY, HORIZONTAL_POSITION = 0b111, 0b11000
GPS_EPOCH_UNIX_S = 315_964_800 - 18  # less the leap seconds, as they stand since 2017
WEEK_S = 7 * 24 * 3600
GPS_3D_FIX = 3


def read_dataflash(log: Log, binary: bool) -> None:
    log.format, log.autopilot = "ArduPilot log", True
    log.check_size(log.path.stat().st_size, MAX_LOG_BYTES)
    widths = {f"{name}{kind}": width for name in FILTERS for kind, width in ((1, 8), (4, 2))}
    rows = {name: GrowingTable(log, width) for name, width in {**widths, "GPS": 1}.items()}
    module = require("pymavlink.DFReader", "logs")
    try:
        with _quiet():
            reader = (module.DFReader_binary if binary else module.DFReader_text)(str(log.path))
            with contextlib.closing(reader):
                while message := reader.recv_match(type={*rows, "ORGN"}):
                    _keep(log, message, rows)
                whole = _whole_bytes(reader) if binary else reader.data_map.rfind(b"\n") + 1
                if whole < reader.data_len:
                    log.warn_cut(whole, reader.data_len)
    except NarcpError:
        raise
    except Exception as error:  # pymavlink fails in many ways on a damaged log
        raise log.error(f"this ArduPilot log is damaged ({first_line(error)}).") from error
    log.found = {name: ("DataFlash", len(kept)) for name, kept in rows.items() if len(kept)}
    name = next((name for name in FILTERS if len(rows[f"{name}1"])), None)
    if name is None:
        raise log.error("it holds no XKF1 or NKF1 messages; log attitude in LOG_BITMASK.")
    state, status = rows[f"{name}1"].table(), rows[f"{name}4"].table()
    position = frames.ned_to_enu(state[:, 1:4])
    if len(status):
        position[~has_solution(Series(status[:, 0], status[:, 1]).at(state[:, 0]))] = np.nan
    velocity, yaw = frames.ned_to_enu(state[:, 4:7]), frames.yaw_ned_to_enu(np.radians(state[:, 7]))
    log.tracks = [Trajectory(f"{name}1", state[:, 0], position, velocity, yaw)]
    if len(rows["GPS"]):
        log.utc_offset_s = float(np.median(rows["GPS"].table()))


def has_solution(status: Floats) -> Bools:
    """The bits mean the same in MAVLink's reports of an estimator's status."""
    bits = status.astype(int)
    solved: Bools = bits & ATTITUDE_AND_VELOCITY == ATTITUDE_AND_VELOCITY
    solved &= bits & HORIZONTAL_POSITION != 0
    return solved


def _keep(log: Log, message: Any, rows: dict[str, GrowingTable]) -> None:
    kind = message.get_type()
    if kind == "ORGN":
        origin = np.array([message.Lat, message.Lng, message.Alt], dtype=float)
        if message.Type == 0 and is_fix(origin) and origin.any():  # type 1 is home
            log.origin = origin
    elif not hasattr(message, "TimeUS"):
        return
    elif kind == "GPS":
        if message.Status >= GPS_3D_FIX and message.GWk > 0:
            utc_s = GPS_EPOCH_UNIX_S + message.GWk * WEEK_S + message.GMS * 1e-3
            rows[kind].add([utc_s - message.TimeUS * 1e-6])
    elif getattr(message, "C", 0) == 0:  # each of the filter's cores logs its own estimate
        names = STATE if kind.endswith("1") else ("SS",)
        rows[kind].add([message.TimeUS * 1e-6, *(getattr(message, name) for name in names)])


def _whole_bytes(reader: Any) -> int:
    whole = 0
    for kind, offsets in enumerate(reader.offsets):
        if kind in reader.formats:
            ends = (offset + reader.formats[kind].len for offset in offsets[-2:])
            whole = max([whole, *(end for end in ends if end <= reader.data_len)])
    return whole


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """pymavlink prints a line for each bad byte, from Python and from C."""
    sys.stderr.flush()
    kept = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
                yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
