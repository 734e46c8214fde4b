"""The command-line options that choose a pilot."""

import argparse

from narcp_ros.policy.loading import ACTIONS, ENGINES, VIEWS, load_pilot
from narcp_ros.policy.pilot import Pilot


def add_policy_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        default="fast",
        help="fast, full, a bundle's folder, or classical, oracle, random or hold (default: fast)",
    )


def add_pilot_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_argument(parser)
    parser.add_argument("--engine", choices=ENGINES, default="auto", help="what runs the model")
    parser.add_argument("--view", choices=VIEWS, default="joint", help="three prompts or one")
    parser.add_argument("--actions", choices=ACTIONS, default="discrete", help="kind of commands")


def pilot_from(args: argparse.Namespace, seed: int = 0) -> Pilot:
    return load_pilot(
        args.policy, engine=args.engine, view=args.view, actions=args.actions, seed=seed
    )
