"""What every task shares that is scored as the paper's: keeping a stand-off from a target."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.orders.order import Order
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.task import FlightTask, brief_of
from narcp_ros.tasks.interface import Controller, Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.observation import measure
from narcp_ros.tasks.pursuit.scores import SUBTASKS, Subtask, get_subtask, rates
from narcp_ros.tasks.pursuit.starts import training_episodes
from narcp_ros.tasks.setup import Setup


class Following(FlightTask):
    terminates = False
    flies_orders = True
    typical_scenario = "circle"
    subtasks = tuple(SUBTASKS)
    papers_axes: ClassVar[tuple[int, ...]]  # which of turn, climb and speed each axis goes with
    score_units: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("general", "precise", "both_precise"), "%"
    )

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(setup)
        chosen = self.setup.subtask or "integrated"
        self.subtask: Subtask = get_subtask(chosen) if isinstance(chosen, str) else chosen
        self._by_policy = np.isin(self.papers_axes, self.subtask.axes)

    @property
    def label(self) -> str:
        return self.subtask.name

    def draw_training(self, rng: np.random.Generator, count: int) -> Episodes:
        return training_episodes(self.scenario, self.setup.variety, count, rng)

    def as_pursuit(self, seen: Observation, step: Order | None) -> Observation | None:
        if step and step.verb != "follow":
            return None
        if step:  # the gap that people watch is from the range that was ordered
            range_m = math.hypot(step.distance_m or 0, step.height_m or 0)
            seen = seen.with_columns(standoff_m=np.array([range_m]))
        return measure(brief_of(seen))

    def judge(self, truth: Brief) -> Outcome:
        errors = true_errors(truth.own, truth.target, truth.standoff_m)
        precise = self.subtask.error(errors) <= self.subtask.precise
        return Outcome(precise.astype(float), np.zeros(len(errors), bool), {"errors": errors})

    def score(self, outcomes: Outcome, live: Bools) -> dict[str, Floats]:
        return rates(outcomes.measures["errors"], self.subtask)

    def controllers(self) -> Mapping[str, Controller]:
        return {"classical": self.pd_controller()}

    def assisted(self, actions: Floats, seen: Observation) -> Floats:
        if self._by_policy.all():
            return actions
        return np.where(self._by_policy, actions, self.pd_controller()(seen))
