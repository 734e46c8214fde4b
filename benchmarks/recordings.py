"""The figures on recordings in the docs. Each row runs alone and prints one JSON object.

python benchmarks/recordings.py ROW [--policy P] [--keep DIR]
"""

import argparse
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from narcp_ros import load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.core.state import States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.core.vehicle_file import write_vehicle
from narcp_ros.policy.pilot import Choice
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.writer import BagWriter, typestore
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import Scenario, Sensing
from narcp_ros.tasks.pursuit.observation import observe
from narcp_ros.tools.fit import fit_vehicle
from narcp_ros.tools.record import ChosenStep, FlightWriter, Plan, record_flights

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests" / "recordings"))
import flight_files  # noqa: E402

SLOW = Vehicle(velocity_lag_s=0.6, yaw_lag_s=0.3, delay_s=0.2)
PPO_ROUNDS = 2  # the clipped ratio allows only a small step from the policy that flew
# Short episodes, so that approaches are as common as holding station.
SHORT_EPISODES = ("--episodes", 100, "--seconds", 6, "--varied-starts")


def run(*words):
    return json.loads(subprocess.check_output([sys.executable, *map(str, words), "--json"]))


def narcp(*words):
    return run("-m", "narcp_ros", *words)


def train(args, config, out, *options):
    # Only the joint view is scored here, and consistency costs most of an update's time.
    changes = [f"--set={one}" for one in ("consistency.weight=0", "continuous.states=0", *args.set)]
    options = ("--config", config, "--out", out, "--seed", args.seed, *changes, *options)
    result = run(ROOT / "training" / "train.py", *options)
    return result.pop("policy"), result


def score(args, policy, *options):
    options = ("--episodes", args.episodes, "--bias-states", 0, *options)
    result = narcp("eval", "--policy", policy, *options)
    return {name: result[name] for name in ("general", "precise", "interval")}


def from_nothing(args, folder):
    """Train a new policy on a noisy classical pilot's recordings alone."""
    bag = folder / "classical"
    narcp("record", "--policy", "classical", "--noise", 0.15, *SHORT_EPISODES, "--out", bag)
    policy, training = train(args, "recordings", folder / "run", "--recordings", bag)
    return {"training": training, "straight": score(args, policy)}


def ppo(args, folder):
    """Stop PPO early, record that policy's sampled flights, and go on from those alone."""
    half = args.half_trained
    if not half:
        half, _ = train(args, "fast", folder / "half", "--set", f"states={args.half_states}")
    policy, rounds = half, []
    for number in range(PPO_ROUNDS):
        bag = folder / f"sampled-{number}"
        flights = ("--episodes", 30, "--seconds", 10, "--seed", 1000 + number)
        narcp("record", "--policy", policy, "--sample", *flights, "--out", bag)
        options = ("--init", policy, "--recordings", bag)
        policy, training = train(args, "recordings_ppo", folder / f"run-{number}", *options)
        rounds.append({"training": training, "after": score(args, policy)})
    return {"before": score(args, half), "rounds": rounds}


def vehicle(args, folder):
    """Record the policy on a slow vehicle, fit it, and fine-tune on the same recording."""
    true, fitted, bag = folder / "true.yaml", folder / "fitted.yaml", folder / "slow"
    write_vehicle(true, SLOW)
    options = ("--policy", args.policy, "--vehicle", true, "--noise", 0.1)
    narcp("record", *options, *SHORT_EPISODES, "--out", bag)
    found = narcp("fit", bag, "--out", fitted)["vehicle"]
    options = ("--init", args.policy, "--recordings", bag, "--vehicle", fitted)
    policy, training = train(args, "recordings", folder / "run", *options)
    return {
        "fit": found,
        "fit_error_percent": {n: 100 * abs(found[n] / v - 1) for n, v in SLOW.given().items()},
        "training": training,
        "before": score(args, args.policy, "--vehicle", true),
        "after": score(args, policy, "--vehicle", true),
    }


def fleet(args, folder):
    """Fit each vehicle of the fleet from a minute of flight, through noisy sensors."""
    noisy, results = Scenario("noisy", sensing=Sensing(0.05, 0.1)), {}
    for name, true in FLEET.items():
        plan = Plan(noisy, episodes=2, steps=300, noise=0.4)
        record_flights(load_pilot("classical"), BuiltinSimulator(true), plan, folder / name)
        fit = fit_vehicle(read_recording(folder / name))
        found = {key: [round(v, 3), true.given()[key]] for key, v in fit.vehicle.given().items()}
        results[name] = {"found_and_true": found, "warnings": fit.warnings}
    return results


def replay(args, folder):
    """Replay a ROS flight, and flights recorded without ROS, with the policy that flew."""
    flight = ("--policy", args.policy, "--scenario", "complex")
    narcp("fly", *flight, "--seconds", 30, "--out", folder / "flight", "--record", folder / "ros")
    narcp("record", *flight, "--episodes", 4, "--out", folder / "simulated")
    names = ("engine", "steps", "different_steps", "largest_probability_change")
    results = {bag: narcp("replay", folder / bag, *flight[:2]) for bag in ("ros", "simulated")}
    return {bag: {name: result[name] for name in names} for bag, result in results.items()}


def formats(args, folder):
    """One known flight in each format: the largest errors in the states that come back."""
    errors = {}
    for name in flight_files.FORMATS:
        (folder / name).mkdir()
        (episode,) = read_recording(flight_files.save_pursuit(folder / name, name)).episodes
        errors[name] = flight_files.largest_errors(episode)
    return errors


