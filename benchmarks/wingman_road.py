"""Pilots on the road, as one table. `wingman` also flies each vehicle a second time, and with its
description blanked, and wrong.

Each pilot's scores go to a JSON file in --out, and one that is already there is not flown again.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from wingman import Remembering

from narcp_ros import load_pilot
from narcp_ros.evaluation.road import VEHICLES, fly_pilot
from narcp_ros.evaluation.road_control import RoadControl, tune_for_road
from narcp_ros.evaluation.road_world import draw_cars, draw_road_vehicles, fly_road
from narcp_ros.support.console import Parser, run_guarded, whole_number
from narcp_ros.support.files import write_json
from narcp_ros.tasks.road import description

KINDS = ("later", "true", "blank", "wrong")
PILOTS = ("wingman", "wingman/later", "wingman/blank", "wingman/wrong", "classical", "hold")
HEAD = "| pilot | vehicles | `road`: median, worst | `dash`: median | overshoot, m | never settle |"


def descriptions(vehicles):
    """What a pilot is told in place of its estimate. The wrong one is the next vehicle's."""
    count = len(vehicles.delay_s)
    return {
        "true": description.describe(vehicles),
        "blank": description.undescribed(count),
        "wrong": description.describe(vehicles.take(np.roll(np.arange(count), -1))),
    }


def loaded(policy):
    pilot = load_pilot(policy, engine="int8")
    if pilot.engine != "none":
        pilot.runner = Remembering(pilot.runner)
    return pilot


@cache
def first_flights(policy, count):
    """The pilot as those flights leave it, and their scores."""
    pilot = loaded(policy)
    return pilot, fly_pilot(pilot, draw_road_vehicles(0, count), draw_cars(0, count), 0)


def fly(name, count):
    vehicles, cars = draw_road_vehicles(0, count), draw_cars(0, count)
    if name == "control":
        return fly_road(RoadControl(tune_for_road(vehicles)), vehicles, cars, 0)
    policy, _, kind = name.rpartition("/")
    if kind not in KINDS:
        return first_flights(name, count)[1]
    if kind == "later":
        return fly_pilot(first_flights(policy, count)[0], vehicles, cars, 0, first=False)
    pilot, told = loaded(policy), descriptions(vehicles)[kind]
    pilot.task.describe, pilot.learner.work = (lambda *_: told), (lambda _: None)
    return fly_pilot(pilot, vehicles, cars, 0)


def row(name, scores, control):
    count = len(scores["road_m"])
    road, dash = (np.divide(scores[key], control[key][:count]) for key in ("road_m", "dash_s"))
    if name == "control":
        road, dash = scores["road_m"], scores["dash_s"]
    return (
        f"| {name} | {count} | {np.median(road):.2f}, {max(road):.2f} | {np.median(dash):.2f} "
        f"| {max(scores['overshoot_m']):.2f} | {count - sum(scores['settled'])} |"
    )


def main():
    parser = Parser(description=__doc__)
    parser.add_argument("--pilots", nargs="*", default=PILOTS, help=f"POLICY[/{'|'.join(KINDS)}]")
    parser.add_argument("--vehicles", type=whole_number(1), default=VEHICLES)
    parser.add_argument("--out", type=Path, default=Path("runs/road-scores"))
    args = parser.parse_args()
    print(HEAD, "|---" * 6 + "|", sep="\n")
    found = {}
    for name in ("control", *args.pilots):
        count = max(VEHICLES, args.vehicles) if name == "control" else args.vehicles
        if not (path := args.out / f"{name.replace('/', '-')}-{count}.json").exists():
            scores = fly(name, count)
            write_json(path, {key: each.tolist() for key, each in vars(scores).items()})
        found[name] = json.loads(path.read_text())
        print(row(name, found[name], found["control"]), flush=True)


if __name__ == "__main__":
    sys.exit(run_guarded("wingman_road", main))
