"""A user's program, written against the docs of release 0.1. Never change it to suit new code."""

import inspect
import io
import json
import random
import re
from contextlib import closing, redirect_stdout, suppress
from dataclasses import asdict

import numpy as np

from narcp_ros import Command, Decision, NarcpError, Pilot, State, load_pilot
from narcp_ros.cli.main import main as narcp
from narcp_ros.core.state import States
from narcp_ros.evaluation import evaluate
from narcp_ros.recordings import Episode, Recording, read_recording, target_path
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.registry import make_simulator
from narcp_ros.sim.selfcheck import check_flight
from narcp_training.cli import main as narcp_train

COMMANDS = "bench doctor eval export fit fly inspect monitor node record replay report"


def states(count):
    """Own and target states and a stand-off, from nearly perfect to far astray."""
    draw = random.Random(0).random  # whose stream, unlike numpy's, is promised to stay

    def around(size, count=3):
        return np.array([size * (2 * draw() - 1) for _ in range(count)])

    for number in range(count):
        size = (0.1, 0.3, 1.0, 6.0)[number % 4]
        standoff_m, yaw, velocity = 3 + 5 * draw(), around(np.pi, 1)[0], around(2)
        own = State((0, 0, 30), tuple(velocity + around(size / 2)), yaw, around(0.5, 1)[0])
        ahead = np.array([standoff_m * np.cos(yaw), standoff_m * np.sin(yaw), 30])
        yield own, State(tuple(ahead + around(size)), tuple(velocity)), standoff_m


def choices(pilot, count=1000):
    """The three candidates that the pilot takes in each state, as in '203 441 ...'."""
    taken = []
    for own, target, standoff_m in states(count):
        pilot.reset()
        pilot.decide(own, target, standoff=standoff_m)
        taken.append("".join(map(str, pilot.decision.indices)))
    return " ".join(taken)


def printed(program, *words):
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        assert not program(list(map(str, words)))
    return out.getvalue()


def command(*words):
    return json.loads(printed(narcp, *words, "--json"))


def flags():
    helps = {name: printed(narcp, name, "--help") for name in COMMANDS.split()}
    helps["narcp-train"] = printed(narcp_train, "--help")
    return {name: sorted(set(re.findall(r"--[a-z][a-z-]+", text))) for name, text in helps.items()}


def arguments():
    called = (load_pilot, Pilot.decide, Pilot.reset, State, Command, Limits, evaluate)
    return {
        function.__qualname__: list(inspect.signature(function).parameters)
        for function in (*called, make_simulator, check_flight, read_recording, target_path)
    }


def messages(checkout):
    """The fields and constants of each message, without comments."""
    fields = {}
    for name in ("Decision", "Latency", "Status"):
        lines = (checkout / "msg" / f"{name}.msg").read_text().splitlines()
        fields[name] = [" ".join(words) for line in lines if (words := line.split("#")[0].split())]
    return fields


class Teleporter:
    """A simulator of the user's own, whose drones take up their commands at once."""

    def reset(self, episodes):
        self.own = episodes.own
        return self.own, episodes.target

    def step(self, commands, target, wind_mps, dt_s):
        own = self.own
        self.own = States(own.position, commands.velocity, own.yaw, commands.yaw_rate)
        self.own = self.own.advanced(dt_s)
        return self.own, target

    def close(self):
        pass


def deciding(pilot):
    own = State(position=(0, 0, 30), velocity=(0, 0, 0), yaw=0.0, yaw_rate=0.0)
    target = State(position=(8, 1, 31), velocity=(2, 0, 0))
    pilot.reset(colour="blue")
    pilot.decide(own, target, standoff=5.0, dt_s=0.1)
    both = States.from_array(States.of(own, target).to_array())
    answer = pilot.decide(both.one(0), both.one(1), 5.1, 0.05)
    assert isinstance(pilot, Pilot) and isinstance(pilot.decision, Decision)
    assert isinstance(answer, Command) and issubclass(NarcpError, ValueError)
    names = "prompts candidates probabilities choices indices actions errors rates standoff_m"
    return {
        "velocity": answer.velocity,
        "yaw_rate": answer.yaw_rate,
        "stages": sorted(pilot.decision.stage_ms),
        **{name: getattr(pilot.decision, name) for name in (*names.split(), "standoff_rate_mps")},
    }


def reading(path):
    recording = read_recording(path)
    episode, stretch = recording.episodes[0], recording.own[0]
    assert isinstance(recording, Recording) and isinstance(episode, Episode)
    seen, decisions = episode.seen, episode.decisions
    middle_s = (stretch.start_s + stretch.end_s) / 2
    return {
        "steps": [len(episode.seen) for episode in recording.episodes],
        "span_s": [stretch.start_s % 1000, stretch.end_s % 1000],
        "middle": stretch.at(np.array([middle_s])).to_array().tolist(),
        "stretches": [len(recording.own), len(recording.target)],
        "commands": len(recording.commands.time_s),
        "time_s": (episode.time_s[-3:] % 1000).tolist(),
        "colour": episode.colour,
        "errors": episode.errors[-1].tolist(),
        "seen": [seen.own.position[-1].tolist(), seen.target.velocity[-1].tolist()],
        "measured": [seen.errors[-1].tolist(), seen.rates[-1].tolist(), seen.standoff_m[-1]],
        "flyer": asdict(decisions.flyer),
        "decided": [decisions.actions[-1].tolist(), decisions.indices[-1].tolist()],
        "probabilities": decisions.probabilities[-1].tolist(),
        "prompts": decisions.prompts(0),
        "scores": recording.scores(),
    }


def scores(result):
    return {name: result[name] for name in ("general", "precise", "interval", "command_change")}


def results(samples):
    """Everything that the program learns, as JSON would hold it."""
    exported, recording = samples / "exported", samples / "ros_recording"
    with closing(make_simulator("builtin")) as simulator:
        checks = [check.passed for check in check_flight(simulator)]
        builtin = evaluate(load_pilot("classical"), episodes=2, simulator=simulator)
    inspected = command("inspect", recording)
    log = inspected.pop("logs")[0]
    found = {
        "fast": deciding(load_pilot("fast", engine="onnx", view="joint", threads=1)),
        "continuous": deciding(load_pilot(exported, engine="onnx", actions="continuous")),
        "sampled": deciding(load_pilot(exported, engine="onnx", sample=True, seed=3)),
        "classical": deciding(load_pilot("classical")),
        "checks": all(checks),
        "builtin": scores(builtin),
        "own simulator": scores(evaluate(load_pilot("oracle"), episodes=1, simulator=Teleporter())),
        "recording": reading(recording),
        "inspect": {**inspected, "found": log["found"], "dropped": sum(log["dropped"].values())},
        "vehicle": scores(
            command(
                *("eval", "--policy", "classical", "--scenario", "circle", "--episodes", 2),
                *("--seed", 4, "--vehicle", samples / "vehicle.yaml"),
            )
        ),
    }
    return json.loads(json.dumps(found))
