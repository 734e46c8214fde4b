"""Run one ROS 2 node, as `ros2 run narcp_ros NAME` does."""

import argparse

from narcp_ros import nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", default="policy", help=f"one of: {', '.join(nodes.node_names())}"
    )
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="the rest goes to ROS, such as: -p policy:=classical -p standoff:=8",
    )


def run(args: argparse.Namespace) -> int:
    return nodes.start(args.name, ["--ros-args", *args.ros_args])
