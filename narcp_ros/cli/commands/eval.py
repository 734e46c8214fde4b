"""Score a pilot on the benchmark, without ROS, as fast as it computes."""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from narcp_ros.core.fleet import VEHICLE_HELP
from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.policy.arguments import (
    TASK_OR_SUBTASK,
    add_pilot_arguments,
    pilot_from,
    take_subtask,
)
from narcp_ros.sim.registry import SIMULATOR_HELP, check_simulator, make_simulator
from narcp_ros.support.console import add_json_argument, emit, positive_number, whole_number
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Task
from narcp_ros.tasks.flight.scenarios import SCENARIOS, Scenario
from narcp_ros.tasks.station.holding import holding_for
from narcp_ros.tasks.station.scenarios import STATIONS

ROAD = ("road", "dash")  # two parts of one flight
EPISODES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pilot_arguments(parser, TASK_OR_SUBTASK)
    add = parser.add_argument
    add("--scenario", help=f"{', '.join([*SCENARIOS, *STATIONS, *ROAD])} (default: straight)")
    add("--episodes", type=whole_number(1), help="how many (default: 20, and 40 on the road)")
    add("--seed", type=whole_number(0), default=0, help="of the episodes (default: 0)")
    add("--standoff", type=positive_number, help="metres, in place of the scenario's")
    add("--sim", default="builtin", help=SIMULATOR_HELP)
    add("--vehicle", metavar="NAME|FILE", help=VEHICLE_HELP)
    add("--target-path", metavar="FILE", help="a vehicle's log for the target to fly")
    add("--safety", action="store_true", help="put the safety filter after the policy")
    add(
        "--bias-states",
        type=whole_number(0),
        default=256,
        help="visited states to measure the policy bias on; 0 skips it (default: 256)",
    )
    add(
        "--orders",
        metavar="FILE",
        help="score a table of orders instead; `test` is the shipped one",
    )
    add("--typed", action="store_true", help="with --orders: fly the meanings, without the reader")
    add("--quick", action="store_true", help="with --orders: fly only what is read otherwise")
    add_json_argument(parser)


def _scenario(args: argparse.Namespace, task: Task) -> Scenario | str | None:
    if not isinstance(task, FlightTask):
        options = ("standoff", "target_path", "safety", "vehicle")
        if given := [f"--{name.replace('_', '-')}" for name in options if vars(args)[name]]:
            raise NarcpError(f"The task {task.name} flies no drone; leave out {', '.join(given)}.")
        named: str | None = args.scenario
        return named
    scenario = task.changed(scenario=args.scenario).scenario
    args.scenario = scenario.name
    if args.standoff:
        scenario = replace(scenario, standoff=args.standoff)
    if args.target_path:
        from narcp_ros.recordings.reading import target_path

        path = target_path(args.target_path)
        scenario, args.target_path = replace(scenario, path=path), path.name
    return scenario


def _check_orders_options(args: argparse.Namespace) -> None:
    if args.orders is None:
        raise NarcpError("--typed and --quick are for a table of orders; add --orders FILE.")
    options = ("scenario", "standoff", "target_path", "safety", "task")
    if given := [f"--{name.replace('_', '-')}" for name in options if vars(args)[name]]:
        raise NarcpError(f"Each order has a scene of its own; leave out {', '.join(given)}.")


def run(args: argparse.Namespace) -> None:
    from narcp_ros.core.vehicle_file import read_vehicle
    from narcp_ros.evaluation import evaluate
    from narcp_ros.evaluation.benchmark import Flights
    from narcp_ros.evaluation.bias import VisitedStates, measure_bias
    from narcp_ros.policy.model_pilot import ModelPilot
    from narcp_ros.safety.filter import SafetyFilter
    from narcp_ros.safety.limits import Limits

    subtask = take_subtask(args)
    vehicle = read_vehicle(args.vehicle) if args.vehicle else NOMINAL
    check_simulator(args.sim, vehicle)
    has_orders = args.orders is not None or args.typed or args.quick
    if args.scenario in ROAD and not has_orders:
        from narcp_ros.cli import road_eval

        return road_eval.run(args, vehicle if args.vehicle else None, subtask)
    args.episodes = args.episodes or EPISODES
    if has_orders:
        _check_orders_options(args)
        from narcp_ros.cli import order_eval

        with closing(make_simulator(args.sim, vehicle)) as simulator:
            return order_eval.run(args, simulator)
    pilot = pilot_from(args, args.seed)
    task = pilot.task
    if holding := holding_for(task, args.scenario):
        pilot, task = pilot.for_places(), holding
    scenario = _scenario(args, task)
    if subtask and subtask not in pilot.task.subtasks:
        raise NarcpError(f"The task {pilot.task.name} has no part {subtask}; leave out --task.")
    limits = Limits.for_vehicle(vehicle)
    if isinstance(pilot.task, FlightTask) and pilot.task.touches_target:
        limits = replace(limits, min_separation=0.0)
    guard = partial(SafetyFilter, limits) if args.safety else None
    visited = VisitedStates(args.bias_states)
    states: list[int] = []

    def watch(flights: Flights) -> None:
        visited.add(flights)
        states.append(int(flights.live.sum()))

    with closing(make_simulator(args.sim, vehicle)) as simulator:
        started = time.perf_counter()
        scores = evaluate(
            pilot, scenario, subtask, args.episodes, args.seed, simulator, guard, watch
        )
        seconds = time.perf_counter() - started
    result = {
        **{key: vars(args)[key] for key in ("policy", "scenario", "episodes", "seed", "sim")},
        "target_path": args.target_path,
        "task": subtask or task.label,
        **{key: getattr(pilot, key) for key in ("engine", "view", "actions")},
        "update": pilot.bundle.manifest.training.update if isinstance(pilot, ModelPilot) else None,
        **scores,
        **measure_bias(pilot, visited),
        "states_per_s": sum(states) / seconds,
    }
    emit(args, result, _describe(result, pilot.task))


def _describe(result: dict[str, Any], task: Task) -> str:
    how = f" (trained by {result['update']}, engine {result['engine']})" if result["update"] else ""
    where = f"{result['scenario']}, " if result["scenario"] else ""
    where = f"the target flying {result['target_path']}, " if result["target_path"] else where
    lines = [
        f"{result['policy']}{how}: {result['task']} task, {where}"
        f"{result['episodes']} episodes of seed {result['seed']}"
    ]
    for name, ends in result["interval"].items():
        spread = f"  (95% interval {ends[0]:.1f} to {ends[1]:.1f})" if ends else ""
        unit = task.score_units.get(name, "")
        lines.append(f"  {name.replace('_', ' '):15}{result[name]:6.1f} {unit}{spread}")
    lines.append(f"  command change {result['command_change']:6.3f} a step")
    if result["policy_bias"] is not None:
        lines.append(
            f"  policy bias    {result['policy_bias']:6.3f} on the top 4 actions, "
            f"{result['policy_bias_all']:.3f} on all"
        )
    return "\n".join([*lines, f"  {result['states_per_s']:,.0f} states a second"])
