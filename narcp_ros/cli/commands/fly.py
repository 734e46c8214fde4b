"""Fly a simulated pursuit, your orders or a scene, through ROS 2.

The simulator and the policy are separate processes.
"""

import argparse
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from narcp_ros import load_pilot, nodes
from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.policy.arguments import add_pilot_arguments
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.loading import FLYING_POLICY
from narcp_ros.recordings.formats.flights import (
    BAG_NAME,
    RESULT_NAME,
    map_of,
    timeline_of,
    truth_of,
)
from narcp_ros.scenes.cues import parse_script
from narcp_ros.sim.scenery.camera import RENDERED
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
from narcp_ros.tools.fly.autopilots import is_rendered
from narcp_ros.tools.fly.display import describe, fly_with_progress, title
from narcp_ros.tools.fly.episode import flight_task
from narcp_ros.tools.fly.plan import SIM_HELP, FlightPlan, split_names
from narcp_ros.tools.fly.rehearsal import rehearse
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.scenery_figures import scenery_figures
from narcp_ros.tools.fly.summary import legs_of, summarise
from narcp_ros.tools.sitl.programs import with_program

FORMAT_VERSION = 1  # keys are only ever added
BY_SIGHT = "park"  # the scene
MAX_RECORDED_HZ = 20.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_pilot_arguments(parser)
    parser.set_defaults(policy=FLYING_POLICY)
    add("--sample", action="store_true", help="draw actions from the probabilities, for PPO")
    add("--scene", metavar="NAME|FILE", help="a YAML file, or tour, park, wood, street or hillside")
    add("--scenario", help=f"{', '.join(SCENARIOS)} (default: straight)")
    add("--seed", type=whole_number(0), default=0, help="picks the episode (default: 0)")
    add("--standoff", type=positive_number, help="in metres (default: the scenario's)")
    add("--seconds", type=positive_number, help="to fly (default: the scene's, or 30)")
    add("--rate-hz", type=positive_number, default=10.0, help="of the commands (default: 10)")
    add("--sim", default="builtin", help=SIM_HELP)
    add("--firmware", metavar="PATH", help="your SITL program, with --sim ardupilot or --sim px4")
    add("--vehicle", type=Path, metavar="NAME|FILE", help=VEHICLE_HELP)
    add(
        "--order",
        action="append",
        default=[],
        metavar="[T:]WORDS",
        help="at T s, or 15 s after the last",
    )
    add("--targets", type=split_names, metavar="NAMES", help="with commas; all but the first hover")
    add("--tour", action="store_true", help="the same as --scene tour")
    add("--animation", type=Path, metavar="FILE", help="also write a GIF of the flight")
    add(
        "--record", type=Path, metavar="DIR", help="for the rosbag2 (default: OUT/bag, up to 20 Hz)"
    )
    add("--no-record", action="store_true", help="write no rosbag2 by default")
    add("--out", type=Path, metavar="DIR", help="for plot and logs (default: runs/fly-DATE-TIME)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("engine", "view", "actions", "sample")}
    if args.tour and args.scene:
        raise NarcpError("--tour is the scene `tour`; give --tour or --scene, not both.")
    if (args.scene, args.sim) == (BY_SIGHT, "builtin"):  # it cannot be flown without pictures
        args.sim = RENDERED
    out = args.out or _new_folder()
    check_unused(out)
    if args.animation and (args.animation.exists() or args.animation.suffix.lower() != ".gif"):
        raise NarcpError(f"{args.animation} exists or is no .gif; choose another --animation.")
    args.record = args.record or _default_bag(args, out)
    task = flight_task(args.task or _own_task(args.policy), args.scenario or "")
    own_task = None if task.name in BUILT_IN else task
    plan = FlightPlan(
        policy=args.policy,
        task=args.task or (task.name if own_task else ""),
        scene=_scene(args),
        scenario=args.scenario or "",
        seed=args.seed,
        standoff_m=args.standoff,
        rate_hz=args.rate_hz,
        sim=with_program(args.sim, args.firmware),
        vehicle=args.vehicle,
        record=args.record,
        pilot=options,
        targets=args.targets or (),
        orders=parse_script(args.order),
        pictures=out / "pictures" if args.animation and is_rendered(args.sim) else None,
    )
    scene = plan.scene_plan
    plan = replace(plan, seconds=args.seconds or scene.duration_s(task.steps * STEP_S))
    if args.record and out.resolve().is_relative_to(args.record.resolve()):
        raise NarcpError(f"A bag needs a folder to itself; try --record {out / 'bag'}.")
    nodes.require_ros()
    if scene.camera:
        _prepare_camera()
    # Loading here refuses a bad policy, and compiles a good one, before any process starts.
    pilot = load_pilot(args.policy, seed=args.seed, task=args.task, **options)
    rehearse(pilot, scene)

    interrupted = False
    with Flight(plan, out) as flight:
        try:
            fly_with_progress(flight, own_task)
        except KeyboardInterrupt:
            interrupted = True
    if not flight.log.rows:
        return INTERRUPTED
    summary = summarise(flight.log.rows, own_task)
    plain = [vars(row) for row in flight.log.rows]
    result = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(args, name) for name in ("policy", "seed", "sim")},
        "scenario": scene.name,
        **options,
        "engine": pilot.engine,
        "actions": pilot.actions if args.actions == "auto" else args.actions,
        "task": pilot.task.name,
        "complete": summary["seconds"] > plan.seconds - 1e-6 or summary.get("terminated", False),
        **summary,
        **scenery_figures(truth_of(plain), scene.landscape, timeline_of(plain)),
        "plot": str(out / "flight.png"),
        "animation": args.animation and str(args.animation),
        "recording": args.record and str(args.record),
    }
    write_json(out / RESULT_NAME, result)
    _draw(flight, result, own_task)
    emit(args, result, describe(result, task.score_units))
    return INTERRUPTED if interrupted else 0


