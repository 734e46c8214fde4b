"""Land on a moving pad: a drone's task with termination, which the policy node can fly.

python training/train.py --set task=examples.landing:Landing --out runs/landing
narcp eval --policy runs/landing --task examples.landing:Landing --episodes 200
"""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import fly
from narcp_ros.tasks import FlightTask, Language, NumberFormat, Observation, Outcome, SubPolicy
from narcp_ros.tasks.flight.scenarios import Scenario
from narcp_ros.tasks.flight.task import scene_columns

PAD_HEIGHT_M = 2.0  # the roof of a van, which is above the safety filter's floor
MAX_MISS_M, MAX_IMPACT_MPS = 0.3, 0.5
LOOKAHEAD_S = {"east": 0.6, "north": 0.6, "clearance": 2.0}  # the long one brakes in good time
LEVEL_MPS = (-2.0, -0.4, 0.0, 0.4, 2.0)
CENTIMETRES, DECIMETRES = NumberFormat(scale=100), NumberFormat(scale=10)


class Landing(FlightTask):
    name = "landing"
    steps = 200
    touches_target = True
    scenarios = {
        path: Scenario(path, path=path, target_speed_mps=(0.0, 2.0))
        for path in ("circle", "straight")
    }
    language = Language(
        axes={
            "east": SubPolicy(
                prompt="The pad is east by {east}",
                words=("west", "left", "hold", "right", "east"),
                values=LEVEL_MPS,
            ),
            "north": SubPolicy(
                prompt="The pad is north by {north}",
                words=("south", "back", "hold", "ahead", "north"),
                values=LEVEL_MPS,
            ),
            "up": SubPolicy(
                prompt="Above the funnel by {clearance}",
                words=("drop", "sink", "hover", "rise", "climb"),
                values=(-1.2, -0.3, 0.0, 0.3, 1.2),
            ),
        },
        numbers={"east": CENTIMETRES, "north": CENTIMETRES, "clearance": DECIMETRES},
    )
    score_units = {"landed": "%", "seconds": "s"}
    training = {"states": 8000}

    def draw(self, seed, count, first=0):
        """The pad drives level. The drone hovers 3 to 6 m above it, and up to 4 m off each way."""
        episodes = super().draw(seed, count, first)
        rngs = [np.random.default_rng([seed, first + index, 1]) for index in range(count)]
        offset = np.array([rng.uniform((-4, -4, 3), (4, 4, 6)) for rng in rngs])
        place = np.tile([0, 0, PAD_HEIGHT_M], (count, 1))
        pad = replace(
            episodes.target, position=place, velocity=episodes.target.velocity * (1, 1, 0)
        )
        return replace(episodes, target=pad, own=replace(episodes.own, position=place + offset))

    def draw_training(self, rng, count):
        """Training flies a few seconds at a time, so most of its flights start near touchdown."""
        episodes = super().draw_training(rng, count)
        own, pad, share = episodes.own, episodes.target, rng.uniform(0.3, 1, (count, 1)) ** 2
        position = pad.position + share * (own.position - pad.position)
        return replace(episodes, own=replace(own, position=position, velocity=pad.velocity))

    def measure(self, scene):
        return Observation({**scene_columns(scene), **offsets(scene.own, scene.target)})

    def decode(self, actions, seen):
        """An action is a velocity relative to the pad. The nose stays as it is."""
        return np.column_stack([seen.states("target").velocity + actions, np.zeros(len(seen))])

    def candidate_rewards(self, seen, values):
        """How much nearer each candidate brings its own axis to zero, with the others at rest."""
        start, gains = seen.take(np.repeat(np.arange(len(seen)), values.shape[1])), []
        for axis, (name, seconds) in enumerate(LOOKAHEAD_S.items()):
            actions = np.outer(np.tile(values[axis], len(seen)), np.eye(3)[axis])
            commands = Commands.from_array(self.decode(actions, start))
            own = fly(start.states("own"), commands, seconds, self.setup.vehicle)
            after = offsets(own, start.states("target").advanced(seconds))[name]
            gains.append((np.abs(start[name]) - np.abs(after)).reshape(len(seen), -1))
        return np.stack(gains, axis=1)

    def judge(self, truth):
        offset = truth.own.position - truth.target.position
        impact_mps = np.linalg.norm(truth.own.velocity - truth.target.velocity, axis=1)
        down = offset[:, 2] <= 0
        landed = down & (np.hypot(*offset.T[:2]) <= MAX_MISS_M) & (impact_mps < MAX_IMPACT_MPS)
        return Outcome(reward=landed.astype(float), terminated=down)

    def score(self, outcomes, live):
        return {"landed": 100 * (outcomes.reward * live).sum(axis=0), "seconds": live.sum(0) / 10}


def offsets(own: States, pad: States):
    """Where the pad lies, and the height over a funnel whose tip lies beneath the pad."""
    east, north, up = (pad.position - own.position).T
    funnel_m = np.minimum(2 * np.maximum(np.hypot(east, north) - 0.15, 0), 2.0) - 0.55
    return {"east": east, "north": north, "clearance": -up - funnel_m}
