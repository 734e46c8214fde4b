"""Finds the PD gains that suit one vehicle best: the control that a learned pilot must match."""

from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats, States
from narcp_ros.core.vehicle import Vehicle
from narcp_ros.env.environment import Environment
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED, Outcome
from narcp_ros.tasks.pursuit.actions import Gains, classical_actions
from narcp_ros.tasks.pursuit.task import Pursuit
from narcp_ros.tasks.setup import Setup

EPISODES = 16
START = Gains(turn=2.0)  # `classical`'s own turn swings on a late vehicle, and would hide the rest
# Each search tries all of its combinations, and keeps the best of the search before it.
SEARCHES = (
    {"gap": (0.6, 0.9, 1.3, 1.8, 2.5, 3.5, 5.0), "gap_rate": (0.0, 0.25, 0.5, 0.8, 1.2, 1.8)},
    {"turn": (1.0, 1.5, 2.0, 3.0, 4.5, 6.0), "climb": (0.5, 0.8, 1.1, 1.5, 2.2, 3.0)},
)


@lru_cache(maxsize=32)
def tune(vehicle: Vehicle) -> Gains:
    """The best precise rate on `circle`, on episodes that no evaluation flies. Takes seconds."""
    best = START
    for search in SEARCHES:
        tried = [
            best._replace(**dict(zip(search, values, strict=True)))
            for values in product(*search.values())
        ]
        best = tried[int(_precise_rates(vehicle, tried).argmax())]
    return best


def _precise_rates(vehicle: Vehicle, tried: list[Gains]) -> Floats:
    task = Pursuit(Setup("circle"))
    episodes = _repeated(task.draw(FIRST_TRAINING_SEED, EPISODES), len(tried))
    environment = Environment(task, task.fly(episodes, BuiltinSimulator(vehicle), 0))
    control = partial(classical_actions, gains=np.repeat(tried, EPISODES, axis=0).T)
    outcomes = Outcome.stack([step.outcome for step in environment.run(control)])
    rates: Floats = outcomes.reward.mean(axis=0).reshape(len(tried), EPISODES).mean(axis=1)
    return rates


def _repeated(episodes: Episodes, times: int) -> Episodes:
    rows = np.tile(np.arange(len(episodes)), times)
    changes: dict[str, Any] = {
        name: value.take(rows) if isinstance(value, States) else value[rows]
        for name, value in vars(episodes).items()
        if isinstance(value, States | np.ndarray)
    }
    return replace(episodes, colours=episodes.colours * times, **changes)