def kill(args, folder):
    """Kill the recorder at random moments: how much older than the kill is its last state?"""
    from narcp_ros.tools.fly.isolation import private_environment, unused_domain
    from narcp_ros.tools.processes import node_command

    environment, lost_s = private_environment(unused_domain()), []
    with ExitStack() as stack:

        def start(name, **parameters):
            command = node_command(name, parameters)
            process = subprocess.Popen(command, env=environment, stdout=sys.stderr)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("sim")
        start("policy", policy="classical")
        for trial, wait_s in enumerate(np.random.default_rng(args.seed).uniform(5, 6, 8)):
            bag = folder / str(trial)
            recorder = start("recorder", directory=str(bag))
            while not (bag / "metadata.yaml").exists() and recorder.poll() is None:
                time.sleep(0.1)
            time.sleep(wait_s)
            recorder.send_signal(signal.SIGKILL)
            killed_s = time.time()
            recorder.wait()
            lost_s.append(killed_s - read_recording(bag, quiet=True).own[-1].end_s)
    return {"lost_s": lost_s, "most_lost_s": max(lost_s)}


class Lap(list):
    """Stands in for a bag, and keeps one lap's serialised messages."""

    def write_message(self, topic, log_time_ns, message):
        data = bytes(typestore().serialize_cdr(message, message.__msgtype__))
        self.append((topic, message.__msgtype__, log_time_ns, data))


def one_lap(lap_steps):
    """Every topic of a flight at 100 Hz, with prompts and probabilities of a model's size."""
    phase_s = np.arange(lap_steps) * 10 * np.pi / lap_steps
    own, target = flight_files.pursuer(phase_s), flight_files.target(phase_s)
    own[:, [2, 5]] = target[:, [2, 5]] = (20, 0)
    seen = observe(States.from_array(own), States.from_array(target), np.full(lap_steps, 5.0))
    pilot, lap = load_pilot("oracle"), Lap()
    pilot.candidates = (("hard", "gentle", "hold", "soft", "sharp"),) * 3
    prompts = [["Follow the red drone. Bearing +0.12 rate -0.3. Turn:"] * 3]
    choice = Choice(np.zeros((1, 3)), np.full((1, 3), 2), np.full((1, 3, 5), 0.2), prompts)
    steps = [
        ChosenStep(seen.take([i]), choice, own[[i]][:, [3, 4, 5, 7]], np.ones(1, bool))
        for i in range(lap_steps)
    ]
    FlightWriter(lap, pilot, step_ns=10**7).write_episode(steps, 0, "red")
    types = typestore().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "map")
    latency = types["narcp_ros/msg/Latency"](header, True, True, *[1.0] * 10, 0, 0, 0, 0)
    status = types["narcp_ros/msg/Status"](header, 1, 0, np.zeros(0, np.uint8), "")
    for time_ns in sorted({message[2] for message in lap}):
        lap.write_message("/narcp/latency", time_ns, latency)
        lap.write_message("/narcp/status", time_ns, status)
        lap.write_message("/uav/cmd_heading", time_ns, types["std_msgs/msg/Float64"](0.0))
    return sorted(lap, key=lambda message: message[2])


def hour(args, folder):
    """Time and memory of `narcp inspect`, in a process of its own, on 6 and 60 minutes."""
    lap_steps, results = 3142, {}
    lap = one_lap(lap_steps)
    for minutes in (6, 60):
        path, end_ns = folder / str(minutes), lap[0][2] + minutes * 60 * 10**9
        with closing(BagWriter(path)) as bag:
            for lap_ns in range(0, end_ns, lap_steps * 10**7):
                for topic, kind, time_ns, data in lap:
                    if (time_ns := time_ns + lap_ns) >= end_ns:
                        break
                    if not kind.startswith("std_msgs"):  # the stamp follows CDR's four bytes
                        data = data[:4] + struct.pack("<iI", *divmod(time_ns, 10**9)) + data[12:]
                    bag.write(topic, kind, time_ns, data)
        started = time.perf_counter()
        command = [sys.executable, "-m", "narcp_ros", "inspect", str(path), "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            summary = json.load(reader.stdout)
            usage = os.wait4(reader.pid, 0)[2]
        results[f"{minutes} minutes"] = {
            "messages": sum(topic["count"] for topic in summary["logs"][0]["found"].values()),
            "decisions": summary["decisions"],
            "seconds": time.perf_counter() - started,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_mb": usage.ru_maxrss * 1024 / 1e6,
        }
    short, long = results.values()
    return {**results, "cpu_ratio": long["cpu_seconds"] / short["cpu_seconds"]}


ROWS = {
    row.__name__: row for row in (from_nothing, ppo, vehicle, fleet, replay, formats, kill, hour)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("--policy", default="fast", help="for vehicle and replay")
    parser.add_argument("--episodes", type=int, default=20, help="of each evaluation")
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--half-states", type=int, default=1536, help="where ppo stops early")
    parser.add_argument("--half-trained", help="a bundle for ppo to start from instead")
    parser.add_argument("--set", action="append", default=[], help="passed to the trainer")
    parser.add_argument("--keep", type=Path, help="a new folder for the bags and runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.keep:
            args.keep.mkdir(parents=True)
        print(json.dumps(ROWS[args.row](args, args.keep or Path(scratch)), indent=2))


if __name__ == "__main__":
    main()
