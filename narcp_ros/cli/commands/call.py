"""Switch something in a running node: narcp/enable, bridge/enable or bridge/engage.

It calls any std_srvs/SetBool service, as `ros2 service call` does, and exits with status 1 if the
node refuses.
"""

import argparse

from narcp_ros import nodes
from narcp_ros.support.console import add_json_argument, emit, printable

VALUES = {"true": True, "on": True, "false": False, "off": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", help="such as bridge/engage")
    parser.add_argument("value", type=str.lower, choices=VALUES)
    parser.add_argument("--namespace", default="/", help="of the drone's nodes (default: /)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    nodes.require_ros()
    from narcp_ros.nodes.switches import switch

    success, message = switch(args.namespace, args.service, VALUES[args.value])
    text = f"{'Accepted' if success else 'Refused'}. {printable(message)}".strip()
    emit(args, {"success": success, "message": message}, text)
    return 0 if success else 1
