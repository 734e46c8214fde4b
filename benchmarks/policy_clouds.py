"""From a cloud's stamp to the first command that uses it, through ROS, and the node's memory.

    python benchmarks/policy_clouds.py --points 30000 --seconds 60

The drone flies up and down a wood, whose clouds are cast beforehand. Each is stamped as it is sent.
"""

import argparse
import json
import math
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from policy_rig import RELIABLE, private_rig
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from narcp_ros import State
from narcp_ros.bridges.ros_messages import cloud_message, odometry_from_state, stamp_at
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.rig import capture
from narcp_ros.sim.scenery.sensors import Lidar

LAP_S, SWING_M, CLOUDS = 20.0, 6.0, 100
SETTLE_S = 8.0


def own_at(time_s: float) -> State:
    angle, rate = math.tau * time_s / LAP_S, math.tau / LAP_S
    return State((30 + SWING_M * math.sin(angle), 0, 3.5), (SWING_M * rate * math.cos(angle), 0, 0))


def clouds_of(points: int) -> list[PointCloud2]:
    """In the world's frame, so that they stay true whenever they are sent."""
    wood, rng, clouds = makers.wood(0, paths=[[(0, 0), (70, 0)]]), np.random.default_rng(0), []
    lidar = Lidar(rays=(points // 30, 60))  # over half of its rays return
    for x in np.linspace(30 - SWING_M, 30 + SWING_M, CLOUDS * 30_000 // (2 * points)):
        taken = capture(lidar, wood, 0.0, (x, 0, 3.5), (0, 0, 0, 1), rng)
        returns = rng.permutation(taken.points[np.isfinite(taken.ranges_m)])[:points]
        assert len(returns) == points
        clouds.append(cloud_message(Header(frame_id="map"), returns + taken.position))
    return clouds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=30_000)
    parser.add_argument("--seconds", type=float, default=60, help="the times are of the last 60")
    parser.add_argument("--policy", default="wingman")
    args = parser.parse_args()
    clouds, rows = clouds_of(args.points), {}
    with private_rig() as rig:
        topic = rig.node.create_publisher(PointCloud2, "obstacles/points", RELIABLE)

        def send_states() -> None:
            own, stamp = own_at(now_s := time.time()), stamp_at(now_s)
            rig.own_topic.publish(odometry_from_state(own, stamp))
            walker = State(np.add(own.position, (7, 0, -2)), own.velocity)
            rig.target_topic.publish(odometry_from_state(walker, stamp))

        def send_cloud() -> None:
            share = (own_at(now_s := time.time()).position[0] - 30 + SWING_M) / (2 * SWING_M)
            cloud = clouds[round(share * (len(clouds) - 1))]
            cloud.header.stamp = stamp_at(now_s)
            topic.publish(cloud)

        def keep(report: DiagnosticArray) -> None:
            for row in report.status:
                rows[row.name.partition(": ")[2]] = {pair.key: pair.value for pair in row.values}

        rig.node.create_subscription(DiagnosticArray, "/diagnostics", keep, 10)
        rig.node.create_timer(0.02, send_states)
        rig.node.create_timer(0.1, send_cloud)
        sensor = {"obstacle_sensors": "points", "obstacle_range": 20, "obstacle_view": [360, 120]}
        rig.start(policy=args.policy, order="follow distance=6 side=left height=2", **sensor)
        rig.until(rig.is_flying, "the first command")
        rig.spin(SETTLE_S)
        before, memory_mb, cpu_s = dict(rows), rig.memory_mb(), rig.cpu_s()
        rig.spin(args.seconds)

        def rise(row: str, name: str) -> int:
            return int(rows[row][name]) - int(before[row][name])

        result = {
            "points": args.points,
            "cloud_to_command_ms": {q: float(rows["obstacles"][f"{q}_ms"]) for q in ("p50", "p99")},
            "clouds_mapped": rise("obstacles", "points accepted"),
            "periods": rise("latency", "periods"),
            "fresh_periods": rise("latency", "fresh_decisions"),
            "memory_mb": [round(memory_mb), round(rig.memory_mb())],
            "cores": round((rig.cpu_s() - cpu_s) / args.seconds, 3),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
