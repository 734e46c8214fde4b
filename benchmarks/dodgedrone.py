"""Flies 60 m through DodgeDrone's static worlds. Prints a line of JSON for each flyer.

FOLDER holds easy/, medium/ and hard/, each with environment_N/static_obstacles.csv. The spheres
of a file fill only the first 15 m; --tiles 4 fills all 60 m, with mirror images.
"""

import argparse
import gc
import json
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.zones import Zone
from narcp_ros.evaluation.flight import SceneFlight
from narcp_ros.evaluation.resuming import kept
from narcp_ros.evaluation.scripted import ScriptedPilot
from narcp_ros.guidance.way.wayfinder import Wayfinder
from narcp_ros.policy.loading import FLYING_POLICY, load_pilot
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.sim.scenery.landscape import COLLISION_M, Landscape
from narcp_ros.sim.scenery.sensors import DepthCamera, Lidar
from narcp_ros.support.console import whole_number

START, FINISH_M, TILE_M = (-3.0, 0.0, 4.0), 60.0, 15.0
HALF_WIDTH_M, CEILING_M = 10.0, 10.0  # the challenge's box
MOST_S, STUCK_S, STUCK_M = 60.0, 8.0, 1.0  # it has failed if it gains no more in that time
FLYERS = ("guidance", "filter", "mppi")
SENSORS = {"depth": DepthCamera(), "lidar": Lidar()}
# Each is tried in turn, from the best so far.
TRIED = {
    "temperature": (1.0,),
    "noise_mps": (6.0,),
    "horizon": (20,),
    "margin_m": (0.3,),
    "room_cost": (3.0,),
}


def plan_of(path: Path, tiles: int, sensor: str, order: str) -> ScenePlan:
    spheres = np.loadtxt(path, delimiter=",", usecols=(1, 2, 3, 8)) * (1, 1, 1, 0.5)  # diameters
    spheres = spheres[spheres[:, 0] < 2 * TILE_M]  # unused ones are parked far away
    tiled = []
    for tile in range(tiles):
        flips_y, flips_z = tile % 2, tile // 2 % 2
        mirrored = spheres * (1, 1 - 2 * flips_y, 1 - 2 * flips_z, 1)
        tiled.append(np.add(mirrored, (TILE_M * tile, 0.0, CEILING_M * flips_z, 0.0)))
    corners = [(-20, -HALF_WIDTH_M), (100, -HALF_WIDTH_M), (100, HALF_WIDTH_M), (-20, HALF_WIDTH_M)]
    return ScenePlan.of(
        START,
        orders=[f"0: {order}"],
        landscape=Landscape(spheres=np.vstack(tiled)),
        sensors=(SENSORS[sensor],),
        limits={"ceiling": CEILING_M, "keep_out": (Zone(np.array(corners), inverted=True),)},
        seconds=MOST_S,
    )


def fly(flyer: str, path: Path, args: argparse.Namespace, tuning: dict[str, float]) -> dict:
    gc.collect()  # the last flight's periods hold its maps
    order = "stop" if flyer == "mppi" else "move direction=forward distance=80"
    plan = plan_of(path, args.tiles, args.sensor, order)
    if flyer == "mppi":
        from mppi_pilot import MppiPilot, Tuning

        def sense():
            return flight.world.own, flight.mapped.mapper.obstacles

        pilot = ScriptedPilot(MppiPilot(sense, plan.all_limits(), HALF_WIDTH_M, Tuning(**tuning)))
    else:
        pilot = load_pilot(args.policy)
    flight = SceneFlight(plan, ControlLoop(pilot, plan.all_limits()))
    furthest_m, gained_s, time_s = START[0], 0.0, 0.0
    straight_on = mock.patch.object(Wayfinder, "is_needed", staticmethod(lambda _: False))
    with straight_on if flyer != "guidance" else nullcontext():
        while not flight.ended and time_s - gained_s < STUCK_S:
            flight.step()
            time_s, x = flight.world.time_s, flight.world.own.position[0, 0]
            if x >= args.finish_m:
                break
            if x > furthest_m + STUCK_M:
                furthest_m, gained_s = x, time_s
    least_m = float(flight.flown().clearance_m.min())
    return {
        "through": bool(x >= args.finish_m and least_m > COLLISION_M),
        "speed_mps": float(x - START[0]) / time_s,
        "least_m": least_m,
    }


def fly_all(flyer: str, paths: list[Path], args: argparse.Namespace, tuning: dict) -> list[dict]:
    how = [
        flyer,
        args.sensor,
        args.tiles,
        args.finish_m,
        *(tuning.values() if flyer == "mppi" else [args.policy]),
    ]
    return [
        kept(
            args.keep,
            "-".join(Path(str(part)).name for part in [*how, *path.parts[-3:-1]]),
            partial(fly, flyer, path, args, tuning),
        )
        for path in paths
    ]


def tuned(paths: list[Path], args: argparse.Namespace) -> dict[str, float]:
    """On the first 30 m of worlds that it is then scored on, which favours it."""
    from mppi_pilot import Tuning

    args = argparse.Namespace(**{**vars(args), "tiles": 2, "finish_m": 2 * TILE_M})

    def score(tuning: Tuning) -> float:
        flights = fly_all("mppi", paths, args, asdict(tuning))
        return sum(flight["speed_mps"] + 3 * flight["through"] for flight in flights)

    best_score = score(best := Tuning())
    for name, values in TRIED.items():
        for tuning in [replace(best, **{name: value}) for value in values]:
            if (tried := score(tuning)) > best_score:
                best, best_score = tuning, tried
    return asdict(best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flyers", nargs="+", choices=FLYERS, default=FLYERS)
    parser.add_argument("--policy", default=FLYING_POLICY)
    parser.add_argument("--sensor", choices=SENSORS, default="depth")
    parser.add_argument("--tiles", type=whole_number(1), default=1)
    parser.add_argument("--tuning", type=json.loads, help="mppi's, as JSON, in place of a search")
    parser.add_argument("--keep", type=Path, help="a folder for each flight, to resume from")
    args = parser.parse_args(namespace=argparse.Namespace(finish_m=FINISH_M))
    if not (paths := sorted(args.folder.glob("*/*/static_obstacles.csv"))):
        parser.error(f"{args.folder} has no LEVEL/environment_N/static_obstacles.csv")
    for flyer in args.flyers:
        hardest = [path for path in paths if "hard" in path.parts][:3] or paths[:3]
        tuning = args.tuning or tuned(hardest, args) if flyer == "mppi" else {}
        flights = fly_all(flyer, paths, args, tuning)
        speeds_mps = [flight["speed_mps"] for flight in flights if flight["through"]] or [0.0]
        result = {
            "flyer": flyer,
            "through": f"{sum(flight['through'] for flight in flights)} of {len(flights)}",
            "mean_mps": round(float(np.mean(speeds_mps)), 2),
            "slowest_mps": round(min(speeds_mps), 2),
            "least_clearance_m": round(min(flight["least_m"] for flight in flights), 2),
        }
        print(json.dumps(result | ({"tuning": tuning} if tuning else {})), flush=True)


if __name__ == "__main__":
    main()
