"""The options that say where a drone's topics are."""

import argparse


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="/", help="of the drone's topics (default: /)")
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="last: -r OLD:=NEW for each remapped topic; a running policy node tells its own",
    )
