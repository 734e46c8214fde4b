"""Breaches of each boundary by hostile pilots, on each vehicle. Prints a line of JSON for each."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

from narcp_ros.core.fleet import NAMED
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.evaluation.hostile import arena_for, least_clearance_m
from narcp_ros.evaluation.resuming import kept
from narcp_ros.safety import boundaries
from narcp_ros.support.console import whole_number

BATCH = 2000


def fly(name: str, count: int, seed: int, targets: int, filtered: bool) -> list[list[float]]:
    vehicle = read_vehicle(name)
    limits = arena_for(vehicle)
    return least_clearance_m(
        count, seed, limits, vehicle, filtered=filtered, targets=targets
    ).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--targets", type=whole_number(1), default=3, help="the most in an episode")
    parser.add_argument("--vehicles", nargs="+", default=list(NAMED), metavar="NAME")
    parser.add_argument("--unfiltered", action="store_true", help="the control: no filter")
    parser.add_argument(
        "--keep", type=Path, help="a folder for each batch's result, to resume from"
    )
    args = parser.parse_args()
    for name in args.vehicles:
        batches = []
        for first in range(0, args.episodes, BATCH):
            count, seed = min(BATCH, args.episodes - first), args.seed * args.episodes + first
            batch = (count, seed, args.targets, not args.unfiltered)
            label = "-".join([Path(name).stem, *map(str, batch)])
            batches.append(kept(args.keep, label, partial(fly, name, *batch)))
        result = {"vehicle": name, "episodes": args.episodes, "filtered": not args.unfiltered}
        for reason, clearance in zip(boundaries.REASONS, np.hstack(batches), strict=True):
            least_m = round(float(clearance.min()), 3)
            result[reason.name.lower()] = {
                "breaches": int((clearance < 0).sum()),
                "least_m": least_m,
            }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
