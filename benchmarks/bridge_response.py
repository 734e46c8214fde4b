"""How closely the fleet's `guided` and `offboard` follow the firmwares that they stand for.

    python benchmarks/bridge_response.py ardupilot:PATH      # or px4:PATH

It flies steps of velocity through the MAVLink bridge, and gives the same commands to the built-in
simulator. `nominal`, the paper's vehicle, is the control.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from bridge_rig import Rig, firmware_rig

from narcp_ros.core.state import Command, Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.console import run_guarded
from narcp_ros.tools.fly.autopilots import STAND_IN_VEHICLES
from narcp_ros.tools.fly.episode import draw_episode

HOLD_S = 5.0
STEPS = {  # each is held, and then a hover is
    "east 1 m/s": Command((1.0, 0.0, 0.0)),
    "west 3 m/s": Command((-3.0, 0.0, 0.0)),
    "east 6 m/s": Command((6.0, 0.0, 0.0)),
    "up 2 m/s": Command((0.0, 0.0, 2.0)),
    "down 2 m/s": Command((0.0, 0.0, -2.0)),
    "left 1 rad/s": Command(yaw_rate=1.0),
}
COLUMNS = "t,x,y,z,vx,vy,vz,yaw,yaw_rate,cmd_vx,cmd_vy,cmd_vz,cmd_yaw_rate"


def fly_step(rig: Rig, step: Command) -> Floats:
    """Rows of time, true state, and the command that the bridge had last sent."""
    rows, sent = [], [Command()]
    rig.engagement.on_passed = sent.append

    def note() -> None:
        state, command = States.of(rig.own).to_array()[0], Commands.of(sent[-1]).to_array()[0]
        rows.append([rig.now_s, *state, *command])

    for rig.command in (step, Command()):
        rig.run(HOLD_S, note)
    return np.array(rows)


def simulate(rows: Floats, vehicle: Vehicle) -> Floats:
    """The same rows, with the states that `vehicle` would have had."""
    own, simulator, flown = States.from_array(rows[:1, 1:9]), BuiltinSimulator(vehicle), rows.copy()
    simulator.reset(replace(draw_episode("circle", 0), own=own))
    for row, dt_s, after in zip(rows, np.diff(rows[:, 0]), flown[1:], strict=False):
        states, _ = simulator.step(Commands.from_array(row[None, 9:]), own, np.zeros((1, 3)), dt_s)
        after[1:9] = states.to_array()[0]
    return flown


def compare(real: Floats, model: Floats) -> dict[str, float]:
    """Along the axis that was commanded: the speed's error, and the way flown after the stop."""
    axis = int(np.abs(real[:, 9:]).sum(axis=0).argmax())
    stop = int(np.flatnonzero(real[:, 9 + axis])[-1])
    speed, sign = (4, 5, 6, 8)[axis], np.sign(real[stop, 9 + axis])
    way = np.cumsum(sign * model[stop:-1, speed] * np.diff(model[stop:, 0]))
    error = np.sqrt(np.mean((real[:, speed] - model[:, speed]) ** 2))
    return {"rms_error": round(float(error), 2), "stop": round(float(way.max()), 2)}


def measure(sim: str, out: Path | None) -> None:
    with firmware_rig(sim) as rig:
        rig.engage(0.0)
        flights = {name: fly_step(rig, step) for name, step in STEPS.items()}
        vehicles = {"fleet": STAND_IN_VEHICLES[rig.station.own.firmware.name], "nominal": NOMINAL}
    for name, rows in flights.items():
        models = {key: compare(rows, simulate(rows, each)) for key, each in vehicles.items()}
        print(json.dumps({"step": name, "firmware_stop": compare(rows, rows)["stop"], **models}))
    if out:
        np.savetxt(out, np.vstack([*flights.values()]), "%.4f", ",", header=COLUMNS, comments="")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", help="ardupilot:PATH or px4:PATH")
    parser.add_argument("--out", type=Path, help="a CSV file for the true states and the commands")
    args = parser.parse_args()
    return run_guarded("bridge_response", lambda: measure(args.sim, args.out))


if __name__ == "__main__":
    raise SystemExit(main())
