"""Fly a simulated pursuit through ROS 2, with simulator and policy as separate processes."""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from narcp_ros import load_pilot, nodes
from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.policy.arguments import add_pilot_arguments
from narcp_ros.support.console import (
    INTERRUPTED,
    add_json_argument,
    emit,
    positive_number,
    whole_number,
)
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused, write_json
from narcp_ros.tasks.flight.scenarios import SCENARIOS
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.plan import SIM_HELP, FlightPlan
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import errors, summarise

FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_pilot_arguments(parser)
    add("--sample", action="store_true", help="draw actions from the probabilities, for PPO")
    add("--scenario", default="straight", help=f"{', '.join(SCENARIOS)} (default: straight)")
    add("--seed", type=whole_number(0), default=0, help="picks the episode (default: 0)")
    add("--standoff", type=positive_number, help="in metres (default: the scenario's)")
    add("--seconds", type=positive_number, default=30.0, help="to fly (default: 30)")
    add("--rate-hz", type=positive_number, default=10.0, help="of the commands (default: 10)")
    add("--sim", default="builtin", help=SIM_HELP)
    add("--vehicle", type=Path, metavar="NAME|FILE", help=VEHICLE_HELP)
    add("--record", type=Path, metavar="DIR", help="also write a rosbag2 there")
    add("--out", type=Path, metavar="DIR", help="for plot and logs (default: runs/fly-DATE-TIME)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("engine", "view", "actions", "sample")}
    plan = FlightPlan(
        policy=args.policy,
        scenario=args.scenario,
        seed=args.seed,
        standoff_m=args.standoff,
        rate_hz=args.rate_hz,
        seconds=args.seconds,
        sim=args.sim,
        vehicle=args.vehicle,
        record=args.record,
        pilot=options,
    )
    out = args.out or _new_folder()
    check_unused(out)
    if args.record and out.resolve().is_relative_to(args.record.resolve()):
        raise NarcpError(f"A bag needs a folder to itself; try --record {out / 'bag'}.")
    nodes.require_ros()
    # Loading here refuses a bad policy, and compiles a good one, before any process starts.
    engine = load_pilot(args.policy, seed=args.seed, **options).engine

    interrupted = False
    with Flight(plan, out) as flight:
        try:
            _fly_with_progress(flight)
        except KeyboardInterrupt:
            interrupted = True
    if not flight.log.rows:
        return INTERRUPTED
    result = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(args, name) for name in ("policy", "scenario", "seed", "sim")},
        **options,
        "engine": engine,
        "complete": flight.log.rows[-1].time_s > plan.seconds - 1e-6,
        **summarise(flight.log.rows),
        "plot": str(out / "flight.png"),
        "recording": args.record and str(args.record),
    }
    write_json(out / "result.json", result)
    _plot(flight, result)
    emit(args, result, _describe(result))
    return INTERRUPTED if interrupted else 0


def _new_folder() -> Path:
    folder = first = Path("runs") / time.strftime("fly-%Y%m%d-%H%M%S")
    copy = 1
    while folder.exists():
        copy += 1
        folder = first.with_name(f"{first.name}-{copy}")
    return folder


def _fly_with_progress(flight: Flight) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    plan = flight.plan
    print(
        f"Flying {plan.policy} for {plan.seconds:g} s. To watch from another terminal:\n"
        f"  ROS_DOMAIN_ID={flight.domain} narcp monitor --namespace {flight.namespace}",
        file=sys.stderr,
    )
    console = Console(stderr=True)
    columns = (BarColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        task = progress.add_task("starting the nodes", total=plan.seconds)
        printed_s = 0.0

        def show(rows: Sequence[Row]) -> None:
            nonlocal printed_s
            if rows:
                line = _progress_line(rows[-1], plan.seconds)
                progress.update(task, completed=rows[-1].time_s, description=line)
                if not console.is_terminal and rows[-1].time_s >= printed_s + plan.seconds / 6:
                    printed_s += plan.seconds / 6
                    print(line, file=sys.stderr)
            progress.refresh()

        flight.run(show)


def _progress_line(row: Row, seconds: float) -> str:
    bearing, elevation, gap = errors([row])[0]
    return (
        f"{row.time_s:4.1f}/{seconds:g} s  bearing {bearing:+.2f}  "
        f"elevation {elevation:+.2f} rad  gap {gap:+.2f} m"
    )


def _plot(flight: Flight, result: dict[str, Any]) -> None:
    from narcp_ros.tools.fly.plot import plot_flight

    title = (
        "{policy} on {scenario}, {sim} simulator: general {general:.1f}%, precise {precise:.1f}%, "
        "{rate_hz:.1f} Hz"
    ).format(**result)
    plot_flight(flight.log.rows, title, 1e3 / flight.plan.rate_hz, Path(result["plot"]))


def _describe(result: dict[str, Any]) -> str:
    lines = [
        "{policy} on {scenario}, seed {seed}, {seconds:g} s"
        + ("" if result["complete"] else " (cut short)"),
        "  general    {general:.1f}%",
        "  precise    {precise:.1f}%  (both errors at once: {both_precise:.1f}%)",
        "  commands   {rate_hz:.2f} Hz, longest gap {max_gap_ms:.0f} ms",
    ]
    if result["fresh_share"] is not None:
        lines.append("  fresh      {fresh_share:.1%} of periods had a new decision on a new state")
    if result["latency_ms"]["p50"] is not None:
        lines.append("  latency    p50 {latency_ms[p50]:.2f} ms, p99 {latency_ms[p99]:.2f} ms")
    if result["real_time_factor"] < 0.95:
        lines.append("  simulator  {real_time_factor:.2f} times real time")
    lines.append("  plot       {plot}")
    if result["recording"]:
        lines.append("  recording  {recording}")
    return "\n".join(lines).format(**result)
