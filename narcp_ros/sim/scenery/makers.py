"""Trees, buildings and walls that stand on a terrain, and seeded landscapes made of them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from narcp_ros.core.state import Floats, Vector
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.terrain import LEVEL, Terrain

ROOTS_M = 1.0  # under the ground, so that a slope leaves no gap
PATH_M, START_M = 0.8, 3.0  # left free of trunks, beside a path and round a start
Area = tuple[Vector, Vector]  # two opposite corners


def tree(
    at: Vector,
    height_m: float = 12.0,
    trunk_m: float = 0.25,
    crown_m: float = 2.0,
    terrain: Terrain = LEVEL,
) -> Landscape:
    """A trunk and a round crown of those radii. With no crown it is a pole."""
    x, y, z = terrain.standing(at)
    half_m = (height_m - crown_m + ROOTS_M) / 2
    crowns = [[x, y, z + height_m - crown_m, crown_m]] if crown_m else []
    trunks = [[x, y, z - ROOTS_M + half_m, trunk_m, half_m]]
    return Landscape(terrain, np.array(crowns), np.array(trunks))


def building(at: Vector, size: Vector, yaw_rad: float = 0.0, terrain: Terrain = LEVEL) -> Landscape:
    """`size` is its length, its width, and its height above the ground at its centre."""
    (x, y, z), (length_m, width_m, height_m) = terrain.standing(at), size
    corners = np.exp(1j * yaw_rad) * np.add.outer(
        [-length_m, length_m], [-1j * width_m, 1j * width_m]
    )
    lowest_z = terrain.height_m(x + corners.real / 2, y + corners.imag / 2).min()
    half_m = (z + height_m - min(z, lowest_z) + ROOTS_M) / 2
    box = [x, y, z + height_m - half_m, length_m / 2, width_m / 2, half_m, yaw_rad]
    return Landscape(terrain, boxes=np.array(box))


def wall(
    start: Vector, end: Vector, height_m: float, thickness_m: float = 0.4, terrain: Terrain = LEVEL
) -> Landscape:
    """It overshoots each end by half its thickness, so that walls which meet leave no gap."""
    east, north = end[0] - start[0], end[1] - start[1]
    size = (math.hypot(east, north) + thickness_m, thickness_m, height_m)
    middle = (start[0] + east / 2, start[1] + north / 2)
    return building(middle, size, math.atan2(north, east), terrain)


def ball(at: Vector, radius_m: float) -> Landscape:
    return Landscape(spheres=np.array([*at, radius_m]))


def wood(
    seed: int,
    spacing_m: float = 5.0,
    area: Area = ((5.0, -25.0), (65.0, 25.0)),
    *,
    height_m: float = 14.0,
    crown_m: float = 2.0,
    paths: Sequence[Sequence[Vector]] = (),
    starts: Sequence[Vector] = (),
    terrain: Terrain = LEVEL,
) -> Landscape:
    """One tree to each square of `spacing_m`, somewhere in it, with sizes that vary by a fifth.

    Those that would stand on one of the targets' `paths`, or by a drone's start, are left out.
    """
    rng, corners = np.random.default_rng(seed), np.array(area, dtype=float)[:, :2]
    low, counts = corners.min(axis=0), np.ptp(corners, axis=0) / spacing_m
    squares = np.indices(np.maximum(counts.round(), 1).astype(int).tolist()).reshape(2, -1).T
    places = low + spacing_m * (squares + rng.uniform(0.15, 0.85, squares.shape))
    sizes = rng.uniform(0.8, 1.2, (len(places), 3)) * (height_m, 0.25, crown_m)
    free = np.ones(len(places), dtype=bool)
    for lines, margin_m in ((paths, PATH_M), ([[start] for start in starts], START_M)):
        for line in lines:
            free &= _beside_m(places, line) > margin_m + sizes[:, 1]
    trees = [
        tree(places[k], sizes[k, 0], sizes[k, 1], sizes[k, 2], terrain)
        for k in np.flatnonzero(free)
    ]
    return Landscape(terrain).joined(*trees)


def street(seed: int, length_m: float = 80.0, width_m: float = 14.0) -> Landscape:
    """Runs east from x = 0 along y = 0, between houses with gaps and lamp posts at the kerbs."""
    rng, parts = np.random.default_rng(seed), []
    for side in (-1, 1):
        x = rng.uniform(0, 4)
        while x < length_m:
            size = rng.uniform((8, 8, 6), (16, 12, 18))
            parts.append(building((x + size[0] / 2, side * (width_m + size[1]) / 2), size))
            x += size[0] + rng.uniform(1, 8)
        for x in np.arange(rng.uniform(8, 20), length_m, 20.0):
            parts.append(tree((x, side * (width_m / 2 - 1.5)), 7.0, 0.12, 0.0))
    return Landscape().joined(*parts)


def hillside(seed: int, slope: float = 0.3, trees: bool = True) -> Landscape:
    """Level up to x = 10. It then rises eastwards for 40 m, is level for 10 m, and falls again."""
    rng, top_m = np.random.default_rng(seed), 40 * slope
    knolls = rng.uniform((15, -25, 8, 1.5), (95, 25, 14, 3.5), (3, 4))
    profile = ((10.0, 0.0), (50.0, top_m), (60.0, top_m), (100.0, 0.0))
    terrain = Terrain(profile, hills=tuple(map(tuple, knolls.tolist())))
    if not trees:
        return Landscape(terrain)
    area, path = ((15, -30), (105, 30)), [(0, 0), (110, 0)]
    return wood(seed, 15.0, area, height_m=9.0, paths=[path], terrain=terrain)


def blind_alley(seed: int, height_m: float = 30.0) -> Landscape:
    """Opens towards the origin at x = 8. It is 7 to 12 m wide about y = 0, and ends by x = 30."""
    rng = np.random.default_rng(seed)
    end_m, half_m, y = rng.uniform((20, 3.5, -1), (30, 6, 1))
    corners = [(8, y + half_m), (end_m, y + half_m), (end_m, y - half_m), (8, y - half_m)]
    return Landscape().joined(*(wall(start, end, height_m) for start, end in pairwise(corners)))


def _beside_m(places: Floats, line: Sequence[Vector]) -> Floats:
    """From each place to a line through points, seen from above."""
    points = np.array([complex(point[0], point[1]) for point in line])
    runs = np.diff(points, append=points[-1])
    offsets = (places[:, 0] + 1j * places[:, 1])[:, None] - points
    shares = np.clip((offsets * runs.conj()).real / np.maximum(abs(runs) ** 2, 1e-12), 0, 1)
    beside_m: Floats = abs(offsets - shares * runs).min(axis=1)
    return beside_m
