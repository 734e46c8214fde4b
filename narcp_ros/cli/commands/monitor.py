"""Watch a flight in the terminal: mode, errors, latency, prompts and diagnostics.

It only listens. Ctrl-C ends it.
"""

import argparse
import contextlib
import itertools
from typing import TYPE_CHECKING

from narcp_ros import nodes
from narcp_ros.support.console import add_json_argument, emit, positive_number
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.monitor.arguments import add_graph_arguments

if TYPE_CHECKING:
    from narcp_ros.nodes.watcher import Watcher

REFRESH_S = 0.25
PLAIN_REFRESH_S = 2.0  # into a pipe or a file, each view is appended


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_graph_arguments(parser)
    add("--once", action="store_true", help="wait for the policy node, print one view and end")
    add("--wait", type=positive_number, default=10.0, help="seconds, for --once (default: 10)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    nodes.require_ros()
    from rich.console import Console
    from rich.live import Live

    from narcp_ros.nodes.watcher import watching
    from narcp_ros.tools.monitor.view import render, snapshot

    console = Console()
    with watching(args.namespace, args.ros_args) as watcher:
        if args.once or args.json:
            _wait_for_policy(watcher, args.wait)
            shown = snapshot(watcher.listen(1.0))
            with console.capture() as screen:
                console.print(render(shown))
            emit(args, shown, screen.get().rstrip("\n"))
            return
        with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
            while not console.is_terminal:
                console.print(render(snapshot(watcher.listen(PLAIN_REFRESH_S))), "")
            with Live(console=console, auto_refresh=False) as live:
                while True:
                    live.update(render(snapshot(watcher.listen(REFRESH_S))), refresh=True)


def _wait_for_policy(watcher: "Watcher", seconds: float) -> None:
    for looks in itertools.count(1):
        survey = watcher.listen(REFRESH_S)
        if survey.row("control") and survey.settings:
            return
        if looks * REFRESH_S >= seconds:
            raise NarcpError(
                f"No policy node was heard in {survey.namespace} for {seconds:g} s; start one, "
                "and check --namespace and ROS_DOMAIN_ID."
            )
