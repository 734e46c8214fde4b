"""Fly a simulated pursuit, or your orders, through ROS 2.

The simulator and the policy are separate processes.
"""

import argparse
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from narcp_ros import load_pilot, nodes
from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.policy.arguments import add_pilot_arguments
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.loading import FLYING_POLICY
from narcp_ros.recordings.formats.flights import BAG_NAME
from narcp_ros.safety.limits import Limits
from narcp_ros.scenes import cues as script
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
from narcp_ros.tools.fly.extra_targets import target_prefixes
from narcp_ros.tools.fly.ordered import Leg, follow_legs, rehearse, summarise_legs
from narcp_ros.tools.fly.plan import SIM_HELP, FlightPlan, split_names
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import summarise
from narcp_ros.tools.sitl.programs import with_program

FORMAT_VERSION = 1
MAX_RECORDED_HZ = 20.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_pilot_arguments(parser)
    parser.set_defaults(policy=FLYING_POLICY)
    add("--sample", action="store_true", help="draw actions from the probabilities, for PPO")
    add("--scenario", help=f"{', '.join(SCENARIOS)} (default: straight)")
    add("--seed", type=whole_number(0), help="picks the episode (default: 0)")
    add("--standoff", type=positive_number, help="in metres (default: the scenario's)")
    add("--seconds", type=positive_number, help="to fly (default: an episode, 30)")
    add("--rate-hz", type=positive_number, default=10.0, help="of the commands (default: 10)")
    add("--sim", default="builtin", help=SIM_HELP)
    add("--firmware", metavar="PATH", help="your SITL program, with --sim ardupilot or --sim px4")
    add("--vehicle", type=Path, metavar="NAME|FILE", help=VEHICLE_HELP)
    add("--order", action="append", default=[], metavar="[T:]WORDS", help="at T s; may repeat")
    add("--targets", type=split_names, metavar="NAMES", help="with commas between them")
    add("--tour", action="store_true", help="three named targets, and a few orders in words")
    add("--animation", type=Path, metavar="FILE", help="also write a GIF of the flight")
    add(
        "--record", type=Path, metavar="DIR", help="for the rosbag2 (default: OUT/bag, up to 20 Hz)"
    )
    add("--no-record", action="store_true", help="write no rosbag2 by default")
    add("--out", type=Path, metavar="DIR", help="for plot and logs (default: runs/fly-DATE-TIME)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("engine", "view", "actions", "sample")}
    if args.seed is None:
        args.seed = script.TOUR_SEED if args.tour else 0
    if args.tour:
        args.scenario = args.scenario or script.TOUR_SCENARIO
        args.targets, args.order = (
            args.targets or script.TOUR_TARGETS,
            args.order or script.TOUR_ORDERS,
        )
    cues = script.parse_script(args.order)
    out = args.out or _new_folder()
    check_unused(out)
    if args.animation and (args.animation.exists() or args.animation.suffix.lower() != ".gif"):
        raise NarcpError(f"{args.animation} exists or is no .gif; choose another --animation.")
    args.record = args.record or _default_bag(args, out)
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
        seconds=args.seconds or _usual_seconds(task, cues),
        sim=with_program(args.sim, args.firmware),
        vehicle=args.vehicle,
        record=args.record,
        pilot=options,
        targets=args.targets or (),
        orders=cues,
    )
    if args.record and out.resolve().is_relative_to(args.record.resolve()):
        raise NarcpError(f"A bag needs a folder to itself; try --record {out / 'bag'}.")
    nodes.require_ros()
    # Loading here refuses a bad policy, and compiles a good one, before any process starts.
    pilot = load_pilot(args.policy, seed=args.seed, task=args.task, **options)
    pilot.limits = limits = Limits()
    names = list(target_prefixes(plan.targets, plan.sim))
    orders = rehearse(pilot, cues, names, float(plan.episode().standoff_m(0.0)[0])) if cues else []

    interrupted = False
    with Flight(plan, out) as flight:
        try:
            fly_with_progress(flight, own_task)
        except KeyboardInterrupt:
            interrupted = True
    if not flight.log.rows:
        return INTERRUPTED
    summary = summarise(flight.log.rows, own_task)
    legs = follow_legs(flight.log.rows, cues, orders, limits) if cues else []
    if legs:
        summary.update(summarise_legs(legs, flight.log.rows))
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
        "animation": args.animation and str(args.animation),
        "recording": args.record and str(args.record),
    }
    write_json(out / "result.json", result)
    _draw(flight, result, own_task, legs)
    emit(args, result, describe(result, task.score_units))
    return INTERRUPTED if interrupted else 0


def _default_bag(args: argparse.Namespace, out: Path) -> Path | None:
    """At higher rates the recorder would take time from the flight that is being measured."""
    wanted = not args.no_record and args.rate_hz <= MAX_RECORDED_HZ
    return out / BAG_NAME if wanted and find_spec("mcap") and find_spec("rosbags") else None


def _usual_seconds(task: FlightTask, cues: Sequence[script.Cue]) -> float:
    last_s = cues[-1].time_s + script.UNTIMED_GAP_S if cues else 0.0
    return round(max(task.steps * STEP_S, last_s), 6)


def _own_task(policy: str) -> str:
    return "" if policy in BASELINES else open_bundle(policy).task.name


def _new_folder() -> Path:
    folder = first = Path("runs") / time.strftime("fly-%Y%m%d-%H%M%S")
    copy = 1
    while folder.exists():
        copy += 1
        folder = first.with_name(f"{first.name}-{copy}")
    return folder


def _draw(flight: Flight, result: dict[str, Any], task: FlightTask | None, legs: list[Leg]) -> None:
    from narcp_ros.tools.fly.plot import plot_flight
    from narcp_ros.tools.fly.scene_plot import animate, plot_scene

    rows, path = flight.log.rows, Path(result["plot"])
    if legs:
        plot_scene(rows, legs, title(result), path)
    else:
        plot_flight(rows, title(result), 1e3 / flight.plan.rate_hz, path, task)
    if result["animation"]:
        animate(rows, legs, Path(result["animation"]))
