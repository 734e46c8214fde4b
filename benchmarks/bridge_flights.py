"""Scores of `narcp fly` on real firmware, through the MAVLink bridge and on true positions.

    python benchmarks/bridge_flights.py ardupilot:PATH px4:PATH

Every pilot flies the same plans. The flights are in real time, so keep the computer idle: one in
which the bridge had to stop, or the firmware fell behind, is reported and flown again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import product
from statistics import mean
from typing import Any

from narcp_ros.tools.processes import NARCP

TRIES = 3
MIN_REAL_TIME_FACTOR = 0.97


def fly(**options: object) -> dict[str, Any]:
    for _ in range(TRIES):
        with tempfile.TemporaryDirectory() as folder:
            arguments = [f"--{name}={value}" for name, value in {**options, "out": folder}.items()]
            command = [*NARCP, "fly", *arguments, "--json"]
            done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        result = json.loads(done.stdout)
        if not result.get("settled"):
            raise SystemExit("Give a firmware's program, and more than 15 seconds.")
        settled = {f"settled_{name}": value for name, value in result["settled"].items()}
        figures = {"general": result["general"], "precise": result["precise"], **settled}
        if result["engaged_share"] == 1 and result["real_time_factor"] >= MIN_REAL_TIME_FACTOR:
            return {**figures, "disturbed": False}
        timing = {name: result[name] for name in ("engaged_share", "real_time_factor")}
        print(f"Disturbed: {options} {timing} {figures}", file=sys.stderr)
    return {**figures, "disturbed": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sims", nargs="+", help="ardupilot:PATH or px4:PATH")
    add("--policy", nargs="+", default=["wingman", "classical", "fast"])
    add("--scenario", nargs="+", default=["circle", "straight"])
    add("--flights", type=int, default=1, help="seeds 0 onwards, for each row")
    add("--seconds", type=float, default=60)
    args = parser.parse_args()
    for sim, scenario, policy in product(args.sims, args.scenario, args.policy):
        row = {"sim": sim, "scenario": scenario, "policy": policy}
        flights = [fly(**row, seed=seed, seconds=args.seconds) for seed in range(args.flights)]
        means = {name: round(mean(each[name] for each in flights), 2) for name in flights[0]}
        print(json.dumps({**row, **means, "flights": flights}), flush=True)


if __name__ == "__main__":
    main()
