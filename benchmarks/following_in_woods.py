"""Follows a walker and a runner through seeded woods, with a lidar. Prints a line of JSON each."""

import argparse
import cmath
import json

import numpy as np

from narcp_ros.evaluation.flight import fly_scene
from narcp_ros.policy.loading import FLYING_POLICY, load_pilot
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.scenes.routes import Travelling, Waypoint
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.sensors import Lidar
from narcp_ros.support.console import whole_number
from narcp_ros.tasks.flight.targets import Target

TARGETS = {"walker": (2.0, 5.0), "runner": (5.0, 8.0)}  # m/s, and metres between trunks
START, CHEST_M = (-6.0, 0.0, 2.2), 1.2
SWERVE_RAD = 0.7  # either side of east, anew every few seconds


def plan_of(seed: int, speed_mps: float, spacing_m: float, args: argparse.Namespace) -> ScenePlan:
    rng, corners = np.random.default_rng(seed), [0j]
    end_m = speed_mps * args.seconds
    while corners[-1].real < end_m:
        leg_m = rng.uniform(2, 3) * max(speed_mps, 3.5)
        corners.append(corners[-1] + cmath.rect(leg_m, rng.uniform(-SWERVE_RAD, SWERVE_RAD)))
    path = [(corner.real, corner.imag) for corner in corners]
    area = np.array([np.min(path, axis=0) - (2, 20), np.max(path, axis=0) + 20])
    waypoints = [Waypoint((*at, CHEST_M), speed_mps) for at in path[1:]]
    return ScenePlan.of(
        START,
        orders=[f"0: {args.order}"],
        targets={"sam": Target(Travelling((0, 0, CHEST_M), waypoints, 3.0), {"kind": "person"})},
        landscape=makers.wood(seed, spacing_m, area, paths=[path], starts=[START]),
        sensors=(Lidar(),),
        vehicle=args.vehicle,
        seconds=args.seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default=FLYING_POLICY)
    parser.add_argument("--vehicle", default="")
    parser.add_argument("--order", default="follow distance=6 height=1")
    parser.add_argument("--woods", type=whole_number(1), default=8)
    parser.add_argument("--seed", type=whole_number(0), default=100, help="of the first wood")
    parser.add_argument("--seconds", type=whole_number(1), default=30)
    args = parser.parse_args()
    pilot = load_pilot(args.policy)
    for name, (speed_mps, spacing_m) in TARGETS.items():
        flights = []
        for seed in range(args.seed, args.seed + args.woods):
            flown = fly_scene(plan_of(seed, speed_mps, spacing_m, args), pilot, seed=seed)
            in_sight = 100 * flown.in_sight("sam").mean()
            flights.append((in_sight, flown.range_m("sam").max(), flown.clearance_m.min()))
        in_sight, range_m, clearance_m = np.transpose(flights)
        result = {
            "in_sight_percent": in_sight.mean(),
            "least_in_sight_percent": in_sight.min(),
            "greatest_range_m": range_m.max(),
            "least_clearance_m": clearance_m.min(),
        }
        figures = {key: round(float(value), 2) for key, value in result.items()}
        print(json.dumps({"target": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
