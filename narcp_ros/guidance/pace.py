"""An ordered speed: the pilot is shown a point that travels the way at it."""

import math
from dataclasses import replace

from narcp_ros.guidance.body import Body

SPEEDING_MPS2 = 1.0  # which the slowest vehicles can follow, both ways
LEASH_M = 2.0  # the point waits for a drone that is held up


class Pace:
    def __init__(self, start: Body, speed_mps: float) -> None:
        self._at, self._z, self._top_mps, self._speed_mps = start.at, start.z, speed_mps, 0.0

    def keep_beside(self, point: Body) -> None:
        """Start afresh from there: after a gap, or while the pilot is shown another point."""
        self._at, self._z, self._speed_mps = point.at, point.z, 0.0

    def next(self, own: Body, place: Body, way: Body, dt_s: float) -> Body:
        """The speed is on top of the place's own."""
        point = Body(self._at + way.velocity * dt_s, self._z + way.climb * dt_s, way.yaw)
        if (lead_m := own.distance_m(point)) > LEASH_M:
            point = _towards(own, point, LEASH_M / lead_m)
        left_m = point.distance_m(way)
        braking_mps = math.sqrt(2 * SPEEDING_MPS2 * point.distance_m(place))
        self._speed_mps = min(self._speed_mps + SPEEDING_MPS2 * dt_s, self._top_mps, braking_mps)
        if left_m <= self._speed_mps * dt_s:
            self._at, self._z = way.at, way.z
            return way
        level, up = (way.at - point.at) / left_m, (way.z - point.z) / left_m
        ahead = _towards(point, way, self._speed_mps * dt_s / left_m)
        self._at, self._z = ahead.at, ahead.z
        velocity, climb = way.velocity + self._speed_mps * level, way.climb + self._speed_mps * up
        return replace(way, at=point.at, z=point.z, velocity=velocity, climb=climb)


def _towards(start: Body, end: Body, share: float) -> Body:
    return Body(start.at + share * (end.at - start.at), start.z + share * (end.z - start.z), 0.0)
