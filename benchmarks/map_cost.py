"""The CPU time that a cloud costs the map and the filter, by its size, and the memory over an hour.

The drone flies down an endless wood at 5 m/s, as fast as the CPU can go. policy_clouds.py times
the whole way through ROS.
"""

import argparse
import json
import time
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import psutil

from narcp_ros.core.obstacles import Coverage
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Command, Commands, State
from narcp_ros.estimation.mapping.mapper import Mapper
from narcp_ros.estimation.mapping.sweep import Points, SensorPose, Sweep
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.rig import capture
from narcp_ros.sim.scenery.sensors import Lidar

PERIOD_S, SPEED_MPS, HEIGHT_M = 0.1, 5.0, 3.5
TILE_M, CLOUDS = 10.0, 20  # the wood repeats, and so do the clouds
WISH = Commands.of(Command((SPEED_MPS, 0.5, 0.0)))


def clouds_of(points: int) -> list[Points]:
    trees = [
        makers.tree((x + tile * TILE_M, y * side + side / 5))
        for tile in range(-3, 4)
        for side in (-1, 1)
        for x, y in ((1, 1.6), (6, 3), (3, 7), (8, 10), (2, 14), (7, 18))
    ]
    wood, rng = trees[0].joined(*trees[1:]), np.random.default_rng(0)
    lidar, clouds = Lidar(rays=(points // 30, 60), strays=0.001), []
    for x in np.arange(CLOUDS) * TILE_M / CLOUDS:
        taken = capture(lidar, wood, 0.0, (x, 0, HEIGHT_M), (0, 0, 0, 1), rng)
        returns = np.flatnonzero(np.isfinite(taken.ranges_m))
        chosen = np.sort(rng.choice(returns, points, replace=False))
        clouds.append(taken.points[chosen].astype(np.float32))
    return clouds


def periods(clouds: list[Points]) -> Iterator[tuple[float, float]]:
    """Yields each one's milliseconds in the map and in the filter."""
    mapper, guard, coverage = Mapper(), SafetyFilter(), Coverage(20.0, 360.0, 120.0)
    for index in count():
        now_s = index * PERIOD_S
        own = State((SPEED_MPS * now_s, 0.0, HEIGHT_M), (SPEED_MPS, 0.0, 0.0))
        scene, began_s = Scene.of(own, time_s=now_s), time.thread_time()
        pose = SensorPose.of(own.position)
        mapper.add(Sweep.from_points(now_s, pose, clouds[index % CLOUDS], coverage), scene)
        mapped_s = time.thread_time()
        guard.apply(mapper.onto(scene), WISH, PERIOD_S)
        yield 1e3 * (mapped_s - began_s), 1e3 * (time.thread_time() - mapped_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[30_000, 300_000])
    parser.add_argument("--minutes", type=int, default=0, help="of flight, with the first size")
    args = parser.parse_args()
    for points in args.points:
        flight = periods(clouds_of(points))
        spent_ms = np.array(list(islice(flight, 60, 460)))
        result: dict[str, object] = {"points": points}
        for name, each_ms in zip(("map", "filter"), spent_ms.T, strict=True):
            result[f"{name}_ms_p50_p99"] = np.percentile(each_ms, (50, 99)).round(1).tolist()
        if args.minutes and points == args.points[0]:
            marks = islice(flight, 0, args.minutes * 600 + 1, args.minutes * 100)
            result["rss_mb"] = [round(psutil.Process().memory_info().rss / 1e6, 1) for _ in marks]
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
