"""What is kept of each type of message in a bag."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from narcp_ros.estimation.odometry import InvalidState, stamp_seconds, state_from_odometry
from narcp_ros.estimation.rotation import normalised, yaw_of
from narcp_ros.pursuit.state import Floats
from narcp_ros.recordings.formats import px4
from narcp_ros.recordings.log import Log, Rows, Series, Track
from narcp_ros.safety.reasons import Mode, Reason

ODOMETRY = "nav_msgs/msg/Odometry"
PX4_POSITION = "px4_msgs/msg/VehicleLocalPosition"
TWIST = "geometry_msgs/msg/TwistStamped"
FLOAT = "std_msgs/msg/Float64"
DECISION, LATENCY, STATUS = (f"narcp_ros/msg/{name}" for name in ("Decision", "Latency", "Status"))


def _odometry(message: Any) -> Sequence[float]:
    try:
        state = state_from_odometry(message)
    except InvalidState:
        return (math.nan,) * 8
    return (*state.position, *state.velocity, state.yaw, state.yaw_rate)


def _pose(p: Any, q: Any) -> Sequence[float]:
    attitude = normalised((q.x, q.y, q.z, q.w))
    return p.x, p.y, p.z, yaw_of(attitude) if attitude else math.nan


def _twist(message: Any) -> Sequence[float]:
    linear = message.twist.linear
    return linear.x, linear.y, linear.z, message.twist.angular.z


def _px4_position(message: Any) -> Sequence[float]:
    return [float(getattr(message, name, name in px4.FLAGS)) for name in px4.FIELDS]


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
}
NUMERIC_TYPES: dict[str, _Values] = {
    **POSE_TYPES,
    TWIST: (4, _twist),
    FLOAT: (1, lambda m: (m.data,)),
    LATENCY: (1, lambda m: (m.total_ms if m.decided else math.nan,)),
    STATUS: (2, lambda m: (m.mode, m.reason)),
}


class Stream:
    """One topic's stamps and numbers."""

    def __init__(self, log: Log, topic: str, type_name: str) -> None:
        self._log, self.topic, self.type = log, topic, type_name
        width, self._values = NUMERIC_TYPES[type_name]
        self._rows = Rows(log, 1 + width)
        self.frame = ""
        self._frame_changes: list[int] = []
        self._stamp_lead_s: list[float] = []
        self._first_log_time_s = 0.0

    def add(self, message: Any, log_time_s: float) -> None:
        stamp_s = log_time_s
        if self.type == PX4_POSITION:
            stamp_s = (getattr(message, "timestamp_sample", 0) or message.timestamp) * 1e-6
        elif self.type != FLOAT:
            stamp_s = stamp_seconds(message.header.stamp)
            if message.header.frame_id != self.frame:
                self.frame = message.header.frame_id
                self._frame_changes.append(len(self._rows))
        if not stamp_s and len(self._rows):  # a publisher that never sets its stamps
            stamp_s = log_time_s
        elif not stamp_s:  # or a simulator's clock at its start; the later stamps tell
            self._first_log_time_s = log_time_s
        if len(self._stamp_lead_s) < 1000:
            self._stamp_lead_s.append(stamp_s - log_time_s)
        self._rows.add((stamp_s, *self._values(message)))

    @property
    def stamp_lead_s(self) -> float:
        """How far the stamps' clock is ahead of the recorder's."""
        return float(np.median(self._stamp_lead_s or [0.0]))

    def series(self) -> Series:
        table = self._rows.table()
        time_s: Floats = table[:, 0]
        if len(time_s) > 1 and not time_s[0] and not self.stamp_lead_s:
            time_s[0] = self._first_log_time_s
        return Series(time_s, table[:, 1:])

    def track(self) -> tuple[Track, Floats | None]:
        """The vehicle's samples, and their geodetic origin if the type tells it."""
        series = self.series()
        time_s, values = series.time_s, series.values
        if self.type == PX4_POSITION:
            fields = dict(zip(px4.FIELDS, values.T, strict=True))
            return px4.local_position_track(self.topic, time_s, fields)
        track = Track(self.topic, time_s, values[:, :3], frame=self.frame.strip("/"))
        if self.type == ODOMETRY:
            track.velocity, track.yaw, track.yaw_rate = values[:, 3:6], values[:, 6], values[:, 7]
        else:
            track.yaw = values[:, 3]
        if len(self._frame_changes) > 1:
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
