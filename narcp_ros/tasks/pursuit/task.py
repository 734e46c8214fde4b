"""The paper's task: face a moving target, and keep a stand-off from it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Bools, Floats
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.task import FlightTask, Observer
from narcp_ros.tasks.interface import Controller, Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit import lookahead
from narcp_ros.tasks.pursuit.actions import Gains, classical_actions, decode_rows, encode
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.pursuit.observation import ERRORS, RATES, measure
from narcp_ros.tasks.pursuit.scores import Subtask, get_subtask, rates
from narcp_ros.tasks.pursuit.starts import training_episodes
from narcp_ros.tasks.setup import Setup


class _StandoffObserver(Observer):
    """Estimates the stand-off's rate from its successive values."""

    _rate: StandoffRate | None = None

    def observe(self, scene: Scene, dt_s: float) -> Observation:
        self._rate = self._rate or StandoffRate(scene.standoff_m)
        return measure(scene, self._rate.update(scene.standoff_m, dt_s))


class Pursuit(FlightTask):
    name = "pursuit"
    language = LANGUAGE
    terminates = False
    typical_scenario = "circle"
    errors: ClassVar[tuple[str, ...]] = ERRORS
    rates: ClassVar[tuple[str, ...]] = RATES
    score_units: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("general", "precise", "both_precise"), "%"
    )
    training: ClassVar[Mapping[str, Any]] = {
        "rollout": {"scenario": "straight"},
        "reward": {"lookahead_s": [0.4, 0.6, 0.44]},
        "continuous": {"lookahead_s": [0.4, 1.5, 0.45]},
    }

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(setup)
        chosen = self.setup.subtask or "integrated"
        self.subtask: Subtask = get_subtask(chosen) if isinstance(chosen, str) else chosen
        self._lookahead_s = self.setup.lookahead_s or lookahead.LOOKAHEAD_S

    @property
    def label(self) -> str:
        return self.subtask.name

    def draw_training(self, rng: np.random.Generator, count: int) -> Episodes:
        return training_episodes(self.scenario, self.setup.variety, count, rng)

    def measure(self, scene: Scene) -> Observation:
        return measure(scene)

    def observer(self) -> Observer:
        return _StandoffObserver(measure)

    def decode(self, actions: Floats, seen: Observation) -> Floats:
        return decode_rows(actions, seen)

    def encode(self, commands: Floats, seen: Observation) -> Floats:
        return encode(commands, seen)

    def candidate_rewards(self, seen: Observation, values: Floats) -> Floats:
        vehicle, power = self.setup.vehicle, self.setup.power
        return lookahead.candidate_rewards(seen, values.tolist(), self._lookahead_s, vehicle, power)

    def best_actions(self, seen: Observation, values: Floats) -> Floats:
        return lookahead.best_actions(seen, values, self._lookahead_s, self.setup.vehicle)

    def judge(self, truth: Scene) -> Outcome:
        errors = true_errors(truth.own, truth.target, truth.standoff_m)
        precise = self.subtask.error(errors) <= self.subtask.precise
        return Outcome(precise.astype(float), np.zeros(len(errors), bool), {"errors": errors})

    def score(self, outcomes: Outcome, live: Bools) -> dict[str, Floats]:
        return rates(outcomes.measures["errors"], self.subtask)

    def features(self, seen: Observation) -> Floats:
        signed = np.arcsinh(np.column_stack([10 * seen.table(ERRORS), 3 * seen.table(RATES)]))
        return np.column_stack([signed, np.abs(signed[:, :3]), np.log(seen["standoff_m"])])

    def pd_actions(self, seen: Observation, gains: Gains) -> Floats:
        """The `classical` controller's, with other gains."""
        return classical_actions(seen, gains)

    def controllers(self) -> Mapping[str, Controller]:
        return {"classical": classical_actions}

    def assisted(self, actions: Floats, seen: Observation) -> Floats:
        if len(self.subtask.axes) == len(ERRORS):
            return actions
        by_policy = np.isin(np.arange(len(ERRORS)), self.subtask.axes)
        return np.where(by_policy, actions, classical_actions(seen))
