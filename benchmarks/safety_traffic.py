"""Breaches in seeded traffic, and how many the referee excuses. Prints JSON for each vehicle.

Batches take the default and the outdoor limits in turn, under orders and under hostile pilots.
"""

import argparse
import json
from collections import defaultdict
from functools import partial
from itertools import cycle, product
from pathlib import Path

from narcp_ros.core.fleet import FLEET
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.evaluation.resuming import kept
from narcp_ros.evaluation.traffic import SETTINGS, fly_traffic, limits_of
from narcp_ros.support.console import whole_number

BATCH = 500
PARTS = list(product(SETTINGS, ("orders", "hostile")))


def fly(name: str, setting: str, pilots: str, count: int, seed: int) -> dict[str, float]:
    vehicle = read_vehicle(name)
    verdicts = fly_traffic(count, seed, vehicle, limits_of(vehicle, setting), pilots == "hostile")
    breached = verdicts.clearance_m < 0
    return {
        "scenes": count,
        "evaded": int(verdicts.evaded.sum()),
        "excused": int((breached & ~verdicts.escapable).sum()),
        "unexcused": int(verdicts.escapable.sum()),
        "out_of_bounds": int((verdicts.bounds_m < 0).sum()),
        "depths_m": (-verdicts.clearance_m[verdicts.escapable]).round(2).tolist(),
    }


def total(batches: list[dict]) -> dict:
    sums = {name: sum(b[name] for b in batches) for name in batches[0] if name != "depths_m"}
    return {**sums, "depths_m": sorted(depth for b in batches for depth in b["depths_m"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=1)
    parser.add_argument("--vehicles", nargs="+", default=list(FLEET), metavar="NAME")
    parser.add_argument(
        "--keep", type=Path, help="a folder for each batch's result, to resume from"
    )
    args = parser.parse_args()
    results = defaultdict(partial(defaultdict, list))
    for first, part in zip(range(0, args.scenes, BATCH), cycle(PARTS)):
        for name in args.vehicles:
            batch = (name, *part, min(BATCH, args.scenes - first), args.seed * 10**6 + first)
            label = "-".join([Path(name).stem, *map(str, batch[1:])])
            results[name][" ".join(part)].append(kept(args.keep, label, partial(fly, *batch)))
    for name, parts in results.items():
        totals = {part: total(batches) for part, batches in parts.items()}
        print(json.dumps({"vehicle": name, **total(list(totals.values())), "parts": totals}))


if __name__ == "__main__":
    main()
