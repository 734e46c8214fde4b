"""Real-time flights after a target known only by positions: 5 Hz, 5 cm of noise, 100 ms late."""

import argparse
import json
import time
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseStamped
from policy_rig import BEST_EFFORT, Rig, private_rig

from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.state import Commands, Floats
from narcp_ros.policy.arguments import add_policy_argument
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.console import whole_number
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, SCENARIOS, STEP_S, draw_episodes
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.pursuit.scores import rates

TICK_S = 0.02
POSE_EVERY, LATE_BY, SCORE_EVERY = 10, 5, 5  # ticks
NOISE_M = 0.05


def fly(rig: Rig, policy: str, scenario: str, episode: int) -> Floats:
    """The true errors of one episode. The node's wait for its first position counts."""
    world = World(BuiltinSimulator(), draw_episodes(SCENARIOS[scenario], 0, 1, episode))
    rng = np.random.default_rng(episode)
    poses = rig.node.create_publisher(PoseStamped, "target/pose", BEST_EFFORT)
    rig.start(policy=policy, standoff=float(world.standoff_m[0]))
    rig.until(lambda: rig.commands and poses.get_subscription_count(), "the node")
    on_the_way: deque[PoseStamped] = deque()
    errors, started_s = [], time.time()
    for tick in range(round(EPISODE_STEPS * STEP_S / TICK_S)):
        stamp = stamp_at(started_s + tick * TICK_S)
        rig.own_topic.publish(odometry_from_state(world.own.one(), stamp))
        if tick % POSE_EVERY == 0:
            pose = PoseStamped()
            pose.header.stamp, pose.header.frame_id = stamp, "map"
            point = pose.pose.position
            point.x, point.y, point.z = rng.normal(world.target.position[0], NOISE_M).tolist()
            on_the_way.append(pose)
        if tick % POSE_EVERY == LATE_BY:
            poses.publish(on_the_way.popleft())
        command = rig.command
        while (left_s := started_s + (tick + 1) * TICK_S - time.time()) > 0:
            rig.spin_once(left_s)
        world.step(Commands.of(command), TICK_S)
        if (tick + 1) % SCORE_EVERY == 0:
            errors.append(world.errors()[0])
    return np.array(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_policy_argument(parser)
    parser.add_argument("--scenario", choices=("straight", "circle"), default="straight")
    parser.add_argument("--episodes", type=whole_number(1), default=4, help="of 30 s each")
    args = parser.parse_args()
    errors = []
    for episode in range(args.episodes):
        with private_rig() as rig:
            errors.append(fly(rig, args.policy, args.scenario, episode))
    scores = rates(np.stack(errors, axis=1))
    result = {name: round(float(values.mean()), 1) for name, values in scores.items()}
    print(json.dumps({**vars(args), **result, "general_each": scores["general"].round(1).tolist()}))


if __name__ == "__main__":
    main()
