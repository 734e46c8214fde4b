"""`narcp eval --scenario road`: a pilot's scores beside those of a PD tuned for each vehicle."""

import argparse
from typing import Any

from narcp_ros.core.vehicle import Vehicle
from narcp_ros.evaluation.road import VEHICLES, evaluate_road
from narcp_ros.policy.arguments import pilot_from
from narcp_ros.support.console import emit, printable
from narcp_ros.support.errors import NarcpError


def run(args: argparse.Namespace, vehicle: Vehicle | None, subtask: str | None) -> None:
    given = {
        "--standoff": args.standoff,
        "--target-path": args.target_path,
        "--safety": args.safety,
        "--sim": args.sim.strip().lower() != "builtin",
        "--task": subtask,
    }
    if unwanted := [option for option, value in given.items() if value]:
        raise NarcpError(f"The road has its own order and world; leave out {', '.join(unwanted)}.")
    pilot, count = pilot_from(args, args.seed), args.episodes or VEHICLES
    result = {
        **{key: vars(args)[key] for key in ("policy", "scenario", "seed", "vehicle")},
        "episodes": count,
        "engine": pilot.engine,
        **evaluate_road(pilot, count, args.seed, vehicle),
    }
    emit(args, result, _describe(result))


def _describe(result: dict[str, Any]) -> str:
    def cell(spread: dict[str, float] | None) -> str:
        return f"{spread['median']:10.2f}{spread['worst']:8.2f}" if spread else ""

    control, count = result["control"], result["episodes"]
    flights = f"flights of {result['vehicle']}" if result["vehicle"] else "drawn vehicles"
    rows = {"road error, m": "road_m", "dash, s": "dash_s", "overshoot, m": "overshoot_m"}
    return "\n".join(
        [
            printable(f"{result['policy']}: {count} {flights}, seed {result['seed']}"),
            f"{'':16}{'the pilot':>18}{'the tuned PD':>18}{'their ratio':>18}",
            f"{'':16}" + 3 * f"{'median':>10}{'worst':>8}",
            *(
                f"  {label:14}{cell(result[key])}{cell(control[key])}"
                + cell(result["ratio"].get(key.partition("_")[0]))
                for label, key in rows.items()
            ),
            f"  {'never settle':14}{result['never_settle']:10}{control['never_settle']:18}",
        ]
    )
