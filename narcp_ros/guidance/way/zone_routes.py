"""The shortest way round keep-out zones, however large they are, as seen from above."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import shapely

from narcp_ros.core.state import Floats
from narcp_ros.core.zones import Zone
from narcp_ros.guidance.way.path import Path
from narcp_ros.guidance.way.room import length

CORNER_M, EDGE_M = 1.2, 0.3  # from a zone: to a corner of the way, and to any point of it
NEAR_M = 50.0
ROUNDING_M = 0.2  # by which an outline may be simplified
EVERYWHERE = shapely.box(-1e6, -1e6, 1e6, 1e6)


def route(zones: Sequence[Zone], start: Floats, goal: Floats) -> Floats | None:
    """Corners from start to goal, or None. Only zones that reach their heights count."""
    low_m, high_m = sorted((start[2], goal[2]))
    counted = [zone for zone in zones if zone.low_m <= high_m and low_m <= zone.high_m]
    away_m = np.array([zone.level_distance_m(start) for zone in counted])
    reach_m = 2 * float(length(goal - start)) + NEAR_M
    while True:  # zones that are further off than a way is long cannot have touched it
        near = tuple(zone for zone, m in zip(counted, away_m, strict=True) if m < reach_m)
        corners = _shortest(near, start, goal)
        if corners is None or len(near) == len(counted) or Path(corners).length_m < reach_m:
            return corners
        reach_m *= 4


def _shortest(zones: tuple[Zone, ...], start: Floats, goal: Floats) -> Floats | None:
    forbidden, corners, allowed = _outlines(zones)
    if allowed.is_empty:
        return None
    ends = [_nearest(allowed, end) if _in(forbidden, end) else end[:2] for end in (start, goal)]
    nodes = np.vstack([*ends, corners])
    spent, came_from = np.full(len(nodes), np.inf), np.zeros(len(nodes), dtype=int)
    left, done = length(nodes - nodes[1]), np.zeros(len(nodes), dtype=bool)
    spent[0] = 0.0
    while (node := int((scores := np.where(done, np.inf, spent + left)).argmin())) != 1:
        if np.isinf(scores[node]):
            return None
        done[node], totals = True, spent[node] + length(nodes - nodes[node])
        better = np.flatnonzero((totals < spent) & (totals + left < spent[1] + 1e-9))
        lines = np.stack(np.broadcast_arrays(nodes[node], nodes[better]), axis=1)
        seen = better[~shapely.intersects(forbidden, shapely.linestrings(lines))]
        spent[seen], came_from[seen] = totals[seen], node
    trail = [1]
    while trail[-1]:
        trail.append(came_from[trail[-1]])
    level = np.vstack([start[:2], nodes[trail[::-1]], goal[:2]])
    runs_m = length(np.diff(level, axis=0))
    gone_m = np.concatenate([[0.0], np.cumsum(runs_m)])
    z = np.interp(gone_m, (0.0, gone_m[-1]), (start[2], goal[2]))
    corners = np.column_stack([level, z])[1:-1][runs_m[:-1] > 0]
    return np.vstack([start, corners[length(corners[:, :2] - goal[:2]) > 0], goal])


@lru_cache(maxsize=4)
def _outlines(zones: tuple[Zone, ...]) -> tuple[Any, Floats, Any]:
    """What no way may touch, the corners at which one may bend, and all that is well outside."""
    area = shapely.union_all([_area(zone) for zone in zones])
    forbidden = area.buffer(EDGE_M, join_style="mitre", mitre_limit=1.5)
    wider = area.buffer(CORNER_M, join_style="mitre", mitre_limit=1.5).simplify(ROUNDING_M)
    corners = np.unique(shapely.get_coordinates(wider), axis=0)
    shapely.prepare(forbidden)
    return forbidden, corners[np.abs(corners).max(axis=1) < 1e6], EVERYWHERE - wider


def _area(zone: Zone) -> Any:
    shape = shapely.MultiPoint(zone.corners).convex_hull
    if len(zone.corners) > 2:
        shape = shapely.make_valid(shapely.Polygon(zone.corners))
    if zone.radius_m:
        sides = np.pi / np.arccos(1 - ROUNDING_M / max(zone.radius_m, 1.0))
        shape = shape.buffer(zone.radius_m, quad_segs=int(sides / 4) + 1)
    return EVERYWHERE - shape if zone.inverted else shape


def _in(area: Any, point: Floats) -> bool:
    return bool(shapely.intersects_xy(area, *point[:2]))


def _nearest(area: Any, point: Floats) -> Floats:
    line = shapely.shortest_line(area, shapely.Point(point[:2]))
    nearest: Floats = shapely.get_coordinates(line)[0]
    return nearest
