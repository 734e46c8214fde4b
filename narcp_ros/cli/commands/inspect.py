"""Tell what a recording holds, and what of it is used and dropped."""

import argparse
from collections.abc import Iterator
from typing import Any

from narcp_ros.cli.recordings import add_recording_argument
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.legs import describe_legs, describe_pursuit
from narcp_ros.recordings.reading import warn
from narcp_ros.support.console import add_json_argument, emit, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    recording = read_recording(args.recording, quiet=True)
    for log in recording.logs:
        warn(log)  # what was assumed is among the notes
    summary = recording.summary()
    emit(args, summary, "\n".join(map(printable, _lines(summary))))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    for log in summary["logs"]:
        yield f"{log['path']}: {log['format']}"
        found = [
            f"{name} ({item['type']}): {item['count']:,}" for name, item in log["found"].items()
        ]
        for label, rows in (
            ("found", found),
            ("used", [f"{role}: {name}" for role, name in log["used"].items()]),
            ("dropped", [f"{why}: {n:,}" for why, n in log["dropped"].items()] or ["nothing"]),
            ("notes", log["notes"]),
        ):
            for index, row in enumerate(rows):
                yield f"  {'' if index else label:9}{row}"
    ordered = summary["scored_by"] == "orders"
    kind = "flight under orders" if ordered else summary["kind"]
    yield (
        f"A {kind}: {summary['episodes']} episode(s), "
        f"{summary['seconds']:.1f} s, {summary['steps']:,} steps, {summary['commands']:,} commands."
    )
    for pilot in summary["pilots"]:
        sampling = ", sampled" if pilot["sampled"] else ""
        yield f"Flown by {pilot['policy']}{sampling} (engine: {pilot['engine']})."
    yield from describe_legs(summary["legs"])
    if summary["scored_by"] != "pursuit":
        yield from describe_pursuit(summary["pursuit"])
    if scores := summary["scores"]:
        how = ", at the orders' places" if ordered else ""
        yield f"General {scores['general']:.1f}%, precise {scores['precise']:.1f}%{how}."
    if summary["kind"] == "pursuit":
        sampled = summary["sampled_decisions"]
        yield (
            f"In training: {sampled:,} steps for PPO, {summary['steps'] - sampled:,} for the "
            "all-candidate update."
        )
    else:
        yield "In training and `narcp eval --target-path`, it is a path for the target."
