"""Real-time ROS 2 flights: scores, timing, and what the policy node costs. Prints JSON.

python benchmarks/flight.py                               # 10 Hz, 30 s
python benchmarks/flight.py --rate-hz 100 --seconds 60
python benchmarks/flight.py --policy wingman --seconds 60 --orders   # one in words each second
python benchmarks/flight.py --seconds 600 --scenario circle --seed 1   # memory over 10 minutes
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from narcp_ros import load_pilot
from narcp_ros.scenes.cues import Cue
from narcp_ros.tools.fly.plan import FlightPlan
from narcp_ros.tools.fly.run import Flight
from narcp_ros.tools.fly.summary import summarise

SETTLED_SHARE = 0.2  # of the flight, after which buffers should have reached their size
ORDERS = (
    "could you follow it from {} metres behind and about 2 metres higher up please",
    "please circle it clockwise at {} metres and stay about 1 metre above it",
)


def each_second(seconds: float) -> tuple[Cue, ...]:
    return tuple(Cue(t, ORDERS[t % 2].format(4 + t % 7)) for t in range(int(seconds)))


def with_children_mb(node: psutil.Process) -> float:
    """The reader has a process of its own."""
    return sum(each.memory_info().rss for each in (node, *node.children())) / 1e6


def measure(plan: FlightPlan) -> dict:
    samples = []  # wall time, the policy node's memory (MB), and each node's CPU time
    start_to_flying_s = None

    def sample(rows):
        nonlocal start_to_flying_s
        if not rows or rows[-1].time_s > plan.seconds - 1:  # the nodes are about to end
            return
        nodes = {name: psutil.Process(child.process.pid) for name, child in flight.children.items()}
        if start_to_flying_s is None:
            # The episode starts with the first command that moves; the log is dated as written.
            started_s = log.stat().st_mtime - rows[-1].wall_s
            start_to_flying_s = started_s - flight.children["policy"].started_s
        cpu_s = {name: sum(node.cpu_times()[:2]) for name, node in nodes.items()}
        samples.append((time.monotonic(), with_children_mb(nodes["policy"]), cpu_s))

    with tempfile.TemporaryDirectory() as folder, Flight(plan, Path(folder)) as flight:
        log = Path(folder) / "flight.jsonl"
        flight.run(sample)
    (first_s, _, first_cpu_s), (last_s, _, last_cpu_s) = samples[0], samples[-1]
    memory_mb = np.array([memory for _, memory, _ in samples])
    return {
        "seed": plan.seed,
        **summarise(flight.log.rows),
        "readbacks": sum(len(row.readbacks) for row in flight.log.rows),
        "start_to_flying_s": start_to_flying_s,
        "policy_peak_mb": memory_mb.max(),
        "policy_growth_mb": memory_mb[-1] - memory_mb[int(SETTLED_SHARE * len(memory_mb))],
        "cores": {
            name: (last_cpu_s[name] - first_cpu_s[name]) / (last_s - first_s) for name in last_cpu_s
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--policy", default="fast")
    parser.add_argument("--scenario", default="straight")
    parser.add_argument("--sim", default="builtin")
    parser.add_argument("--rate-hz", type=float, default=10.0)
    parser.add_argument("--seconds", type=float, default=30.0, help="3 or more")
    parser.add_argument("--seed", type=int, nargs="+", default=[0], help="one flight for each")
    parser.add_argument("--orders", action="store_true", help="give one in words each second")
    args = parser.parse_args()
    if args.seconds < 3:
        parser.error("--seconds must be 3 or more")
    engine = load_pilot(args.policy).engine  # the start is timed with the engine cached
    load = os.getloadavg()[0]
    settings = {name: value for name, value in vars(args).items() if name != "seed"}
    plan = {**settings, "orders": each_second(args.seconds) if args.orders else ()}
    flights = [measure(FlightPlan(seed=seed, **plan)) for seed in args.seed]
    print(
        json.dumps(
            {**settings, "engine": engine, "load_before": load, "flights": flights}, indent=2
        )
    )


if __name__ == "__main__":
    main()
