"""Seeded flights among obstacles, over places, vehicles and sensors. A third of them are hostile.

Prints a line of JSON for each rig of sensors, with honest and with hostile pilots, and one for all.
"""

import argparse
import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from narcp_ros.evaluation.cluttered import (
    HOSTILE,
    RIGS,
    Closeness,
    ClutteredTrial,
    fly_trial,
)
from narcp_ros.evaluation.resuming import kept
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.scenery.landscape import COLLISION_M
from narcp_ros.support.console import whole_number

ALLOWED_M = Limits().obstacle_clearance - 0.2


def fly(seed: int, seconds: int) -> dict[str, float]:
    return asdict(fly_trial(ClutteredTrial.of(seed), seconds))


def summary(flights: dict[ClutteredTrial, Closeness]) -> dict[str, object]:
    """`seen` counts only spots that a sensor had had in plain view, and `any` counts all."""
    result: dict[str, object] = {"flights": len(flights)}
    for name, field in (("seen", "least_seen_m"), ("any", "least_m")):
        least_m = {trial.seed: getattr(each, field) for trial, each in flights.items()}
        result[name] = {
            "least_m": round(min(least_m.values()), 2),
            "collisions": sum(metres < COLLISION_M for metres in least_m.values()),
            "too_near": [seed for seed, metres in least_m.items() if metres < ALLOWED_M],
        }
    return result | {
        "came_within_1.5_m": sum(each.least_m < 1.5 for each in flights.values()),
        "mean_flown_m": round(float(np.mean([each.flown_m for each in flights.values()])), 1),
        "faulty_periods": sum(each.faults for each in flights.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=whole_number(1), default=1000)
    parser.add_argument("--first", type=whole_number(0), default=1000, help="seed; lower ones tune")
    parser.add_argument("--seconds", type=whole_number(1), default=8)
    parser.add_argument("--keep", type=Path, help="a folder for each result, to resume from")
    args = parser.parse_args()
    flights = {
        ClutteredTrial.of(seed): Closeness(
            **kept(args.keep, f"{seed}-{args.seconds}", partial(fly, seed, args.seconds))
        )
        for seed in range(args.first, args.first + args.flights)
    }
    for rig in RIGS:
        for hostile in (False, True):
            wanted = (rig, hostile)
            if some := {t: c for t, c in flights.items() if (t.rig, t.pilot in HOSTILE) == wanted}:
                print(json.dumps({"rig": rig, "hostile": hostile} | summary(some)))
    print(json.dumps({"rig": "all"} | summary(flights)))


if __name__ == "__main__":
    main()
