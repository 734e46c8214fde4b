"""Hostile pilots on spoiled states, through the real estimator: breaches of the true separation.

Prints the totals so far, as a line of JSON, after each batch. Batches take the fleet in turn.
"""

import argparse
import json
from collections import defaultdict
from itertools import cycle

import numpy as np

from narcp_ros.core.fleet import FLEET
from narcp_ros.evaluation.spoiled import FAULTS, HIDDEN, draw_feeds, hostile_room_m
from narcp_ros.support.console import whole_number

BATCH = 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--hidden", action="store_true", help="only leaps too small to be seen")
    args = parser.parse_args()
    faults = cycle([HIDDEN] if args.hidden else FAULTS)
    rooms_m, shares = defaultdict(list), defaultdict(list)
    for first, vehicle in zip(range(0, args.episodes, BATCH), cycle(FLEET.values())):
        seed = args.seed * args.episodes + first
        rng = np.random.default_rng(seed)
        names = [next(faults) for _ in range(min(BATCH, args.episodes - first))]
        flights = hostile_room_m([draw_feeds(rng, name) for name in names], vehicle, seed)
        for name, room_m, share in zip(names, *flights, strict=True):
            rooms_m[name].append(room_m)
            shares[name].append(share)
        totals = {
            name: {
                "breaches": int(np.less(rooms, 0).sum()),
                "least_m": round(float(min(rooms)), 2),
                "within_1_m": int(np.less(rooms, 1).sum()),
                "flown": round(float(np.mean(shares[name])), 2),
            }
            for name, rooms in rooms_m.items()
        }
        print(json.dumps({"episodes": first + len(names), **totals}), flush=True)


if __name__ == "__main__":
    main()
