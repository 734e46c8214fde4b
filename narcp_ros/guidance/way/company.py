"""The tracks that a way keeps clear of, and which other drones have a better right to a place."""

import math

from narcp_ros.core.uncertainty import MAX_RADIUS_M
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.guidance.way.room import Movers

BEYOND_SEPARATION_M = 0.3
ELBOW_M = 1.5  # beyond the safe distance, between two drones' places
STIRRING_MPS = 0.5  # another drone may be so much faster than the place that both are after
PATIENCE_S = 4.0  # with a drone that should give way, and may be resting or under another order


class RightOfWay:
    def __init__(self) -> None:
        self._waited_s: dict[str, float] = {}

    def taken(self, around: Surroundings, place: Body, dt_s: float) -> Movers:
        """The other drones whose surroundings are not ours, at any height: they blow downwards."""
        rows = []
        for name, has_right_of_way in around.scene.peers.items():
            if not (peer := around.tracks.get(name)):
                continue
            radius_m = _apart_m(around, name, place) + ELBOW_M
            in_our_place = abs(place.at - peer.at) < radius_m - ELBOW_M / 2
            self._waited_s[name] = (self._waited_s.get(name, 0.0) + dt_s) * in_our_place
            matters = has_right_of_way or self._waited_s[name] > PATIENCE_S
            if matters and abs(place.z - peer.z) < 2 * radius_m:
                rows.append((*peer.row()[:6], radius_m))
        return Movers.of(rows, upright=True)


def movers(around: Surroundings, name: str | None, place: Body) -> Movers:
    """All tracks. That of the target in use never covers the ordered place."""
    rows = []
    for other, track in around.tracks.items() if around.limits.min_separation else ():
        is_peer = other in around.scene.peers
        radius_m = _apart_m(around, other, place) if is_peer else _least_m(around, other)
        if other == name:
            radius_m = min(radius_m, place.distance_m(track) - BEYOND_SEPARATION_M)
        rows.append((*track.row()[:6], radius_m))
    return Movers.of(rows)


def near(around: Surroundings, name: str | None, place: Body) -> Movers:
    """The target in use, with how near to it a spot may be."""
    if not (name and (target := around.targets.get(name))):
        return Movers.of([])
    radius_m = max(_least_m(around, name), around.safe_distance_m(name, 0.0))
    return Movers.of([(*target.row()[:6], min(radius_m, place.distance_m(target) - 0.01))])


def nearest_peer(around: Surroundings, place: Body) -> str | None:
    peers = [name for name in around.scene.peers if name in around.tracks]
    return min(peers, key=lambda name: place.distance_m(around.tracks[name]), default=None)


def _least_m(around: Surroundings, name: str) -> float:
    blur_m = min(float(around.uncertainty(name).radius_m), MAX_RADIUS_M)
    return around.limits.min_separation + blur_m + BEYOND_SEPARATION_M


def _apart_m(around: Surroundings, name: str, place: Body) -> float:
    """By the place's speed: by the other drone's, each dodge would call for a wider one."""
    if not around.safe_distance:
        return _least_m(around, name)
    speed_mps = math.ceil(2 * (abs(place.velocity) + STIRRING_MPS)) / 2
    return max(_least_m(around, name), around.safe_distance(around.uncertainty(name), speed_mps, 0))
