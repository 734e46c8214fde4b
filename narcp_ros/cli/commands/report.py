"""Write a recording's paths, errors, latency, overrides and decisions as one HTML page."""

import argparse
import math

from narcp_ros.cli.recordings import add_output_arguments, add_recording_argument, check_output
from narcp_ros.recordings import read_recording
from narcp_ros.support.console import add_json_argument, emit
from narcp_ros.support.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_argument(parser)
    add_output_arguments(parser, "report.html", "the page to write")
    for option, default in (("from", 0.0), ("to", math.inf)):
        about = f"show {option} this many seconds after the start"
        parser.add_argument(
            f"--{option}", dest=f"{option}_s", type=float, default=default, help=about
        )
    parser.add_argument("--task", help="module:Class of a task of your own, for its rewards")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.tasks.registry import make_task
    from narcp_ros.tools.report.page import report_page

    check_output(args)
    recording = read_recording(args.recording, timing=True)
    task = make_task(args.task) if args.task else None
    write_text(args.out, report_page(recording, args.from_s, args.to_s, task))
    emit(args, {"report": str(args.out)}, f"Wrote {args.out}; open it in a browser.")
