"""Where the drone was, with its roll and pitch, at the stamp of a sensor's message."""

import bisect
import math
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from narcp_ros.core.rotation import Quaternion, composed, from_yaw, normalised
from narcp_ros.core.state import State, Vector
from narcp_ros.estimation.estimate import added
from narcp_ros.estimation.odometry import InvalidState, stamp_seconds, state_from_odometry

KEPT_S, MOST_KEPT = 3.0, 4000
REACH_S = 0.3  # from the nearest odometry; over longer, the drone may have leant anywhere


class BodyPose(NamedTuple):
    position: Vector
    attitude: Quaternion


class _Entry(NamedTuple):
    stamp_s: float
    state: State
    attitude: Quaternion


class PoseHistory:
    """The last few seconds of odometry. Its frames are empty until the first."""

    def __init__(self, twist_frame: str = "body") -> None:
        self._twist_frame = twist_frame
        self._entries: deque[_Entry] = deque(maxlen=MOST_KEPT)
        self.frame = self.body_frame = ""

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        self._entries.clear()

    def feed(self, odometry: Any) -> None:
        """Invalid ones are passed over. The estimator reports those."""
        stamp_s, entries = stamp_seconds(odometry.header.stamp), self._entries
        if entries and abs(stamp_s - entries[-1].stamp_s) > KEPT_S:
            entries.clear()
        if entries and stamp_s <= entries[-1].stamp_s:
            return
        with suppress(InvalidState):
            state = state_from_odometry(odometry, self._twist_frame)
            q = odometry.pose.pose.orientation
            entries.append(_Entry(stamp_s, state, normalised((q.x, q.y, q.z, q.w)) or from_yaw(0)))
            self.frame = odometry.header.frame_id.lstrip("/")
            self.body_frame = odometry.child_frame_id.lstrip("/")
            while entries[0].stamp_s < stamp_s - KEPT_S:
                entries.popleft()

    def at(self, stamp_s: float) -> BodyPose | None:
        """None if no odometry is near that time."""
        entries = self._entries
        index = bisect.bisect(entries, stamp_s, key=lambda entry: entry.stamp_s)
        around = [entries[k] for k in (index - 1, index) if 0 <= k < len(entries)]
        near = [entry for entry in around if abs(entry.stamp_s - stamp_s) <= REACH_S]
        if len(near) == 2:
            return _between(near[0], near[1], stamp_s)
        if not near:
            return None
        then_s, state, attitude = near[0]
        turn = from_yaw(state.yaw_rate * (stamp_s - then_s))
        position = added(state.position, state.velocity, stamp_s - then_s)
        return BodyPose(position, composed(turn, attitude))


def _between(before: _Entry, after: _Entry, stamp_s: float) -> BodyPose:
    share = (stamp_s - before.stamp_s) / (after.stamp_s - before.stamp_s)
    step = added(after.state.position, before.state.position, -1.0)
    pairs = list(zip(before.attitude, after.attitude, strict=True))
    signed = math.copysign(share, sum(a * b for a, b in pairs))  # q and -q are the same attitude
    x, y, z, w = ((1 - share) * a + signed * b for a, b in pairs)
    norm = math.hypot(x, y, z, w)
    attitude = x / norm, y / norm, z / norm, w / norm
    return BodyPose(added(before.state.position, step, share), attitude)
