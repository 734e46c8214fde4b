"""Breaches of each boundary by hostile pilots, on each vehicle. Prints a line of JSON for each."""

import argparse
import json

import numpy as np

from narcp_ros.core.fleet import NAMED
from narcp_ros.core.vehicle_file import read_vehicle
from narcp_ros.evaluation.hostile import arena_for, least_room_m
from narcp_ros.safety import boundaries
from narcp_ros.support.console import whole_number

BATCH = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--targets", type=whole_number(1), default=3, help="the most in an episode")
    parser.add_argument("--vehicles", nargs="+", default=list(NAMED), metavar="NAME")
    parser.add_argument("--unfiltered", action="store_true", help="the control: no filter")
    args = parser.parse_args()
    for name in args.vehicles:
        vehicle = read_vehicle(name)
        batches = [
            least_room_m(
                min(BATCH, args.episodes - first),
                args.seed * args.episodes + first,
                arena_for(vehicle),
                vehicle,
                filtered=not args.unfiltered,
                targets=args.targets,
            )
            for first in range(0, args.episodes, BATCH)
        ]
        result = {"vehicle": name, "episodes": args.episodes, "filtered": not args.unfiltered}
        for reason, room in zip(boundaries.REASONS, np.hstack(batches), strict=True):
            least_m = round(float(room.min()), 3)
            result[reason.name.lower()] = {"breaches": int((room < 0).sum()), "least_m": least_m}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
