"""Real ArduCopter follows the walker through the scene `wood`, on our map and on its own.

    python benchmarks/bridge_wood.py ardupilot:PATH

The trees exist only for the simulated sensor, so a collision is counted and flown through.
ArduCopter's two ways get a level scan as OBSTACLE_DISTANCE, the walker's true state and our
clearance as their margin. `slide` is a velocity towards the place, which AC_Avoid bends.
`bendy_ruler` is that place as a waypoint, led by the walker's velocity, which its planner flies to.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import FIELD, free_port
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.core.state import Command, Commands, Floats, State, cap_norm
from narcp_ros.recordings.formats.flights import truth_of
from narcp_ros.recordings.legs import Truth
from narcp_ros.scenes.file import read_scene
from narcp_ros.sim.scenery.rig import capture
from narcp_ros.sim.scenery.sensors import LevelScan
from narcp_ros.tools.fly.log import LogReader
from narcp_ros.tools.fly.scenery_figures import scenery_figures
from narcp_ros.tools.processes import NARCP
from narcp_ros.tools.sitl.ground_link import GroundLink
from narcp_ros.tools.sitl.programs import ARDUPILOT_PARAMETERS, program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator

DISTANCE_M, HEIGHT_M, LEFT_FROM_S = 6.0, 2.0, 15.0
ORDERS = (
    f"0: follow distance={DISTANCE_M} height={HEIGHT_M}",
    f"{LEFT_FROM_S}: follow distance={DISTANCE_M} height={HEIGHT_M} side=left",
)
SCAN, SECTORS, STEP_S = LevelScan(range_m=20.0), 72, 0.1
GAIN_PER_S, MAX_SPEED_MPS = 0.7, 6.0
POSITION_ONLY = 0b110111111000
WOOD = read_scene("wood")


def parameters(peer: str, margin_m: float) -> dict[str, float]:
    usual = {"PRX1_TYPE": 2, "AVOID_MARGIN": margin_m, "ARMING_CHECK": 0}  # no scan until it flies
    planner = {"OA_TYPE": 1, "OA_MARGIN_MAX": margin_m, "OA_BR_LOOKAHEAD": 5, "GUID_OPTIONS": 64}
    return usual | (planner | {"WPNAV_SPEED": 400} if peer == "bendy_ruler" else {})


def ours(sim: str, policy: str, out: Path) -> Truth:
    options = [f"--order={order}" for order in ORDERS] + [f"--policy={policy}", f"--out={out}"]
    command = [*NARCP, "fly", "--scene=wood", f"--sim={sim}", "--no-record", "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    result = json.loads(done.stdout)
    print(json.dumps({key: result[key] for key in ("engaged_share", "real_time_factor")}))
    return truth_of([vars(row) for row in LogReader(out / "flight.jsonl").update()])


def send_scan(link: GroundLink, rng: np.random.Generator) -> None:
    taken = capture(SCAN, WOOD.landscape, 0.0, link.truth()[0].position, link.attitude, rng)
    sectors_m = np.fmin.reduce(taken.ranges_m[::-1].reshape(SECTORS, -1), axis=1)  # clockwise
    far_cm, step_deg = round(100 * SCAN.range_m), 360 / SECTORS
    centimetres = np.fmin(100 * sectors_m, far_cm + 1).astype(int).tolist()
    angles = step_deg, step_deg / 2 - 180, mav.MAV_FRAME_BODY_FRD
    link.send(mav.MAVLink_obstacle_distance_message(0, 0, centimetres, 0, 10, far_cm, *angles))


def place_of(time_s: float, own: State, walker: State) -> Floats:
    east, north, _ = np.subtract(own.position, walker.position)
    bearing = math.atan2(north, east) if time_s < LEFT_FROM_S else walker.yaw + math.pi / 2
    out_m = math.sqrt(DISTANCE_M**2 - HEIGHT_M**2)
    return np.add(walker.position, (out_m * math.cos(bearing), out_m * math.sin(bearing), HEIGHT_M))


def theirs(sim: str, peer: str, margin_m: float, lead_s: float, every_s: float) -> Truth:
    program, world, rng = program_of(sim), WOOD.world(), np.random.default_rng(0)
    assert program
    usual = dict(ARDUPILOT_PARAMETERS)
    ARDUPILOT_PARAMETERS.update(parameters(peer, margin_m))
    rows, hover = [], Commands.of(Command())
    with closing(FirmwareSimulator(program, free_port())) as simulator:
        simulator.reset(world.episodes)
        ARDUPILOT_PARAMETERS.clear()
        ARDUPILOT_PARAMETERS.update(usual)
        link = simulator.station.own
        while link.mode != "GUIDED":
            link.set_mode("GUIDED")
            time.sleep(STEP_S)
            simulator.poll()
        started_s = time.monotonic()
        while world.time_s < WOOD.duration_s():
            while time.monotonic() < started_s + world.time_s:
                time.sleep(0.01)
                simulator.poll()
            own, walker = link.truth()[0], world.target.one()
            rows.append([world.time_s, *own.position, own.yaw, *walker.position, walker.yaw])
            send_scan(link, rng)
            place = place_of(world.time_s, own, walker)
            if peer == "slide":
                velocity = GAIN_PER_S * (place - own.position) + walker.velocity
                link.fly(Command(tuple(cap_norm(velocity, MAX_SPEED_MPS))))
            elif (len(rows) - 1) % round(every_s / STEP_S) == 0:  # each starts its planner afresh
                send_waypoint(link, place + lead_s * np.array(walker.velocity))
            world.step(hover, STEP_S)
    table = np.array(rows)
    return Truth(table[:, 0], table[:, 1:5], {"walker": table[:, 5:]})


def send_waypoint(link: GroundLink, place: Floats) -> None:
    latitude, longitude, altitude = enu_to_geodetic(place, FIELD)
    head = 0, link.system, 1, mav.MAV_FRAME_GLOBAL_INT, POSITION_ONLY
    fix = round(1e7 * latitude), round(1e7 * longitude), altitude
    link.send(mav.MAVLink_set_position_target_global_int_message(*head, *fix, *[0] * 8))


def figures(truth: Truth) -> dict[str, Any]:
    [walker] = truth.targets.values()
    range_m = np.linalg.norm(walker[:, :3] - truth.own[:, :3], axis=1)
    ranges = {"mean_range_m": range_m.mean(), "most_range_m": range_m.max()}
    found = scenery_figures(truth, WOOD.landscape) | ranges
    return {k: v if isinstance(v, bool) else round(float(v), 3) for k, v in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sim", help="ardupilot:PATH")
    add("--flyers", nargs="+", default=["wingman", "slide", "bendy_ruler"])
    add("--margin", type=float, default=1.0, help="of ArduCopter's avoidance, in metres")
    add("--lead", type=float, default=5.0, help="of bendy_ruler's waypoint, in seconds")
    add("--every", type=float, default=5.0, help="seconds between those waypoints")
    add("--out", type=Path, help="keep our flight's folder there")
    args = parser.parse_args()
    for flyer in args.flyers:
        if flyer in ("slide", "bendy_ruler"):
            truth = theirs(args.sim, flyer, args.margin, args.lead, args.every)
        else:
            with tempfile.TemporaryDirectory() as folder:
                truth = ours(args.sim, flyer, args.out or Path(folder))
        print(json.dumps({"flyer": flyer, **figures(truth)}), flush=True)


if __name__ == "__main__":
    main()
