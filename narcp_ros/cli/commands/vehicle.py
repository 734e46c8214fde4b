"""Start the policy and a bridge for a real vehicle, both disabled, until Ctrl-C.

It starts what mavlink.launch.py, mavros.launch.py and px4_dds.launch.py do, and needs no `ros2`.
"""

import argparse

from narcp_ros import nodes
from narcp_ros.tools.vehicle.plan import ARGUMENTS, BRIDGES, vehicle_nodes
from narcp_ros.tools.vehicle.run import run_nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bridge", choices=BRIDGES, default="mavlink", help="(default: mavlink)")
    for name, about in ARGUMENTS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default="", metavar="...", help=about)


def run(args: argparse.Namespace) -> int:
    planned = vehicle_nodes(args.bridge, {name: getattr(args, name) for name in ARGUMENTS})
    nodes.require_ros()
    return run_nodes(planned, args.namespace)
