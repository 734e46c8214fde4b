"""What is kept of each type of message in a bag."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from narcp_ros.core import frames
from narcp_ros.core.faults import Mode, Reason
from narcp_ros.core.rotation import normalised, rotate, yaw_of, yaw_rate_of
from narcp_ros.core.state import Floats
from narcp_ros.estimation.odometry import stamp_seconds
from narcp_ros.recordings.formats import px4
from narcp_ros.recordings.formats.programs import NED_NAME
from narcp_ros.recordings.log import GrowingTable, Log, Series, Trajectory

ODOMETRY = "nav_msgs/msg/Odometry"
PX4_POSITION = "px4_msgs/msg/VehicleLocalPosition"
PX4_ODOMETRY = "px4_msgs/msg/VehicleOdometry"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
OTHER_CLOCK_S = 86_400.0  # a simulator's clock drifts from the recorder's, but not by a day
TWIST = "geometry_msgs/msg/TwistStamped"
FLOAT = "std_msgs/msg/Float64"
LATENCY, STATUS = "narcp_ros/msg/Latency", "narcp_ros/msg/Status"
DECISIONS = ("narcp_ros/msg/Decision", "narcp_ros/msg/TaskDecision")


_CDR_HEADER = struct.Struct("<4xiII")  # seconds, nanoseconds, the frame's length
_CDR_LENGTH = struct.Struct("<I")
_CDR_ODOMETRY = struct.Struct("<7d288x6d288x")  # pose and twist, without their covariances


def _motion(numbers: Sequence[float]) -> Sequence[float]:
    """A state from an Odometry's position, quaternion, and body-frame linear and angular rates."""
    attitude = normalised(numbers[3:7])
    if attitude is None:
        return (math.nan,) * 8
    yaw_rate = yaw_rate_of(attitude, rotate(attitude, numbers[10:]))
    return (*numbers[:3], *rotate(attitude, numbers[7:10]), yaw_of(attitude), yaw_rate)


def _odometry(message: Any) -> Sequence[float]:
    p, q = message.pose.pose.position, message.pose.pose.orientation
    v, w = message.twist.twist.linear, message.twist.twist.angular
    return _motion((p.x, p.y, p.z, q.x, q.y, q.z, q.w, v.x, v.y, v.z, w.x, w.y, w.z))


def quick_odometry(data: bytes) -> tuple[float, str, Sequence[float]] | None:
    """Stamp, frame and state straight from little-endian CDR; None for any other bytes.

    Odometry is most of a long bag, and building its message objects takes four times as long.
    """
    if not data.startswith(b"\0\1"):
        return None
    try:
        seconds, ns, length = _CDR_HEADER.unpack_from(data)
        child_at = _CDR_HEADER.size + -length % 4 + length
        end = child_at + 4 + _CDR_LENGTH.unpack_from(data, child_at)[0]
        # Doubles are aligned to 8 bytes, counted from the end of CDR's first four.
        numbers = _CDR_ODOMETRY.unpack(data[end + (4 - end) % 8 :])
        frame = data[_CDR_HEADER.size : _CDR_HEADER.size + length - 1].decode()
    except (struct.error, UnicodeDecodeError):
        return None
    return seconds + ns * 1e-9, frame, _motion(numbers)


def _pose(p: Any, q: Any) -> Sequence[float]:
    attitude = normalised((q.x, q.y, q.z, q.w))
    return p.x, p.y, p.z, yaw_of(attitude) if attitude else math.nan


def _twist(message: Any) -> Sequence[float]:
    linear = message.twist.linear
    return linear.x, linear.y, linear.z, message.twist.angular.z


def _px4_position(message: Any) -> Sequence[float]:
    return [float(getattr(message, name, name in px4.FLAGS)) for name in px4.FIELDS]


def _px4_odometry(message: Any) -> Sequence[float]:
    """Its velocity may be in any of three frames, so it is derived from the positions."""
    (north, east, down), (w, x, y, z) = message.position.tolist(), message.q.tolist()
    attitude = normalised((x, y, z, w))
    yaw = math.pi / 2 - yaw_of(attitude) if attitude else math.nan
    return east, north, -down, yaw, message.reset_counter


# Each type's number of values, and how to get them. Types that hold a pose come best first.
_Values = tuple[int, Callable[[Any], Sequence[float]]]
POSE_TYPES: dict[str, _Values] = {
    ODOMETRY: (8, _odometry),
    PX4_POSITION: (len(px4.FIELDS), _px4_position),
    "geometry_msgs/msg/PoseStamped": (4, lambda m: _pose(m.pose.position, m.pose.orientation)),
    "geometry_msgs/msg/PoseWithCovarianceStamped": (
        4,
        lambda m: _pose(m.pose.pose.position, m.pose.pose.orientation),
    ),
    "geometry_msgs/msg/TransformStamped": (
        4,
        lambda m: _pose(m.transform.translation, m.transform.rotation),
    ),
    PX4_ODOMETRY: (5, _px4_odometry),
}
NUMERIC_TYPES: dict[str, _Values] = {
    **POSE_TYPES,
    TWIST: (4, _twist),
    FLOAT: (1, lambda m: (m.data,)),
    LATENCY: (1, lambda m: (m.total_ms if m.decided else math.nan,)),
    STATUS: (2, lambda m: (m.mode, m.reason)),
}


