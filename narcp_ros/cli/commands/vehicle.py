"""Start the policy and a bridge for a real vehicle, both disabled, until Ctrl-C.

It starts what mavlink.launch.py, mavros.launch.py and px4_dds.launch.py do, and needs no `ros2`.
"""

import argparse
import logging
import os
from typing import Any

from narcp_ros import nodes
from narcp_ros.tools.vehicle.plan import ARGUMENTS, BRIDGES, vehicle_environment, vehicle_nodes
from narcp_ros.tools.vehicle.run import run_nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bridge", choices=BRIDGES, default="mavlink", help="(default: mavlink)")
    for name, about in ARGUMENTS.items():
        alone: dict[str, Any] = {"nargs": "?", "const": "true"} if name == "network" else {}
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, default="", metavar="...", help=about, **alone)
    parser.add_argument(
        "--no-record", dest="record", action="store_const", const="false", help="do not record"
    )


def run(args: argparse.Namespace) -> int:
    given = {name: getattr(args, name) for name in ARGUMENTS}
    planned, environment = vehicle_nodes(args.bridge, given), vehicle_environment(given)
    nodes.require_ros()
    log = logging.getLogger(__name__)
    if planned[0].name == "recorder":
        log.info("Recording in %s.", planned[0].parameters["directory"])
    if environment.get("ROS_LOCALHOST_ONLY") == "1" != os.environ.get("ROS_LOCALHOST_ONLY"):
        log.info("ROS keeps to this computer; export ROS_LOCALHOST_ONLY=1 in its other terminals.")
    elif environment != os.environ:
        log.info("ROS keeps to this computer; --network would let it reach others.")
    return run_nodes(planned, args.namespace, environment)
