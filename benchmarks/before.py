"""Times a decision here and in an earlier checkout, by turns on the same states. Prints JSON.

The states come in the order of their flights, so the times include learning the vehicle.

git worktree add ../earlier 3e4277f
python benchmarks/before.py ../earlier --policy wingman classical
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from narcp_ros import load_pilot
from narcp_ros.tools.bench.timing import TURN_DECISIONS, encounters

# It uses only what every release has. A line of states goes in, and a line of times comes out.
WORKER = """
import json, sys, time
from narcp_ros import State, load_pilot
pilot = load_pilot(sys.argv[1])
for line in sys.stdin:
    times_ms = []
    for own, target, standoff_m in json.loads(line):
        own, target = State(**own), State(**target)
        started = time.perf_counter()
        pilot.decide(own, target, standoff_m)
        times_ms.append(1e3 * (time.perf_counter() - started))
    print(json.dumps(times_ms), flush=True)
"""


def start(checkout: Path, policy: str) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-c", WORKER, policy],
        cwd=checkout,
        env={**os.environ, "PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def compare(checkouts: dict[str, Path], policy: str, states: list) -> dict:
    times_ms = {name: [] for name in checkouts}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start(at, policy)) for name, at in checkouts.items()}
        for first in range(0, len(states), TURN_DECISIONS):
            for name, worker in workers.items():
                turn = states[first : first + TURN_DECISIONS]
                print(json.dumps(turn), file=worker.stdin, flush=True)
                times_ms[name] += json.loads(worker.stdout.readline())
    found = {  # the first turn warms up
        name: {f"p{p}": np.percentile(times[TURN_DECISIONS:], p) for p in (50, 99)}
        | {"mean": np.mean(times[TURN_DECISIONS:])}
        for name, times in times_ms.items()
    }
    return {**found, "times_as_fast": found["earlier"]["p50"] / found["now"]["p50"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("earlier", type=Path, help="the other checkout")
    parser.add_argument("--policy", nargs="+", default=["wingman"])
    parser.add_argument("--decisions", type=int, default=1000)
    args = parser.parse_args()
    if not (args.earlier / "narcp_ros/__init__.py").exists() or args.decisions < 1:
        parser.error("name a checkout of narcp_ros, and at least one decision")
    checkouts = {"earlier": args.earlier.resolve(), "now": Path(__file__).resolve().parents[1]}
    flown = encounters(
        load_pilot(args.policy[0]), None, args.decisions + TURN_DECISIONS, shuffled=False
    )
    states = [(vars(own), vars(target), standoff_m) for own, target, standoff_m in flown]
    print(json.dumps({name: compare(checkouts, name, states) for name in args.policy}, indent=2))


if __name__ == "__main__":
    main()
