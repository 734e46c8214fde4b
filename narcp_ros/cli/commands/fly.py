"""Fly a simulated pursuit through ROS 2, with simulator and policy as separate processes."""

import argparse
import time
from pathlib import Path
from typing import Any

from narcp_ros import load_pilot, nodes
from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.policy.arguments import add_pilot_arguments
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.support.console import (
    INTERRUPTED,
    add_json_argument,
    emit,
    positive_number,
    whole_number,
)
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused, write_json
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tasks.registry import BUILT_IN
from narcp_ros.tools.fly.display import describe, fly_with_progress, title
from narcp_ros.tools.fly.episode import flight_task
from narcp_ros.tools.fly.plan import SIM_HELP, FlightPlan
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import summarise
from narcp_ros.tools.sitl.programs import with_program

FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_pilot_arguments(parser)
    add("--sample", action="store_true", help="draw actions from the probabilities, for PPO")
    add("--scenario", help=f"{', '.join(SCENARIOS)} (default: straight)")
    add("--seed", type=whole_number(0), default=0, help="picks the episode (default: 0)")
    add("--standoff", type=positive_number, help="in metres (default: the scenario's)")
    add("--seconds", type=positive_number, help="to fly (default: an episode, 30)")
    add("--rate-hz", type=positive_number, default=10.0, help="of the commands (default: 10)")
    add("--sim", default="builtin", help=SIM_HELP)
    add("--firmware", metavar="PATH", help="your SITL program, with --sim ardupilot or --sim px4")
    add("--vehicle", type=Path, metavar="NAME|FILE", help=VEHICLE_HELP)
    add("--record", type=Path, metavar="DIR", help="also write a rosbag2 there")
    add("--out", type=Path, metavar="DIR", help="for plot and logs (default: runs/fly-DATE-TIME)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("engine", "view", "actions", "sample")}
    task = flight_task(args.task or _own_task(args.policy), args.scenario or "")
    args.scenario = task.scenario.name
    own_task = None if task.name in BUILT_IN else task
    plan = FlightPlan(
        policy=args.policy,
        task=args.task or (task.name if own_task else ""),
        scenario=args.scenario,
        seed=args.seed,
        standoff_m=args.standoff,
        rate_hz=args.rate_hz,
        seconds=args.seconds or round(task.steps * STEP_S, 6),
        sim=with_program(args.sim, args.firmware),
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
    pilot = load_pilot(args.policy, seed=args.seed, task=args.task, **options)

    interrupted = False
    with Flight(plan, out) as flight:
        try:
            fly_with_progress(flight, own_task)
        except KeyboardInterrupt:
            interrupted = True
    if not flight.log.rows:
        return INTERRUPTED
    summary = summarise(flight.log.rows, own_task)
    result = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(args, name) for name in ("policy", "scenario", "seed", "sim")},
        **options,
        "engine": pilot.engine,
        "actions": pilot.actions if args.actions == "auto" else args.actions,
        "task": pilot.task.name,
        "complete": summary["seconds"] > plan.seconds - 1e-6 or summary.get("terminated", False),
        **summary,
        "plot": str(out / "flight.png"),
        "recording": args.record and str(args.record),
    }
    write_json(out / "result.json", result)
    _plot(flight, result, own_task)
    emit(args, result, describe(result, task.score_units))
    return INTERRUPTED if interrupted else 0


def _own_task(policy: str) -> str:
    return "" if policy in BASELINES else open_bundle(policy).task.name


def _new_folder() -> Path:
    folder = first = Path("runs") / time.strftime("fly-%Y%m%d-%H%M%S")
    copy = 1
    while folder.exists():
        copy += 1
        folder = first.with_name(f"{first.name}-{copy}")
    return folder


def _plot(flight: Flight, result: dict[str, Any], task: FlightTask | None) -> None:
    from narcp_ros.tools.fly.plot import plot_flight

    period_ms = 1e3 / flight.plan.rate_hz
    plot_flight(flight.log.rows, title(result), period_ms, Path(result["plot"]), task)
