"""Stable-Baselines3's PPO on `narcp/Pursuit-v0`, scored before and after. Prints JSON.

It needs the `peers` extra.
"""

import argparse
import json
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import set_random_seed

import narcp_ros.env  # noqa: F401
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.tasks.interface import values_at


def squashed(numbers):
    """Errors of a centimetre and of ten metres both matter, hence a logarithmic scale."""
    return np.arcsinh(10 * numbers)


def make():
    env = gymnasium.make("narcp/Pursuit-v0", normalise_rewards=True, max_episode_steps=60)
    return gymnasium.wrappers.TransformObservation(env, squashed, env.observation_space)


class Agent(Pilot):
    """Lets `evaluate` score the agent as it scores every other pilot."""

    def __init__(self, model):
        super().__init__("stable-baselines3")
        self._model = model

    def choose(self, seen):
        numbers = squashed(seen.table(list(self.task.language.numbers)))
        indices = self._model.predict(numbers, deterministic=True)[0]
        return Choice(values_at(self.values, indices), indices)


def scores(model):
    result = evaluate(Agent(model), episodes=20)
    return {name: result[name] for name in ("general", "precise")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_240)
    steps = parser.parse_args().steps
    torch.set_num_threads(1)
    set_random_seed(0)
    check_env(make())
    envs = make_vec_env(make, 8, seed=2**20)  # not the episodes that it is scored on
    model = PPO("MlpPolicy", envs, 1e-3, n_steps=64, batch_size=128, gamma=0.5)
    before, started = scores(model), time.process_time()
    model.learn(steps)
    seconds = time.process_time() - started
    print(json.dumps({"steps": steps, "cpu_s": seconds, "before": before, "after": scores(model)}))


if __name__ == "__main__":
    main()
