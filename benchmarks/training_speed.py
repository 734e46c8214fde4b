"""States a CPU-second in training `fast`, here and in another checkout. Prints JSON.

    git worktree add ../release 4506c54 && python benchmarks/training_speed.py ../release

The two take turns, a round each, so that both meet the same load.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

# One round for each line that it is sent. It uses only names that the release has too.
WORKER = """
import sys, time
from accelerate import Accelerator
from narcp_ros.policy.bundle import open_bundle
from narcp_training.checkpoint import Position
from narcp_training.config import load_config
from narcp_training.trainer import Run

run, position = Run(load_config("fast"), Accelerator(), open_bundle("fast")), Position(config={})
for _ in sys.stdin:
    started = time.process_time()
    position, _ = run.train_round(position)
    print(run.round_states / (time.process_time() - started), flush=True)
"""


def worker(checkout):
    path = os.pathsep.join(map(str, (checkout, checkout / "training")))
    return subprocess.Popen(
        [sys.executable, "-c", WORKER],
        cwd=checkout,
        env={**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--rounds", type=int, default=3, help="to time, after one that warms up")
    args = parser.parse_args()
    checkouts = {"here": Path(__file__).resolve().parents[1], "other": args.other.resolve()}
    rates = {name: [] for name in checkouts}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(worker(path)) for name, path in checkouts.items()}
        for _ in range(1 + args.rounds):
            for name, process in workers.items():
                print(file=process.stdin, flush=True)
                rates[name].append(float(process.stdout.readline()))
    ratio = median(here / other for here, other in list(zip(*rates.values(), strict=True))[1:])
    print(json.dumps({"states_per_cpu_s": rates, "ratio": ratio}))


if __name__ == "__main__":
    main()
