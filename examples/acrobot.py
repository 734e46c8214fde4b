"""Gymnasium's Acrobot-v1 as a task: swing the tip of a two-link arm above a line.

python training/train.py --set task=examples.acrobot:Acrobot --out runs/acrobot
narcp eval --policy runs/acrobot --task examples.acrobot:Acrobot --episodes 100
"""

import copy

import gymnasium
import numpy as np

from narcp_ros.tasks import Language, NumberFormat, Observation, Outcome, SubPolicy, Task

RATE = NumberFormat(
    scale=100, knee=0.2
)  # the first swings are a hundred times slower than the last


class Arms:
    """A batch of Gymnasium's environments."""

    def __init__(self, seeds):
        self.environments = [gymnasium.make("Acrobot-v1").unwrapped for _ in seeds]
        for environment, seed in zip(self.environments, seeds, strict=True):
            environment.reset(seed=seed)

    def observe(self):
        states = np.array([environment.state for environment in self.environments], dtype=float)
        # Rewards are worked out later, so the observation keeps a copy of each environment.
        copies = np.array([copy.copy(environment) for environment in self.environments])
        return Observation({"shoulder": states[:, 2], "elbow": states[:, 3], "copy": copies})

    def step(self, commands):
        pairs = zip(self.environments, commands[:, 0], strict=True)
        steps = [environment.step(action_of(torque)) for environment, torque in pairs]
        _, rewards, terminated, _, _ = zip(*steps, strict=True)
        return Outcome(np.array(rewards), np.array(terminated))


class Acrobot(Task):
    name = "acrobot"
    steps = 500
    language = Language(
        axes={
            "torque": SubPolicy(
                prompt="The shoulder and the elbow turn at {shoulder} {elbow}",
                words=("left", "rest", "right"),
                values=(-1.0, 0.0, 1.0),
            )
        },
        numbers={"shoulder": RATE, "elbow": RATE},
    )
    # Rounds of 96 steps, which is about as long as a good episode.
    training = {"states": 4000, "rollout": {"environments": 8, "steps": 8, "collections": 12}}

    def start(self, seed, count, first, simulator):
        """With seed 0, episode i is Gymnasium's `reset(seed=i)`."""
        return Arms([seed * 2**20 + first + index for index in range(count)])

    def candidate_rewards(self, seen, values):
        """The energy that each torque adds, in a copy of the environment."""
        rewards = np.empty((len(seen), *values.shape))
        for row, before in enumerate(seen["copy"]):
            for index, torque in enumerate(values[0]):
                after = copy.copy(before)  # `step` replaces the state, so nothing else is shared
                after.step(action_of(torque))
                rewards[row, 0, index] = energy(after) - energy(before)
        return rewards


def action_of(torque):
    return round(torque) + 1


def energy(environment):
    """Each link has a mass, a length and an inertia of 1, with its centre halfway along."""
    shoulder, elbow, shoulder_rate, elbow_rate = environment.state
    upper_rate, lower_rate = shoulder_rate, shoulder_rate + elbow_rate
    moving = 1.125 * upper_rate**2 + 0.625 * lower_rate**2
    moving += 0.5 * upper_rate * lower_rate * np.cos(elbow)
    return moving - 9.8 * (1.5 * np.cos(shoulder) + 0.5 * np.cos(shoulder + elbow))
