"""Record simulator flights without ROS, as fast as they compute."""

import argparse
from contextlib import closing
from pathlib import Path

from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.policy.arguments import add_pilot_arguments
from narcp_ros.policy.baselines import for_vehicle
from narcp_ros.policy.loading import load_pilot
from narcp_ros.support.console import add_json_argument, emit, positive_number, whole_number
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused
from narcp_ros.tasks.flight.scenarios import STEP_S

MAX_SECONDS = 3600
MAX_STEPS = 2_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/recording"), help="a new folder for the bag")
    add_pilot_arguments(parser)
    add("--sample", action="store_true", help="draw actions from the probabilities, for PPO")
    add(
        "--noise", type=_share, default=0.0, help="on each action, as a share of its range (0 to 1)"
    )
    add("--varied-starts", action="store_true", help="start displaced, moving and facing anywhere")
    add("--scenario", help="as in `narcp eval` (default: straight)")
    add("--episodes", type=whole_number(1), default=20, help="how many (default: 20)")
    add("--seconds", type=positive_number, default=30.0, help="of each episode (default: 30)")
    add("--seed", type=whole_number(0), default=1000, help="default: 1000, apart from eval's 0")
    add("--sim", default="builtin", help="the simulator, as in `narcp eval` (default: builtin)")
    add("--vehicle", type=Path, metavar="NAME|FILE", help=VEHICLE_HELP)
    add_json_argument(parser)


def _share(text: str) -> float:
    value = 0.0 if text.strip("0.") == "" and "0" in text else positive_number(text)
    if value > 1:
        raise argparse.ArgumentTypeError(f"needs a number from 0 to 1, not {text!r}")
    return value


def run(args: argparse.Namespace) -> None:
    from narcp_ros.core.vehicle import NOMINAL
    from narcp_ros.core.vehicle_file import read_vehicle
    from narcp_ros.sim.registry import make_simulator
    from narcp_ros.tools.record import Plan, record_flights

    if not 1 <= args.seconds <= MAX_SECONDS or args.episodes > MAX_STEPS * STEP_S / args.seconds:
        raise NarcpError(
            f"An episode lasts 1 to {MAX_SECONDS} s, and a recording has at most {MAX_STEPS:,} "
            "steps; change --seconds or --episodes."
        )
    check_unused(args.out)
    steps = round(args.seconds / STEP_S)
    vehicle = read_vehicle(args.vehicle) if args.vehicle else NOMINAL
    options = {"engine": args.engine, "view": args.view, "actions": args.actions, "task": args.task}
    pilot = load_pilot(
        for_vehicle(args.policy, args.vehicle), **options, sample=args.sample, seed=args.seed
    )
    if args.sample and not pilot.sample:
        raise NarcpError(f"{pilot.name} has no probabilities to sample from; use --noise instead.")
    scenario = pilot.flight_task.changed(scenario=args.scenario).scenario
    plan = Plan(scenario, args.episodes, steps, args.seed, args.noise, args.varied_starts)
    with closing(make_simulator(args.sim, vehicle)) as simulator:
        record_flights(pilot, simulator, plan, args.out)
    result = {"recording": str(args.out), "episodes": args.episodes, "steps": args.episodes * steps}
    emit(args, result, f"Recorded {args.episodes} episode(s) of {steps} steps in {args.out}.")
