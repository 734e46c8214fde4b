"""States a second in training and evaluation, and how `narcp eval` scales. Prints JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TRAIN = Path(__file__).parents[1] / "training" / "train.py"
RUNS = {
    "fast": ["--set=states=768"],
    "fast without consistency": ["--set=states=768", "--set=consistency.weight=0"],
    "full": ["--config=full", "--set=states=128", "--set=rollout.collections=1"],
}


def measured(*words):
    """A command's JSON, its seconds and its peak memory."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, words), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return result, {"seconds": time.perf_counter() - started, "peak_mb": usage.ru_maxrss / 1024}


def main():
    results = {}
    for episodes in (5, 50):
        result, cost = measured(
            "-m", "narcp_ros", "eval", "--episodes", episodes, "--bias-states", 0
        )
        results[f"eval, {episodes} episodes"] = {"states_per_s": result["states_per_s"], **cost}
    for name, options in RUNS.items():
        with tempfile.TemporaryDirectory() as out:
            _, cost = measured(TRAIN, "--out", out, "--set=continuous.states=0", *options)
            rounds = Path(out, "metrics.jsonl").read_text().splitlines()[1:]  # the first warms up
        rate = median(json.loads(line)["states_per_s"] for line in rounds)
        results[f"train {name}"] = {"states_per_s": rate, "peak_mb": cost["peak_mb"]}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
