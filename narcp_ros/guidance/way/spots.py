"""The nearest place that will do, where the ordered one is blocked, taken or hidden."""

import numpy as np

from narcp_ros.core.obstacles import SIGHT_M
from narcp_ros.core.state import Bools, Floats
from narcp_ros.guidance.progress import HeldBy
from narcp_ros.guidance.way.outlook import TIMES_S, Outlook, Watched
from narcp_ros.guidance.way.room import Movers, Room, length

JUDGED = np.array([0, 5, 8])  # of TIMES_S: now, and in about one and two seconds
NUDGE_M = 0.6  # the most by which a place is simply pushed off an obstacle
SPARE_M = 0.3  # more than a place must keep, for a new one or a return to the ordered one
RETHINK_S, RETURN_S = 0.5, 0.5
LOYALTY_M = 1.0  # by which a new spot must be nearer than the one in use
UNSEEN_COST_M = 3.0
OWN_COST, CROWDED_COST = 0.15, 0.6  # for each metre from the drone
RANGE_COST = 0.4  # for each metre off the ordered distance
MOVING_MPS = 0.5
BATCH = 96
_RING = np.exp(1j * np.linspace(0.0, 2 * np.pi, 24, endpoint=False))
_LEVEL = np.column_stack([_RING.real, _RING.imag, 0 * _RING.real])
_UP = np.array([0.0, 0.0, 1.0])
_RAYS = np.vstack([_LEVEL[::2], (_LEVEL[::3] + _UP) / 2**0.5, _UP, -_UP])
AROUND = np.multiply.outer([0.7, 1.4, 2.2, 3.2, 4.5, 6.5, 9, 13, 18], _RAYS).reshape(-1, 3)
PROBES = 0.05 * np.vstack([np.zeros(3), np.eye(3)])


class Spot:
    """Keeps to its choice while that will do.

    Attributes:
        cause: What has moved the place.
    """

    def __init__(self) -> None:
        self.cause = HeldBy.NOTHING
        self._offset: Floats | None = None  # of the spot in use, from its anchor
        self._chosen_s = self._good_s = 0.0

    def settle(
        self,
        ordered: Outlook,
        anchor: Outlook | None,
        own: Floats,
        judge: "Judge",
        dt_s: float,
    ) -> Outlook:
        """The very same outlook if its place will do. A spot moves with the `anchor`, if any."""
        place, pushed_by = _pushed(ordered, own, judge.room)
        returning = self._offset is not None
        faults = judge.faults(place.position[JUDGED], SPARE_M if returning else 0.0)
        failed = faults != HeldBy.NOTHING
        # What a moving place will soon have passed is dodged, not shunned.
        bad = bool(failed.any() if returning else failed[1] and failed[[0, 2]].any())
        self._good_s = 0.0 if bad else self._good_s + dt_s
        if not bad and (not returning or self._good_s >= RETURN_S):
            self._offset, self.cause = None, pushed_by
            return place
        self.cause = HeldBy(faults[failed][0]) if bad else self.cause
        rings = anchor is not None
        anchor = anchor or Outlook.resting(np.zeros(3))
        self._chosen_s += dt_s
        if self._offset is None or self._chosen_s >= RETHINK_S:
            self._offset = self._choose(place.position[0], anchor, rings, own, judge)
            self._chosen_s = 0.0
        return place if self._offset is None else anchor.shifted(self._offset)

    def _choose(
        self, place: Floats, anchor: Outlook, rings: bool, own: Floats, judge: "Judge"
    ) -> Floats | None:
        centre, room = anchor.position[0], judge.room
        spots = [place + AROUND, np.linspace(place, own, 12)]
        level_m = float(length((place - centre)[:2]))
        if rings:  # round the target, where lines of sight are short
            circles = np.multiply.outer(level_m * np.array([1.0, 0.6, 0.3]), _LEVEL).reshape(-1, 3)
            spots += [np.add((*centre[:2], place[2] + up_m), circles) for up_m in (0.0, 2.5)]
        points = np.vstack([*spots, place if self._offset is None else centre + self._offset])
        points[:, 2] = points[:, 2].clip(*room.heights_m)
        crowded = self.cause is HeldBy.SEPARATION  # each drone keeps to its own side
        own_cost = CROWDED_COST if crowded else OWN_COST
        costs = length(points - place) + own_cost * length(points - own)
        costs += rings * RANGE_COST * np.abs(length((points - centre)[:, :2]) - level_m)
        costs += np.maximum(place[2] - points[:, 2], 0.0) + UNSEEN_COST_M * room.unseen(points)
        spare_m = np.full(len(points), SPARE_M)
        if self._offset is not None:
            costs[-1] -= LOYALTY_M * (1 + crowded) + own_cost * length(points[-1] - own)
            spare_m[-1] = 0.0
        order, free = np.argsort(costs), None
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            paths = (points[batch] - centre)[:, None] + anchor.position[JUDGED]
            open_, seeing = judge.verdicts(paths, spare_m[batch, None])
            if (good := (open_ & seeing).all(axis=1)).any():
                return np.asarray(points[batch[good.argmax()]] - centre)
            if free is None and open_[:, 0].any():
                free = points[batch[open_[:, 0].argmax()]] - centre
        return free  # from nowhere is the target seen


