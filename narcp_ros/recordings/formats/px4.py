"""PX4 ULog files."""

import contextlib
import io
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu, is_fix
from narcp_ros.core.state import Floats
from narcp_ros.recordings.log import Log, Series, Trajectory
from narcp_ros.support.errors import first_line, require

MAGIC = b"ULog\x01\x12\x35"
MAX_LOG_BYTES = 2 << 30
POSITION, SETPOINT = "vehicle_local_position", "trajectory_setpoint"
GPS = ("vehicle_gps_position", "sensor_gps")
MOTION = ("x", "y", "z", "vx", "vy", "vz")
FLAGS = ("xy_valid", "z_valid", "v_xy_valid", "v_z_valid")
COUNTERS = tuple(f"{part}_reset_counter" for part in ("xy", "z", "vxy", "vz", "heading"))
ORIGIN = ("ref_lat", "ref_lon", "ref_alt")
FIELDS = (*MOTION, "heading", *FLAGS, *COUNTERS, "xy_global", *ORIGIN)


def read_ulog(log: Log) -> None:
    pyulog = require("pyulog", "logs")
    log.format, log.autopilot = "PX4 ULog", True
    log.check_size(log.path.stat().st_size, MAX_LOG_BYTES)
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its complaints
            ulog = pyulog.ULog(str(log.path), [POSITION, SETPOINT, *GPS])
    except Exception as error:  # a damaged header fails in many ways
        raise log.error(f"this ULog is damaged beyond use ({first_line(error)}).") from error
    if ulog.file_corruption:
        log.warnings.append("the file has damaged records, which were skipped")
    elif not ulog.has_data_appended:
        _warn_if_cut(log)
    topics = {item.name: item.data for item in ulog.data_list if item.multi_id == 0}
    log.found = {name: ("uORB", len(data["timestamp"])) for name, data in topics.items()}
    position = topics.get(POSITION, {})
    if not all(name in position for name in MOTION):
        raise log.error(f"it holds no {POSITION}; add that topic to PX4's logging profile.")
    if never := [flag for flag in FLAGS if not np.any(position.get(flag, 1))]:
        raise log.error(
            f"PX4 never had a valid position ({never[0]} is false throughout); log a flight with "
            "GNSS, optical flow or motion capture."
        )
    track, log.origin = local_position_track(POSITION, _time_s(position), position)
    log.tracks = [track]
    for gps in (topics[name] for name in GPS if "time_utc_usec" in topics.get(name, {})):
        if (fixed := gps["time_utc_usec"] > 0).any():
            measured_s = gps["timestamp"] * 1e-6 + gps.get("timestamp_time_relative", 0) * 1e-6
            log.utc_offset_s = float(np.median((gps["time_utc_usec"] * 1e-6 - measured_s)[fixed]))
    _read_setpoints(log, topics.get(SETPOINT, {}))


def local_position_track(
    name: str, time_s: Floats, data: Mapping[str, Any]
) -> tuple[Trajectory, Floats | None]:
    """From the fields of VehicleLocalPosition, which older releases have fewer of.

    Returns:
        The track, in the frame of its last origin, and that origin if it has one.
    """
    motion = _columns(data, *MOTION)
    position = frames.ned_to_enu(motion[:, :3])
    origin, moves = None, np.zeros(len(time_s))
    if all(key in data for key in (*ORIGIN, "xy_global")):
        origins = _columns(data, *ORIGIN)
        placed = (data["xy_global"] != 0) & np.isfinite(origins).all(axis=1)
        if placed.any() and is_fix(origins[placed][-1]):
            origin = origins[placed][-1]
            for earlier in np.unique(origins[placed & (origins != origin).any(axis=1)], axis=0)[
                :100
            ]:
                rows = (origins == earlier).all(axis=1)
                position[rows] = geodetic_to_enu(enu_to_geodetic(position[rows], earlier), origin)
            moves = placed.astype(float)
    for flag in FLAGS:
        position[np.asarray(data.get(flag, 1)) == 0] = np.nan
    heading = data.get("heading", data.get("yaw"))
    track = Trajectory(
        name,
        time_s,
        position,
        frames.ned_to_enu(motion[:, 3:]),
        None if heading is None else frames.yaw_ned_to_enu(np.asarray(heading, dtype=float)),
        estimate=moves + sum(np.asarray(data.get(key, 0), dtype=float) for key in COUNTERS),
    )
    return track, origin


def _read_setpoints(log: Log, data: Mapping[str, Any]) -> None:
    for velocity, position in (
        (("velocity[0]", "velocity[1]", "velocity[2]"), ("position[0]", "position[2]")),
        (("vx", "vy", "vz"), ("x", "z")),
    ):
        if all(name in data for name in (*velocity, *position, "yawspeed")):
            yaw_rate = frames.yaw_rate_ned_to_enu(np.nan_to_num(_columns(data, "yawspeed")))
            values = np.hstack([frames.ned_to_enu(_columns(data, *velocity)), yaw_rate])
            # Beside a position setpoint, the velocity is only a feed-forward term.
            values[np.isfinite(_columns(data, *position)).any(axis=1)] = np.nan
            if np.isfinite(values).all(axis=1).any():
                log.commands, log.used["commands"] = Series(_time_s(data), values), SETPOINT


def _columns(data: Mapping[str, Any], *names: str) -> Floats:
    return np.asarray(np.column_stack([data[name] for name in names]), dtype=float)


def _time_s(data: Mapping[str, Any]) -> Floats:
    sampled = data.get("timestamp_sample")
    stamps = sampled if sampled is not None and sampled.all() else data["timestamp"]
    time_s: Floats = np.asarray(stamps, dtype=float) * 1e-6
    return time_s


def _warn_if_cut(log: Log) -> None:
    """pyulog stops at a cut without a word, so follow the records' lengths to the end."""
    size, whole = log.path.stat().st_size, 16
    with log.path.open("rb") as file:
        while whole + 3 <= size:
            file.seek(whole)
            end = whole + 3 + struct.unpack("<H", file.read(2))[0]
            if end > size:
                break
            whole = end
    if whole < size:
        log.warn_cut(whole, size)
