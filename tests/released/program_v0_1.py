"""A user's program, written against the docs of commit 4506c54.

It uses only names that the docs of 3e4277f still show. Never change it to suit new code.
"""

import json
from contextlib import closing

from released_support import command

from narcp_ros import State, load_pilot
from narcp_ros.core.state import States
from narcp_ros.evaluation import evaluate
from narcp_ros.sim.registry import make_simulator
from narcp_ros.sim.selfcheck import check_flight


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
    answer = pilot.decide(own, target, 5.1, 0.05)
    return {
        "velocity": answer.velocity,
        "yaw_rate": answer.yaw_rate,
        **{name: getattr(pilot.decision, name) for name in ("prompts", "probabilities", "choices")},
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
        "inspect": {**inspected, "found": log["found"], "dropped": sum(log["dropped"].values())},
        "vehicle": scores(
            command(
                *("eval", "--policy", "classical", "--scenario", "circle", "--episodes", 2),
                *("--seed", 4, "--vehicle", samples / "vehicle.yaml"),
            )
        ),
    }
    return json.loads(json.dumps(found))
