"""Score a pilot on the benchmark, without ROS, as fast as it computes."""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.policy.arguments import add_pilot_arguments, pilot_from
from narcp_ros.sim.registry import SIMULATOR_HELP, check_simulator, make_simulator
from narcp_ros.support.console import add_json_argument, emit, positive_number, whole_number
from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS, SCENARIOS, Scenario, get_scenario
from narcp_ros.tasks.pursuit.scores import SUBTASKS, get_subtask


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pilot_arguments(parser)
    add = parser.add_argument
    add("--task", default="integrated", help=f"{', '.join(SUBTASKS)} (default: integrated)")
    add("--scenario", default="straight", help=f"{', '.join(SCENARIOS)} (default: straight)")
    add("--episodes", type=whole_number(1), default=20, help="of 30 s each (default: 20)")
    add("--seed", type=whole_number(0), default=0, help="of the episodes (default: 0)")
    add("--standoff", type=positive_number, help="metres, in place of the scenario's")
    add("--sim", default="builtin", help=SIMULATOR_HELP)
    add("--vehicle", metavar="FILE", help="lags and delay, as `narcp fit` writes them")
    add("--target-path", metavar="FILE", help="a vehicle's log for the target to fly")
    add("--safety", action="store_true", help="put the safety filter after the policy")
    add(
        "--bias-states",
        type=whole_number(0),
        default=256,
        help="visited states to measure the policy bias on; 0 skips it (default: 256)",
    )
    add_json_argument(parser)


def _scenario(args: argparse.Namespace) -> Scenario:
    scenario = get_scenario(args.scenario)
    if args.standoff:
        scenario = replace(scenario, standoff=args.standoff)
    if args.target_path:
        from narcp_ros.recordings import target_path

        scenario = replace(scenario, path=target_path(args.target_path))
    return scenario


def run(args: argparse.Namespace) -> None:
    from narcp_ros.core.vehicle_file import read_vehicle
    from narcp_ros.evaluation import evaluate
    from narcp_ros.evaluation.bias import VisitedStates, measure_bias
    from narcp_ros.policy.model_pilot import ModelPilot
    from narcp_ros.safety.filter import SafetyFilter
    from narcp_ros.safety.limits import Limits

    task, scenario = get_subtask(args.task), _scenario(args)
    vehicle = read_vehicle(args.vehicle) if args.vehicle else NOMINAL
    check_simulator(args.sim, vehicle)
    pilot = pilot_from(args, args.seed)
    guard = partial(SafetyFilter, Limits.for_vehicle(vehicle)) if args.safety else None
    visited = VisitedStates(args.bias_states)
    with closing(make_simulator(args.sim, vehicle)) as simulator:
        started = time.perf_counter()
        scores = evaluate(
            pilot, scenario, task, args.episodes, args.seed, simulator, guard, visited.add
        )
        seconds = time.perf_counter() - started
    result = {
        **{
            key: vars(args)[key]
            for key in ("policy", "task", "scenario", "episodes", "seed", "sim")
        },
        **{key: getattr(pilot, key) for key in ("engine", "view", "actions")},
        "update": pilot.bundle.manifest.training.update if isinstance(pilot, ModelPilot) else None,
        **scores,
        **measure_bias(pilot, visited),
        "states_per_s": args.episodes * EPISODE_STEPS / seconds,
    }
    emit(args, result, _describe(result))


def _describe(result: dict[str, Any]) -> str:
    how = f" (trained by {result['update']}, engine {result['engine']})" if result["update"] else ""
    lines = [
        f"{result['policy']}{how}: {result['task']} task, {result['scenario']}, "
        f"{result['episodes']} episodes of seed {result['seed']}"
    ]
    for name, ends in result["interval"].items():
        spread = f"  (95% interval {ends[0]:.1f} to {ends[1]:.1f})" if ends else ""
        lines.append(f"  {name.replace('_', ' '):15}{result[name]:6.1f} %{spread}")
    lines.append(f"  command change {result['command_change']:6.3f} a step")
    if result["policy_bias"] is not None:
        lines.append(
            f"  policy bias    {result['policy_bias']:6.3f} on the top 4 actions, "
            f"{result['policy_bias_all']:.3f} on all"
        )
    return "\n".join([*lines, f"  {result['states_per_s']:,.0f} states a second"])
