"""Pilots without a model, which give every table its scale."""

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.tasks.pursuit.actions import CANDIDATE_VALUES
from narcp_ros.tasks.pursuit.lookahead import candidate_rewards
from narcp_ros.tasks.pursuit.observation import Observation

_VALUES = np.array(CANDIDATE_VALUES)


def classical_actions(seen: Observation) -> Floats:
    """PD with feed-forward, clipped to the candidates' range. Shape (N, 3)."""
    sight_rate_radps = seen.rates[:, 0] + seen.own.yaw_rate
    height_m = seen.target.position[:, 2] - seen.own.position[:, 2]
    actions = [
        3.0 * seen.errors[:, 0] + sight_rate_radps,
        1.5 * height_m + seen.target.velocity[:, 2],
        2.0 * seen.errors[:, 2] + 0.5 * seen.rates[:, 2],
    ]
    return np.clip(np.column_stack(actions), _VALUES[:, 0], _VALUES[:, -1])


def _pick(indices: Ints) -> Choice:
    return Choice(_VALUES[np.arange(3), indices], indices)


class Baseline(Pilot):
    def __init__(self, name: str, seed: int = 0) -> None:
        super().__init__(name)
        self._rng = np.random.default_rng(seed)


class Classical(Baseline):
    actions = "continuous"

    def choose(self, seen: Observation) -> Choice:
        return Choice(classical_actions(seen))


class Oracle(Baseline):
    """The candidate with the best reward: what a perfectly trained policy would pick."""

    def choose(self, seen: Observation) -> Choice:
        return _pick(candidate_rewards(seen, CANDIDATE_VALUES).argmax(axis=2))


class Random(Baseline):
    def choose(self, seen: Observation) -> Choice:
        return _pick(self._rng.integers(_VALUES.shape[1], size=(len(seen), 3)))


class Hold(Baseline):
    """The middle candidate: shows how little the decoder does by itself."""

    def choose(self, seen: Observation) -> Choice:
        return _pick(np.full((len(seen), 3), _VALUES.shape[1] // 2))


BASELINES: dict[str, type[Baseline]] = {
    "classical": Classical,
    "oracle": Oracle,
    "random": Random,
    "hold": Hold,
}
