"""Long plans: a way from a start to a goal through all that is known, made beside the period."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.way.memory import CELL_M, STRIDES, Cells, MapMemory, keys_of
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.room import Room, length
from narcp_ros.guidance.way.search import Cost, Lattice

SQUEEZE_M = 0.15  # a node may lack this much room: the lattice misses the middle of a gap
ROOMY_M, TIGHT_COST = 1.0, 2.0
OTHER_WAY_COST = 0.2  # for each metre off the last way, so that a near tie changes nothing
OVER_UNSEEN_TOP_COST = 35.0
CLIMB_COST, BLIND_CLIMB_COST = 2.0, 4.0  # of a metre up or down; the second is for a view
NARROW_DEG = 45.0  # that is no taller than this, and leaves the drone creeping
FAR_M = 40.0  # along a way round zones, beyond which obstacles are left for later
MOST_M = 90.0  # that a search goes towards its goal
HEADROOM_M = 3.0
STANDING_M, FOOT_M = 0.5, 1.6  # above the ground, between which a wall begins
WALL_M, SOLID = (1.5, 3.5), 0.7  # its least height, with and without a foot, and the share filled
OVER_A_TOP = np.array([(0.9, 0, 1.2), (-0.9, 0, 1.2), (0, 0.9, 1.2), (0, -0.9, 1.2)])


@dataclass(frozen=True)
class Ask:
    """All that one plan needs.

    Attributes:
        before: The way that it replaces.
        impassable: Points, shape (K, 3), at which the drone has come no further.
        wary: Whether a wall whose top has not been seen is taken to go on up.
        further_cost: Of a metre at each point.
    """

    room: Room
    start: Floats
    goal: Floats
    before: Path | None
    impassable: Floats
    wary: bool = True
    further_cost: Cost | None = None


@cache
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "planner")


class Planner:
    """One job at a time. Unless it is `threaded`, each is done at once, so that flights repeat."""

    def __init__(self, threaded: bool) -> None:
        self._threaded, self._memory = threaded, MapMemory()
        self._job: Future[Path | None] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._job and not self._job.done())

    def remember(self, obstacles: Obstacles, drone: Floats) -> None:
        self._start(partial(self._memory.note, obstacles, drone))

    def plan(self, ask: Ask) -> "Future[Path | None]":
        """Its result is None if there is no way."""
        return self._start(partial(find_way, ask, self._memory))

    def forget(self) -> None:
        self._memory = MapMemory()

    def _start(self, work: Callable[[], Path | None]) -> "Future[Path | None]":
        self._job = _thread().submit(work) if self._threaded else Future()
        if not self._threaded:
            self._job.set_result(work())
        return self._job


def find_way(ask: Ask, memory: MapMemory) -> Path | None:
    """What is unseen is taken to be free."""
    room, limits = ask.room, ask.room.limits
    route: Floats | None = np.array([ask.start, ask.goal])
    if limits.keep_out and not ask.further_cost:
        from narcp_ros.guidance.way import zone_routes  # shapely is slow to import

        zones = list(limits.keep_out)
        if limits.fence_radius:  # which needs less of a margin than a zone
            zones += [Zone(np.array([limits.fence_center]), limits.fence_radius + 1, inverted=True)]
        route = zone_routes.route(zones, ask.start, ask.goal)
        if route is None and all(np.isinf(zone.high_m) for zone in limits.keep_out):
            return None
        if route is not None and not room.obstacles and not len(ask.impassable):
            return Path(route)
    if room.obstacles:
        memory.note(room.obstacles, ask.start)
    whole = Path(np.array([ask.start, ask.goal]) if route is None else route)
    near_m = min(whole.length_m, FAR_M) if len(whole.points) > 2 else whole.length_m
    rest = whole.after(near_m).points
    climb_cost = CLIMB_COST if room.view_deg()[1] > NARROW_DEG else BLIND_CLIMB_COST
    cost = _costs(ask, memory)
    lattice = Lattice(ask.start, CELL_M, _heights_m(ask, memory), cost, climb_cost)
    corners = lattice.search(rest[0], _arrival(ask, rest[0], len(whole.points) > 2, memory))
    if corners is None:
        return None
    # A search that ends short of its goal may end anywhere along the edge of what is known.
    while len(corners) > 1 and not ask.further_cost:
        costs = cost(Path(np.array([corners[-2], rest[0]])).sampled(CELL_M / 2, MOST_M))
        if costs.max() > cost(corners[-2:]).max() + OTHER_WAY_COST or np.isinf(costs.max()):
            break
        corners = corners[:-1]
    if len(corners) > 1 and length(corners[-1] - rest[0]) < 2 * CELL_M:
        corners = corners[:-1] if room.along(corners[-2], rest[0], 0.1) >= 0 else corners
    return Path(np.vstack([corners, rest]))


def _heights_m(ask: Ask, memory: MapMemory) -> tuple[float, float]:
    low_m, high_m = ask.room.heights_m
    tops_m = [zone.high_m for zone in ask.room.zones if np.isfinite(zone.high_m)]
    top_m = max(ask.start[2], ask.goal[2], memory.points[:, 2].max(initial=-np.inf), *tops_m)
    # Downhill the floor falls away, but only once the drone is there.
    lowest_m = min(low_m, ask.goal[2]) if np.isfinite(low_m) else min(ask.start[2], ask.goal[2])
    return lowest_m, min(high_m, top_m + ask.room.needed_m + HEADROOM_M)


def _arrival(ask: Ask, goal: Floats, is_bent: bool, memory: MapMemory) -> Callable[[Floats], Bools]:
    """At the goal, or so far towards it that nothing more is known."""
    towards = (goal - ask.start) * (1, 1, 0)
    towards /= max(float(length(towards)), 1e-9)
    known_m = ((memory.points - ask.start) @ towards).max(initial=0.0) + 2 * ask.room.needed_m
    far_m = MOST_M if is_bent or ask.further_cost else min(known_m, MOST_M)
    near_m = 4.0 if length(goal - ask.goal) > 1e-6 else 1.5 * CELL_M
    return lambda at: (length(at - goal) < near_m) | ((at - ask.start) @ towards > far_m)


def _costs(ask: Ask, memory: MapMemory) -> Cost:
    room, start = ask.room, ask.start
    remembered = Cells(memory.beyond)
    before = Cells(ask.before.sampled(CELL_M, MOST_M)) if ask.before else None
    over_unseen_top = _unseen_tops(room, memory.points) if ask.wary else None
    start_m = float(room.at(start, ROOMY_M))

    def cost(points: Floats) -> Floats:
        spare_m, from_start_m = room.at(points, ROOMY_M), length(points - start)
        costs = 1 + TIGHT_COST * (1 - np.minimum(spare_m, ROOMY_M) / ROOMY_M) ** 2
        if before:
            costs += OTHER_WAY_COST * ~before.hold(points)
        if over_unseen_top:
            costs += OVER_UNSEEN_TOP_COST * over_unseen_top(points)
        if ask.further_cost:
            costs += ask.further_cost(points)
        # From a start that lacks room, any step that gains some is a way out.
        blocked = (spare_m < -SQUEEZE_M) & (spare_m < start_m + 0.4 * from_start_m)
        blocked |= remembered.hold(points) & (from_start_m > 2 * CELL_M)
        for point in ask.impassable:
            blocked |= length(points - point) < 1.4 * CELL_M
        return np.where(blocked, np.inf, costs)

    return cost


def _unseen_tops(room: Room, points: Floats) -> Callable[[Floats], Bools] | None:
    """Tells which points are over a surface whose top no sensor has seen."""
    if not room.obstacles:
        return None
    level, by_scan = np.array([1.0, 1.0, 0.0]), not room.view_deg()[1]
    points = points[points[:, 2] > room.obstacles.ground_below_m + STANDING_M]
    points = points[np.argsort(-points[:, 2])]
    keys = keys_of(points * level)
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    tops, feet_m = points[firsts], points[::-1][np.unique(keys[::-1], return_index=True)[1], 2]
    tall_m, grounded = tops[:, 2] - feet_m, feet_m < room.obstacles.ground_below_m + FOOT_M
    walls = (counts * CELL_M > SOLID * tall_m) & (tall_m > np.where(grounded, *WALL_M))
    tops = tops[walls | by_scan]
    # The air before a wall is seen whatever its height. Only that behind it shows a top.
    tops = tops[room.unseen(tops[:, None] + OVER_A_TOP).any(axis=1)]
    if not len(tops):
        return None
    tops = tops[np.argsort(tops[:, 2])]  # of those beside a column, the lowest counts
    beside = (np.indices((5, 5)).reshape(2, -1).T - 2) @ STRIDES[:2]  # sparse beams leave gaps
    columns, firsts = np.unique(keys_of(tops * level)[:, None] + beside, return_index=True)
    # A level scan sees no more of a wall's foot than of its top.
    tops_m = tops[firsts // len(beside), 2] - (np.inf if by_scan else 0.0)

    def is_over(points: Floats) -> Bools:
        keys = keys_of(points * level)
        index = np.searchsorted(columns, keys).clip(max=len(columns) - 1)
        over: Bools = (columns[index] == keys) & (points[:, 2] > tops_m[index])
        return over & room.unseen(points)

    return is_over
