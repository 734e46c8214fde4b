"""What the policy node's benchmarks share: the node as a process, and a ROS node to drive it."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from narcp_ros import Command, State
from narcp_ros.bridges.ros_messages import command_from_twist, odometry_from_state, stamp_at
from narcp_ros.tools.fly.isolation import private_environment, unused_domain
from narcp_ros.tools.processes import NARCP, Child, node_command

BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OWN = State((0.0, 0.0, 30.0))
TARGET = State((9.0, 2.0, 31.0))  # beyond the stand-off, so that any pursuit moves
PATIENCE_S = 120.0  # a first start may compile the engine


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.node = rclpy.create_node("rig")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.own_topic = self.node.create_publisher(Odometry, "uav/odom", BEST_EFFORT)
        self.target_topic = self.node.create_publisher(Odometry, "target/odom", BEST_EFFORT)
        self.commands: list[tuple[float, Command]] = []  # with steady times of arrival
        self.node.create_subscription(TwistStamped, "uav/cmd_vel", self._on_command, RELIABLE)
        self.child: Child

    def _on_command(self, message: TwistStamped) -> None:
        self.commands.append((time.monotonic(), command_from_twist(message)))

    def start(self, launcher: Sequence[str] = NARCP, **parameters: Any) -> None:
        arguments = node_command("policy", parameters)[len(NARCP) :]
        self.child = Child([*launcher, *arguments], self.folder / "policy.log")

    def leave_states_to_a_bridge(self) -> None:
        """It refuses to fly beside a second publisher."""
        self.node.destroy_publisher(self.own_topic)
        self.node.destroy_publisher(self.target_topic)

    def publish_still_states(self) -> None:
        stamp = stamp_at(time.time())
        self.own_topic.publish(odometry_from_state(OWN, stamp))
        self.target_topic.publish(odometry_from_state(TARGET, stamp))

    @property
    def command(self) -> Command:
        return self.commands[-1][1] if self.commands else Command()

    def is_flying(self) -> bool:
        return self.command != Command()

    def memory_mb(self) -> float:
        return float(psutil.Process(self.child.process.pid).memory_info().rss / 1e6)

    def cpu_s(self) -> float:
        return float(sum(psutil.Process(self.child.process.pid).cpu_times()[:2]))

    def spin_once(self, timeout_s: float) -> None:
        self._executor.spin_once(timeout_sec=timeout_s)

    def spin(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end_s, "the time to pass", seconds + PATIENCE_S)

    def until(self, done: Callable[[], Any], what: str, patience_s: float = PATIENCE_S) -> None:
        give_up_s = time.monotonic() + patience_s
        while not done():
            if time.monotonic() > give_up_s or self.child.process.poll() not in (None, -9):
                raise SystemExit(f"Gave up waiting for {what}. The node said:\n{self.child.output}")
            self.spin_once(0.05)


@contextmanager
def private_rig() -> Iterator[Rig]:
    """A rig in a ROS domain of its own, on this machine only."""
    environment = private_environment(unused_domain())
    os.environ.clear()
    os.environ.update(environment)
    with ExitStack() as ending:
        folder = ending.enter_context(tempfile.TemporaryDirectory())
        rclpy.init(args=[])
        ending.callback(rclpy.try_shutdown)
        rig = Rig(Path(folder))
        ending.callback(rig.node.destroy_node)
        ending.callback(lambda: hasattr(rig, "child") and rig.child.stop())
        yield rig
