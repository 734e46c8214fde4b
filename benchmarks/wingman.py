"""`wingman` and its controls on the fleet, the harder scenarios and the stations.

Each pilot's scores go to a JSON file in --out, and cases that it already holds are skipped.
The tables are printed from all the files there.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from wingman_tables import tables

from narcp_ros import State, load_pilot
from narcp_ros.core.fleet import FLEET, draw_vehicles
from narcp_ros.core.state import States
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.estimation.estimate import Measurement
from narcp_ros.estimation.tracker import Tracker
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.baselines import Baseline
from narcp_ros.policy.engines.interface import ModelOutput
from narcp_ros.policy.pilot import Choice
from narcp_ros.policy.tuning import tune
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.console import Parser, run_guarded, whole_number
from narcp_ros.support.files import write_json
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S
from narcp_ros.tasks.flight.task import FlightBatch
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.station.actions import classical_actions
from narcp_ros.tasks.station.observation import ACCELERATIONS
from narcp_ros.tasks.station.scenarios import STATIONS
from narcp_ros.tasks.station.task import Station

DRAWN, DRAWN_EPISODES = 20, 5
NOISE_M, FIX_STEPS = 0.5, 2  # 5 Hz
SETTLED_STEPS = 100
LEAD_S = 0.3
FEED_FORWARD = ("place_velocity", "target_receding_mps", "standoff_rate_mps")


@dataclass(frozen=True)
class Case:
    scenario: str = "circle"
    vehicle: Vehicle = NOMINAL
    drawn: int | None = None  # its number, which is also the seed of its few episodes
    noise: str | None = None  # what the target reports: "positions", or "odometry"
    feed_forward: bool = True


def cases():
    drawn = draw_vehicles(np.random.default_rng(0), DRAWN).to_array().tolist()
    return {
        **{name: Case(vehicle=vehicle) for name, vehicle in FLEET.items()},
        **{name: Case(name) for name in SCENARIOS},
        **{f"noisy {kind}": Case("straight", noise=kind) for kind in ("positions", "odometry")},
        **{name: Case(name) for name in STATIONS},
        **{f"{name} guided": Case(name, FLEET["guided"]) for name in STATIONS},
        "no feed-forward": Case(feed_forward=False),
        **{f"drawn {i}": Case(vehicle=Vehicle(*row), drawn=i) for i, row in enumerate(drawn)},
    }


class NoisyFixes(World):
    """The target reports at 5 Hz, through the node's own estimator."""

    def __init__(self, simulator, episodes, seed, with_velocity):
        super().__init__(simulator, episodes, seed)
        self._rng, self._with_velocity = np.random.default_rng(seed), with_velocity
        self._tracks = [Tracker("target", 0.5) for _ in range(len(episodes))]

    def sensed(self):
        if round(self.time_s / STEP_S) % FIX_STEPS == 0:
            self._samples = [self._report(row) for row in range(len(self._tracks))]
        return self.own, States.of(*(each.at(self.time_s) for each in self._samples))

    def _report(self, row):
        true = self.target.one(row)
        position = tuple(self._rng.normal(true.position, NOISE_M).tolist())
        state = State(position, true.velocity) if self._with_velocity else State(position)
        measurement = Measurement(state, self._with_velocity, (NOISE_M, NOISE_M))
        return self._tracks[row].update(measurement, self.time_s, self.time_s, "map")


class Leading(Baseline):
    """`classical` with the one input that only `wingman` has: the place's acceleration."""

    def choose(self, seen):
        actions = classical_actions(seen)
        actions[:, 2:] += LEAD_S * seen.table(ACCELERATIONS)
        return Choice(actions)


class Remembering:
    """Runs each prompt through an engine once. Most recur, and nothing is timed here."""

    def __init__(self, engine):
        self.prepare, self._engine, self._logits = engine.prepare, engine, {}

    def read(self, prompts, prefixes):
        for row, starts in zip(prompts, prefixes, strict=True):
            if any(text not in self._logits for text in row):
                logits = self._engine.read([row], [starts]).logits[0]
                self._logits.update(zip(row, logits, strict=True))
        return ModelOutput(
            np.array([[self._logits[text] for text in row] for row in prompts]), None, 0
        )


def spoiled(task, case):
    class Spoiled(type(task)):
        def fly(self, episodes, simulator, noise_seed):
            if not case.noise:
                return super().fly(episodes, simulator, noise_seed)
            with_velocity = case.noise == "odometry"
            return FlightBatch(self, NoisyFixes(simulator, episodes, noise_seed, with_velocity))

        def decode(self, actions, seen):
            dropped = () if case.feed_forward else set(FEED_FORWARD) & set(seen.columns)
            return super().decode(actions, seen.with_columns(**{n: 0 * seen[n] for n in dropped}))

    return Spoiled(task.setup)


def score(pilot, case, args):
    changes = []

    def watch(flights):
        steps = np.diff(flights.commands[SETTLED_STEPS:], axis=0)
        changes.extend(np.linalg.norm(steps, axis=2).mean(axis=0))

    task, result = pilot.task, {}
    if pilot.name == "tuned":
        pilot.gains = tune(case.vehicle)
        result["gains"] = pilot.gains._asdict()
    if case.noise or not case.feed_forward:
        pilot.task = spoiled(task, case)
    episodes, seed = (args.episodes, 0) if case.drawn is None else (DRAWN_EPISODES, case.drawn)
    simulator = BuiltinSimulator(case.vehicle)
    scores = evaluate(pilot, case.scenario, None, episodes, seed, simulator, on_batch=watch)
    pilot.task = task
    figures = {name: scores[name] for name in ("general", "precise")}
    figures |= {"episodes": episodes, "settled_change": float(np.mean(changes))}
    return result | {name: round(value, 4) for name, value in figures.items()}


def main():
    parser = Parser(description=__doc__)
    add = parser.add_argument
    controls = ["classical", "tuned", "leading", "hold", "random"]
    add("--pilots", nargs="*", default=["wingman", "fast", *controls], help="NAME or NAME=POLICY")
    add("--engine", default="int8")
    add("--actions", default="auto")
    add("--cases", nargs="+", help="only those whose names begin so")
    add("--episodes", type=whole_number(1), default=20)
    add("--out", type=Path, default=Path("runs/wingman-scores"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name, _, policy in (given.partition("=") for given in args.pilots):
        if name == "leading":
            pilot = Leading(name, task=Station())
        else:
            pilot = load_pilot(policy or name, actions=args.actions, engine=args.engine)
        if pilot.engine != "none" and pilot.task.holds_places:
            pilot.runner = Remembering(pilot.runner)
        path = args.out / f"{name}.json"
        scores = json.loads(path.read_text()) if path.exists() else {}
        for label, case in cases().items():
            wanted = label not in scores and label.startswith(tuple(args.cases or [""]))
            if wanted and (case.scenario not in STATIONS or pilot.holds_places):
                scores[label] = score(pilot, case, args)
                print(name, label, scores[label], file=sys.stderr)
                write_json(path, scores)
    made = tables({path.stem: json.loads(path.read_text()) for path in args.out.glob("*.json")})
    print("\n\n".join(made.values()))


if __name__ == "__main__":
    sys.exit(run_guarded("wingman", main))