def _scene(args: argparse.Namespace) -> str:
    """With a camera, the usual flight and the tour are the one by sight."""
    if is_rendered(args.sim) and not (args.scene or args.scenario or args.targets):
        return BY_SIGHT
    return "tour" if args.tour else args.scene or ""


def _default_bag(args: argparse.Namespace, out: Path) -> Path | None:
    """At higher rates the recorder would take time from the flight that is being measured."""
    wanted = not args.no_record and args.rate_hz <= MAX_RECORDED_HZ
    return out / BAG_NAME if wanted and find_spec("mcap") and find_spec("rosbags") else None


def _prepare_camera() -> None:
    """Here, so that what is missing is told before any process starts."""
    nodes.require_camera()
    from narcp_ros.perception.detr import load_detector
    from narcp_ros.sim.rendering.renderer import load_mujoco

    load_mujoco()
    load_detector()


def _own_task(policy: str) -> str:
    return "" if policy in BASELINES else open_bundle(policy).task.name


def _new_folder() -> Path:
    folder = first = Path("runs") / time.strftime("fly-%Y%m%d-%H%M%S")
    copy = 1
    while folder.exists():
        copy += 1
        folder = first.with_name(f"{first.name}-{copy}")
    return folder


def _draw(flight: Flight, result: dict[str, Any], task: FlightTask | None) -> None:
    from narcp_ros.tools.fly.plot import plot_flight
    from narcp_ros.tools.fly.scene_plot import animate, plot_scene

    rows, path = flight.log.rows, Path(result["plot"])
    plain, landscape = [vars(row) for row in rows], flight.plan.scene_plan.landscape
    truth, legs = truth_of(plain), legs_of(rows)
    if result["scored_by"] in ("pursuit", "task") and landscape.is_open:
        plot_flight(rows, title(result), 1e3 / flight.plan.rate_hz, path, task)
    else:
        plot_scene(truth, legs, title(result), path, landscape, map_of(plain))
    if result["animation"]:
        targets = flight.plan.scene_plan.targets
        colours = {name: each.attributes.get("colour", "") for name, each in targets.items()}
        animate(truth, legs, Path(result["animation"]), landscape, flight.plan.pictures, colours)