class Judge:
    """Of places at the times JUDGED, which have shape (..., 3 times, 3).

    Args:
        near: The target, to which no new place may be nearer than is safe.
        taken: Other drones that have a better right to a place.
    """

    def __init__(self, room: Room, watched: Watched | None, near: Movers, taken: Movers) -> None:
        self.room, self.watched, self._near, self._taken = room, watched, near, taken

    def faults(self, path: Floats, spare_m: float) -> Floats:
        """What is wrong with the ordered place at each time, as a `HeldBy`."""
        faults = np.full(len(path), HeldBy.NOTHING.value)
        faults[self._taken.spare_m(path, TIMES_S[JUDGED]) < spare_m] = HeldBy.SEPARATION
        blocked = self.room.from_obstacles(path, path, 0.1) < -0.05
        faults[blocked | self._buried(path) | ~self._seeing(path, spare_m)] = HeldBy.OBSTACLE
        faults[self.room.from_zones(path) < -0.05] = HeldBy.ZONE
        return faults if self._is_sure() else np.repeat(faults[:1], len(path))

    def verdicts(self, paths: Floats, spare_m: Floats) -> tuple[Bools, Bools]:
        """Whether each is free, and whether the target is seen from it."""
        room, times_s = self.room, TIMES_S[JUDGED]
        paths = paths if self._is_sure() else paths[:, :1]
        times_s = times_s[: paths.shape[1]]
        free = room.at(room.lifted(paths, SPARE_M), SPARE_M + 0.1) >= spare_m - 0.05
        free &= ~self._buried(paths) & (self._near.spare_m(paths, times_s) >= 0)
        free &= self._taken.spare_m(paths, times_s) >= spare_m
        seeing, rows = np.zeros_like(free), free.all(axis=1)
        seeing[rows] = self._seeing(paths[rows], spare_m[rows])
        return free, seeing

    def _is_sure(self) -> bool:
        """Whether the target can go on as it does. If not, only the present counts."""
        return not self.watched or self.watched.sure > JUDGED[-1]

    def _seeing(self, paths: Floats, spare_m: Floats | float) -> Bools:
        if not self.watched:
            return np.ones(paths.shape[:-1], dtype=bool)
        eyes = self.watched.eyes[JUDGED[: paths.shape[-2]]]
        return self.room.sight_m(paths, eyes, SIGHT_M + SPARE_M + 0.1) > SIGHT_M + spare_m

    def _buried(self, points: Floats) -> Bools:
        """Under a hill or a roof."""
        if not self.room.obstacles:
            return np.zeros(points.shape[:-1], dtype=bool)
        ground_m = self.room.obstacles.ground_m(points + 50 * _UP)
        return self.room.unseen(points) & (ground_m > points[..., 2])


def _pushed(ordered: Outlook, own: Floats, room: Room) -> tuple[Outlook, HeldBy]:
    """Straight out of a zone, or a little off an obstacle, which moves a place without a jump."""
    start = point = ordered.position[0]
    cause, velocity = HeldBy.NOTHING, ordered.velocity
    if (depth_m := -float(room.from_zones(point))) > 0.01:
        # From the middle of a zone, the way out is towards the drone.
        point = point + (own - point) * min(depth_m / 4, 2.0) / max(length(own - point), 2.0)
        for _ in range(3):
            spare_m, *probed_m = room.from_zones(point + PROBES)
            out = (np.array(probed_m) - spare_m) / PROBES.max()
            out /= max(float(length(out)), 1e-9)
            if spare_m < 0:
                point = point - spare_m * out
                velocity = velocity - np.minimum(velocity @ out, 0.0)[:, None] * out
        point[2], cause = np.clip(point[2], *room.heights_m), HeldBy.ZONE
    elif room.obstacles and ordered.speed_mps < MOVING_MPS:
        for _ in range(2):
            distance_m, nearest = room.obstacles.nearest(point, point, room.needed_m)
            if room.needed_m - NUDGE_M < distance_m < room.needed_m and distance_m:
                point = nearest + (point - nearest) * room.needed_m / distance_m
                cause = HeldBy.OBSTACLE
    if not cause:
        return ordered, cause
    if velocity is ordered.velocity:
        return ordered.shifted(point - start), cause
    return Outlook(point + TIMES_S[:, None] * velocity[0], velocity[[0] * len(TIMES_S)]), cause
