"""Show where a policy would have decided otherwise than the pilot of a recording.

Recorded clouds, depth pictures and scans are mapped again.
"""

import argparse
from typing import Any

from narcp_ros.cli.recordings import add_recording_argument
from narcp_ros.policy.arguments import add_pilot_arguments, pilot_from
from narcp_ros.policy.loading import ACTIONS, ENGINES, VIEWS
from narcp_ros.recordings import read_recording
from narcp_ros.support.console import add_json_argument, emit, printable, whole_number

OPTIONS = {"engine": ENGINES, "view": VIEWS, "actions": ACTIONS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_argument(parser)
    add_pilot_arguments(parser)
    parser.set_defaults(**dict.fromkeys((*OPTIONS, "policy")))
    parser.epilog = (
        "The policy defaults to wingman if that flew, and otherwise to fast. For the policy that "
        "flew, the engine, view and actions default to the flight's."
    )
    parser.add_argument("--list", type=whole_number(0), default=20, help="most differences to list")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.tools.replay import replay
    from narcp_ros.tools.replay_map import replay_map

    recording = read_recording(args.recording)
    mapped = replay_map(recording.logs[0])
    if mapped and not recording.episodes:
        emit(args, {"map": mapped}, _map_text(mapped, recording.start_s))
        return
    flyers = [episode.decisions.flyer for episode in recording.pursuit() if episode.decisions]
    args.policy = args.policy or (
        "wingman" if any(f.policy == "wingman" for f in flyers) else "fast"
    )
    flyer = next((flyer for flyer in flyers if flyer.policy == args.policy), None)
    for option, known in OPTIONS.items():
        flown = getattr(flyer, option, None)
        setattr(args, option, getattr(args, option) or (flown if flown in known else known[0]))
    result = replay(recording, pilot_from(args), args.list)
    if mapped:
        text = f"{_text(result)}\n{_map_text(mapped, recording.start_s)}"
        emit(args, {**result, "map": mapped}, text)
    else:
        emit(args, result, _text(result))


def _map_text(mapped: dict[str, Any], start_s: float) -> str:
    counts = ", ".join(f"{count:,} of {name}" for name, count in mapped["accepted"].items())
    lines = [f"Mapped again, with the {mapped['settings']} settings: {counts or 'nothing'}."]
    if (least_m := mapped["least_clearance_m"]) is not None:
        at_s = mapped["least_clearance_stamp_s"] - start_s
        lines.append(f"The drone came within {least_m:.2f} m of what is mapped, at {at_s:.1f} s.")
    if rejected := sum(mapped["rejected"].values()):
        lines += [f"{rejected:,} messages were unusable:", *(f"  {t}" for t in mapped["faults"])]
    return "\n".join(map(printable, lines))


def _text(result: dict[str, Any]) -> str:
    by_axis = ", ".join(
        f"{axis} {share:.1%}" for axis, share in result["agreement_by_axis"].items()
    )
    lines = [
        f"{result['policy']} differs from the recorded {result['compared_with']} at "
        f"{result['different_steps']:,} of {result['steps']:,} steps. Agreement: {by_axis}."
    ]
    lines += [printable("{time_s:10.2f}  {kind}: {text}".format(**row)) for row in result["orders"]]
    if result["differences"]:
        lines.append("  time (s)  axis         error     rate  recorded  replayed")
    for row in result["differences"]:
        lines.append(
            "{time_s:10.2f}  {axis:9}{error:+9.3f}{error_rate:+9.3f}"
            "{recorded:+10.2f}{replayed:+10.2f}".format(**row)
        )
    return "\n".join(lines)
