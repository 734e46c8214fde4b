"""Scores of `narcp fly` through the MAVLink bridge and the stand-in autopilot, as each firmware.

The stand-in's two estimators have origins 100 m apart. `builtin` flies the same episodes without
MAVLink, which shows what the bridge costs.
"""

import argparse
import json
import statistics
import subprocess
import tempfile

from narcp_ros.tools.fly.processes import NARCP

SIMS = ("mavlink:px4", "mavlink:ardupilot", "builtin")
TARGETS = {"general": 95, "precise": 70}


def fly(policy: str, sim: str, seed: int, seconds: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = {"policy": policy, "sim": sim, "seed": seed, "seconds": seconds, "out": folder}
        arguments = [f"--{name}={value}" for name, value in options.items()]
        done = subprocess.run([*NARCP, "fly", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    result = json.loads(done.stdout)
    return {name: round(result[name], 1) for name in (*TARGETS, "rate_hz")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="fast")
    parser.add_argument("--flights", type=int, default=3, help="seeds 0 onwards, for each link")
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    result: dict[str, object] = {"policy": args.policy, "targets": TARGETS}
    for sim in SIMS:
        flights = [fly(args.policy, sim, seed, args.seconds) for seed in range(args.flights)]
        means = {name: round(statistics.mean(f[name] for f in flights), 1) for name in TARGETS}
        met = all(means[name] >= target for name, target in TARGETS.items())
        result[sim] = {**means, "met": met, "flights": flights}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
