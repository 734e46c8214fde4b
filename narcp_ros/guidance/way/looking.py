"""With a sensor that looks ahead, the drone looks before it goes."""

import cmath
import math
from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.body import Body, clipped, wrapped
from narcp_ros.guidance.way.room import Room, length

ALL_ROUND_DEG = 300.0
EDGE_SHARE = 0.5  # of half the view: the way is kept that far inside it, with room on both sides
NEAR_M, FAR_M = 1.0, 5.0  # the stretch of the way that must have been seen
LINGER_S = 1.5


class Glance:
    def __init__(self) -> None:
        self._left_s, self._bearing_rad = 0.0, 0.0

    @property
    def active(self) -> bool:
        return self._left_s > 0

    def update(self, own: Body, ahead: Floats, room: Room, dt_s: float) -> None:
        """`ahead` is the way, shape (T, 3)."""
        self._left_s -= dt_s
        if room.view_deg()[0] >= ALL_ROUND_DEG:
            return
        offsets = ahead - own.position
        level_m = length(offsets[:, :2])
        if not (counts := level_m > NEAR_M).any():
            return
        counts[counts.argmax() + 1 :] &= level_m[counts.argmax() + 1 :] < FAR_M
        ahead, offsets = ahead[counts], offsets[counts]
        # The drone needs its clearance beyond each point too.
        beyond = ahead + room.needed_m * offsets * (1, 1, 0) / level_m[counts, None]
        if room.unseen(np.vstack([ahead, beyond])).any():
            self._left_s = LINGER_S
        self._bearing_rad = cmath.phase(complex(*offsets[:, :2].mean(axis=0)))

    def is_due(self, heading_rad: float, room: Room, share: float = EDGE_SHARE) -> bool:
        """Whether there is a way to look at that this heading does not show."""
        off_rad = abs(wrapped(self._bearing_rad - heading_rad))
        return self.active and off_rad > share * _half_view_rad(room)

    def turned(self, point: Body, own: Body, room: Room, faces: bool, by_camera: bool) -> Body:
        """One that `faces` a target turns no further than it must, and keeps it in a camera."""
        if not self.active:
            return point
        if not faces:
            return replace(point, yaw=self._bearing_rad, yaw_rate=0.0)
        if not self.is_due(point.yaw, room):
            return point
        off_rad, edge_rad = (
            wrapped(self._bearing_rad - point.yaw),
            EDGE_SHARE * _half_view_rad(room),
        )
        turn_rad = off_rad - math.copysign(edge_rad, off_rad)
        if abs(off_rad) > 0.8 * math.pi and not by_camera:  # either way round: the one begun
            turn_rad = off_rad + clipped(wrapped(own.yaw - self._bearing_rad), -edge_rad, edge_rad)
        if by_camera:
            turn_rad = clipped(turn_rad, -edge_rad, edge_rad)
        return replace(point, yaw=wrapped(point.yaw + turn_rad))


def _half_view_rad(room: Room) -> float:
    return math.radians(room.view_deg()[0]) / 2
