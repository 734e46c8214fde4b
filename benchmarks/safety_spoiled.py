"""Hostile pilots on spoiled states, through the real estimator: breaches of the true separation.

Prints the totals so far, as a line of JSON, after each batch. Batches take the fleet in turn.
"""

import argparse
import json
from collections import defaultdict
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from narcp_ros.core.fleet import FLEET
from narcp_ros.evaluation.resuming import kept
from narcp_ros.evaluation.spoiled import FAULTS, HIDDEN, draw_feeds, hostile_clearance_m
from narcp_ros.support.console import whole_number

BATCH = 400


def fly(faults: list[str], vehicle: str, seed: int) -> list[list[float]]:
    rng = np.random.default_rng(seed)
    feeds = [draw_feeds(rng, fault) for fault in faults]
    return np.array(hostile_clearance_m(feeds, FLEET[vehicle], seed)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--hidden", action="store_true", help="only leaps too small to be seen")
    parser.add_argument(
        "--keep", type=Path, help="a folder for each batch's result, to resume from"
    )
    args = parser.parse_args()
    faults = cycle([HIDDEN] if args.hidden else FAULTS)
    clearances_m, shares = defaultdict(list), defaultdict(list)
    for first, vehicle in zip(range(0, args.episodes, BATCH), cycle(FLEET)):
        seed = args.seed * args.episodes + first
        names = [next(faults) for _ in range(min(BATCH, args.episodes - first))]
        label = f"{vehicle}-{len(names)}-{seed}-{names[0]}"
        flights = kept(args.keep, label, partial(fly, names, vehicle, seed))
        for name, clearance_m, share in zip(names, *flights, strict=True):
            clearances_m[name].append(clearance_m)
            shares[name].append(share)
        totals = {
            name: {
                "breaches": int(np.less(clearances, 0).sum()),
                "least_m": round(float(min(clearances)), 2),
                "within_1_m": int(np.less(clearances, 1).sum()),
                "flown": round(float(np.mean(shares[name])), 2),
            }
            for name, clearances in clearances_m.items()
        }
        print(json.dumps({"episodes": first + len(names), **totals}), flush=True)


if __name__ == "__main__":
    main()
