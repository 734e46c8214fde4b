"""The policy node's start time, command rate, CPU share and memory, at any rate of odometry."""

import argparse
import json
import time

import numpy as np
from nav_msgs.msg import Odometry
from policy_rig import Rig, private_rig

from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.state import State
from narcp_ros.policy.arguments import add_policy_argument
from narcp_ros.support.console import positive_number

WARM_UP_S = 10.0
CIRCLE_RADPS = 0.1
RADIUS_M = 20.0


def circling(time_s: float, lead_m: float) -> Odometry:
    """A drone on a circle, with its nose along it."""
    angle = CIRCLE_RADPS * time_s + lead_m / RADIUS_M
    position = (RADIUS_M * np.cos(angle), RADIUS_M * np.sin(angle), 30.0)
    velocity = RADIUS_M * CIRCLE_RADPS * np.array([-np.sin(angle), np.cos(angle), 0.0])
    state = State(position, velocity, angle + np.pi / 2, CIRCLE_RADPS)
    return odometry_from_state(state, stamp_at(time_s))


def feed(rig: Rig, seconds: float, rate_hz: float) -> int:
    """Publish both topics, with a gap that keeps changing. Returns how many pairs went out."""
    started_s, pairs = time.monotonic(), round(seconds * rate_hz)
    for pair in range(pairs):
        now_s = time.time()
        rig.own_topic.publish(circling(now_s, 0.0))
        rig.target_topic.publish(circling(now_s, 6.0 + np.sin(0.17 * now_s)))
        if pair % max(round(rate_hz / 200), 1) == 0:
            rig.spin_once(0.0)
        time.sleep(max(started_s + (pair + 1) / rate_hz - time.monotonic(), 0.0))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_policy_argument(parser)
    parser.add_argument("--seconds", type=positive_number, default=60.0)
    parser.add_argument("--odometry-hz", type=positive_number, default=50.0)
    args = parser.parse_args()
    with private_rig() as rig:
        timer = rig.node.create_timer(0.02, rig.publish_still_states)
        launched_s = time.monotonic()
        rig.start(policy=args.policy)
        rig.until(lambda: "Loaded" in rig.child.output, "the policy to load")
        loaded_s = time.monotonic() - launched_s
        rig.until(rig.is_flying, "flight")
        start_s = time.monotonic() - launched_s
        timer.cancel()
        feed(rig, WARM_UP_S, args.odometry_hz)
        rig.commands.clear()
        cpu_s, began_s, memory_mb, pairs = rig.cpu_s(), time.monotonic(), [rig.memory_mb()], 0
        for _ in range(10):
            pairs += feed(rig, args.seconds / 10, args.odometry_hz)
            memory_mb.append(rig.memory_mb())
        elapsed_s = time.monotonic() - began_s
        gaps_s = np.diff([arrival_s for arrival_s, _ in rig.commands])
        result = {
            "policy": args.policy,
            "seconds": round(elapsed_s, 1),
            "odometry_hz": round(pairs / elapsed_s, 1),
            "loaded_after_s": round(loaded_s, 2),
            "flying_after_s": round(start_s, 2),  # includes the middleware's discovery
            "command_hz": round(1 / gaps_s.mean(), 3),
            "longest_gap_ms": round(1e3 * gaps_s.max(), 1),
            "flying_share": float(np.mean([any(command.velocity) for _, command in rig.commands])),
            "share_of_one_core": round((rig.cpu_s() - cpu_s) / elapsed_s, 3),
            "memory_mb": [round(value, 1) for value in memory_mb],
            "memory_growth_mb": round(memory_mb[-1] - memory_mb[0], 2),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
