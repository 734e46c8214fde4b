"""Run one ROS 2 node, as `ros2 run narcp_ros NAME` does."""

import argparse

from narcp_ros import nodes
from narcp_ros.nodes.names import NODES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default="policy", help=f"one of: {', '.join(NODES)}")
    # After a name, this takes the rest as it stands, with any `--` that ends ROS's arguments.
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="the rest goes to ROS, such as: -p policy:=classical -p standoff:=8",
    )


def run(args: argparse.Namespace) -> int:
    return nodes.start(args.name, args.rest or ["--ros-args", *args.ros_args])