class TopicSamples:
    """One topic's stamps and numbers."""

    def __init__(self, log: Log, topic: str, type_name: str) -> None:
        self._log, self.topic, self.type = log, topic, type_name
        width, self._values = NUMERIC_TYPES[type_name]
        self._rows = GrowingTable(log, 2 + width)
        self.frame = ""
        self._frame_changes: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, message: Any, log_time_s: float) -> None:
        stamp_s, frame = log_time_s, ""
        if self.type in (PX4_POSITION, PX4_ODOMETRY):
            stamp_s = (getattr(message, "timestamp_sample", 0) or message.timestamp) * 1e-6
        elif self.type != FLOAT:
            stamp_s, frame = stamp_seconds(message.header.stamp), message.header.frame_id
        self.add_values(stamp_s, frame, self._values(message), log_time_s)

    def add_values(
        self, stamp_s: float, frame: str, values: Sequence[float], log_time_s: float
    ) -> None:
        if frame != self.frame:
            self.frame = frame
            self._frame_changes.append(len(self._rows))
        self._rows.add((stamp_s, log_time_s, *values))

    @property
    def stamp_lead_s(self) -> float:
        """How far the stamps' clock is ahead of the recorder's, at the start."""
        table = self._rows.table()
        stamped = table[:1000][table[:1000, 0] != 0]
        return float(np.median(stamped[:, 0] - stamped[:, 1])) if len(stamped) else 0.0

    def series(self) -> Series:
        """Messages with no stamp, or one from another clock, are timed by when they arrived."""
        table = self._rows.table()
        time_s, lead_s = table[:, 0], table[:, 0] - table[:, 1]
        stamped = time_s != 0
        if not stamped.any():
            return Series(table[:, 1], table[:, 2:])
        stamped[0] = True  # a simulator's clock starts at zero
        usual_s = np.percentile(lead_s[stamped], 50, method="nearest")
        if (stray := ~stamped | (np.abs(lead_s - usual_s) > OTHER_CLOCK_S)).any():
            rows = np.arange(len(table))
            time_s[stray] = table[stray, 1] + np.interp(rows[stray], rows[~stray], lead_s[~stray])
            self._log.warnings.append(
                f"{stray.sum()} stamp(s) of {self.topic} are missing or from another clock, so "
                "those messages are timed by when they arrived"
            )
        return Series(time_s, table[:, 2:])

    def track(self) -> tuple[Trajectory, Floats | None]:
        """The vehicle's samples, and their geodetic origin if the type tells it."""
        series = self.series()
        time_s, values = series.time_s, series.values
        if self.type == PX4_POSITION:
            fields = dict(zip(px4.FIELDS, values.T, strict=True))
            return px4.local_position_track(self.topic, time_s, fields)
        track = Trajectory(self.topic, time_s, values[:, :3], frame=self.frame.strip("/"))
        if self.type == ODOMETRY:
            track.velocity, track.yaw, track.yaw_rate = values[:, 3:6], values[:, 6], values[:, 7]
        else:
            track.yaw = values[:, 3]
        if self.type != PX4_ODOMETRY and re.search(NED_NAME, f"{self.frame} {self.topic}".lower()):
            self._log.notes.append(f"{self.topic}: turned from NED, which its name gives")
            track.position = frames.ned_to_enu(track.position)
            track.yaw = frames.yaw_ned_to_enu(track.yaw)
            if self.type == ODOMETRY:
                track.velocity, track.yaw_rate = frames.ned_to_enu(values[:, 3:6]), -values[:, 7]
        if self.type == PX4_ODOMETRY:
            track.estimate = values[:, 4]
        elif len(self._frame_changes) > 1:
            rows = np.arange(len(time_s))
            track.estimate = np.searchsorted(self._frame_changes, rows, side="right").astype(float)
        return track, None


def overrides(status: Series) -> list[tuple[float, str]]:
    """Each change in why the command was not the policy's."""
    modes, reasons = ({int(item): item.name.lower() for item in kind} for kind in (Mode, Reason))
    changed = np.concatenate([[True], np.diff(status.values, axis=0).any(axis=1)])
    changes = []
    for time_s, (mode, reason) in zip(status.time_s[changed], status.values[changed], strict=True):
        why = reasons.get(int(reason), f"reason {reason:g}") if reason else ""
        if mode != Mode.POLICY and modes.get(int(mode)) != why:
            why = f"{modes.get(int(mode), 'unknown mode')}: {why}".strip(": ")
        changes.append((float(time_s), why.replace("_", " ")))
    return changes
