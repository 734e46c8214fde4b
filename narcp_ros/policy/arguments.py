"""The command-line options that choose a pilot."""

import argparse

from narcp_ros.policy.baselines import for_vehicle
from narcp_ros.policy.loading import ACTIONS, ENGINES, POLICY_HELP, VIEWS, load_pilot
from narcp_ros.policy.pilot import Pilot
from narcp_ros.support.errors import check_choice
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_ros.tasks.registry import TASK_HELP, registered, task_names

OWN_TASK = f"{TASK_HELP} (default: the policy's own)"
TASK_OR_SUBTASK = f"a part of the pursuit ({', '.join(SUBTASKS)}), or {OWN_TASK}"


def add_policy_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", default="fast", help=f"{POLICY_HELP} (default: %(default)s)")


def add_task_argument(parser: argparse.ArgumentParser, about: str = OWN_TASK) -> None:
    parser.add_argument("--task", help=about)


def add_pilot_arguments(parser: argparse.ArgumentParser, task_help: str = OWN_TASK) -> None:
    add_policy_argument(parser)
    add_task_argument(parser, task_help)
    parser.add_argument("--engine", choices=ENGINES, default="auto", help="what runs the model")
    parser.add_argument(
        "--view", choices=VIEWS, default="joint", help="a prompt for each axis, or one for all"
    )
    parser.add_argument("--actions", choices=ACTIONS, default="auto", help="kind of commands")


def pilot_from(args: argparse.Namespace, seed: int = 0) -> Pilot:
    return load_pilot(
        for_vehicle(args.policy, vars(args).get("vehicle")),
        engine=args.engine,
        view=args.view,
        actions=args.actions,
        seed=seed,
        task=args.task,
    )


def take_subtask(args: argparse.Namespace) -> str | None:
    """In `eval` and `bench`, --task may name a part of the pursuit instead of a task."""
    if args.task not in SUBTASKS:
        if args.task and ":" not in args.task and not registered(args.task):
            check_choice("task", args.task, [*SUBTASKS, *task_names(), "module:Class"])
        return None
    subtask: str = args.task
    args.task = None
    return subtask
