"""A policy beyond the built-in vehicle: RotorPy, harder scenarios, and the Isaac Gym worker.

Prints JSON on standard output, and a table on standard error. The
worker runs against the test double, unless NARCP_ISAAC_PYTHON names a Python with Isaac Gym.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

from narcp_ros import load_pilot
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.arguments import add_policy_argument
from narcp_ros.policy.pilot import Pilot
from narcp_ros.sim.registry import make_simulator
from narcp_ros.sim.rotorpy import AIRFRAMES
from narcp_ros.support.console import Parser, run_guarded, whole_number
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import HARDER_SCENARIOS, SCENARIOS

ROOT = Path(__file__).resolve().parents[1]
DOUBLE = str(ROOT / "tests" / "sim" / "isaac_double" / "python")
RATES = ("general", "precise")
ROTORPY_SCENARIOS = ("straight", "circle", "gusts")

Row = dict[str, Any]


def score(pilot: Pilot, scenario: str, sim: str, args: argparse.Namespace) -> Row:
    with closing(make_simulator(sim)) as simulator:
        result = evaluate(
            pilot, SCENARIOS[scenario], episodes=args.episodes, seed=args.seed, simulator=simulator
        )
    return {name: result[name] for name in (*RATES, "interval")}


def both(rates: Row) -> str:
    return "{general:.1f} / {precise:.1f}".format(**rates)


def row_of(what: str, rates: Row) -> Row:
    return {"what": what, "policy": rates, "result": both(rates)}


def rotorpy_rows(args: argparse.Namespace) -> list[Row]:
    pilot = load_pilot(args.policy)
    return [
        row_of(f"RotorPy {frame}, `{name}`", score(pilot, name, f"rotorpy:{frame}", args))
        for frame in AIRFRAMES
        for name in ROTORPY_SCENARIOS
    ]


def harder_rows(args: argparse.Namespace) -> list[Row]:
    pilots, rows = (load_pilot(args.policy), load_pilot("classical")), []
    for scenario in HARDER_SCENARIOS:
        ours, classical = (score(pilot, scenario.name, "builtin", args) for pilot in pilots)
        rows.append({**row_of(f"built-in, `{scenario.name}`", ours), "classical": classical})
    return rows


def isaac_label() -> str:
    return "Isaac worker and double" if os.environ["NARCP_ISAAC_PYTHON"] == DOUBLE else "Isaac Gym"


def run(*arguments: object) -> str:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise NarcpError((done.stderr.splitlines() or [f"exit status {done.returncode}"])[-1])
    return done.stdout


def flight_rows(args: argparse.Namespace) -> list[Row]:
    flights = []
    for seed in range(args.seed, args.seed + args.flights):
        with tempfile.TemporaryDirectory() as out:
            options = ["--sim", "isaac", "--policy", args.policy, "--seed", seed, "--out", out]
            result = json.loads(run("-m", "narcp_ros", "fly", *options, "--json"))
        flights.append({name: result[name] for name in (*RATES, "rate_hz", "real_time_factor")})
    means = {name: fmean(flight[name] for flight in flights) for name in RATES}
    return [{**row_of(f"{isaac_label()}, ROS 2 flight", means), "flights": flights}]


def training_rows(args: argparse.Namespace) -> list[Row]:
    """From untrained weights, so --policy plays no part."""
    rows = []
    for label, sim, environments in (("RotorPy", "rotorpy", 16), (isaac_label(), "isaac", 64)):
        settings = {
            "sim": sim,
            "states": args.states,
            "rollout.environments": environments,
            "rollout.steps": 4,
            "rollout.collections": 128 // environments,
            "continuous.states": 0,
        }
        with tempfile.TemporaryDirectory() as out:
            changes = [f"--set={key}={value}" for key, value in settings.items()]
            run(ROOT / "training" / "train.py", "--out", out, "--seed", args.seed, *changes)
            lines = Path(out, "metrics.jsonl").read_text().splitlines()
        rewards = [json.loads(line)["reward"] for line in lines]
        rows.append(
            {
                "what": f"{label}, training with {environments} environments",
                "settings": settings,
                "reward_by_round": rewards,
                "result": f"reward {rewards[0]:.2f} to {rewards[-1]:.2f}",
            }
        )
    return rows


PARTS = {
    "rotorpy": rotorpy_rows,
    "harder": harder_rows,
    "flight": flight_rows,
    "training": training_rows,
}


def table(policy: str, rows: list[Row]) -> str:
    lines = [f"| what | `{policy}` | `classical` |", "|---|---|---|"]
    for row in rows:
        classical = both(row["classical"]) if "classical" in row else ""
        lines.append(f"| {row['what']} | {row['result']} | {classical} |")
    return "\n".join(lines)


def main() -> None:
    parser = Parser(description=__doc__)
    add_policy_argument(parser)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--episodes", type=whole_number(1), default=20, help="for each score (default: 20)")
    add("--flights", type=whole_number(1), default=3, help="through ROS 2 (default: 3)")
    add("--states", type=whole_number(1024), default=3072, help="to train on (default: 3072)")
    add("--seed", type=whole_number(0), default=0)
    args = parser.parse_args()
    os.environ.setdefault("NARCP_ISAAC_PYTHON", DOUBLE)
    rows = [row for part in args.parts for row in PARTS[part](args)]
    print(table(args.policy, rows), file=sys.stderr)
    print(json.dumps({**vars(args), "rows": rows}))


if __name__ == "__main__":
    sys.exit(run_guarded("robustness", main))
