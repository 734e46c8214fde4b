"""The paper's task: face a moving target, and keep a stand-off from it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.orders.order import Order
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.task import Observer
from narcp_ros.tasks.interface import Controller
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit import lookahead, virtual_target
from narcp_ros.tasks.pursuit.actions import CLASSICAL, Gains, classical_actions, decode_rows, encode
from narcp_ros.tasks.pursuit.following import Following
from narcp_ros.tasks.pursuit.language import LANGUAGE
from narcp_ros.tasks.pursuit.observation import ERRORS, RATES, measure
from narcp_ros.tasks.setup import Setup


class _PursuitObserver(Observer):
    """Estimates the stand-off's rate from its successive values."""

    _rate: StandoffRate | None = None

    def observe(self, brief: Brief, dt_s: float) -> Observation:
        if brief.departs:
            return measure(virtual_target.with_virtual_target(brief, brief.place))
        self._rate = self._rate or StandoffRate(brief.standoff_m)
        rate_mps = self._rate.update(brief.standoff_m, dt_s)
        return measure(virtual_target.at_a_reachable_height(brief), rate_mps)


class Pursuit(Following):
    name = "pursuit"
    language = LANGUAGE
    papers_axes = (0, 1, 2)
    errors: ClassVar[tuple[str, ...]] = ERRORS
    rates: ClassVar[tuple[str, ...]] = RATES
    training: ClassVar[Mapping[str, Any]] = {
        "rollout": {"scenario": "straight"},
        "reward": {"lookahead_s": [0.4, 0.6, 0.44]},
        "continuous": {"lookahead_s": [0.4, 1.5, 0.45]},
    }

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(setup)
        self._lookahead_s = self.setup.lookahead_s or lookahead.LOOKAHEAD_S

    def measure(self, scene: Brief) -> Observation:
        return measure(scene)

    def observer(self) -> Observer:
        return _PursuitObserver(measure)

    def cannot_fly(self, step: Order) -> str:
        return "cannot fly sideways" if virtual_target.needs_sideways(step) else ""

    @property
    def fits_decision_message(self) -> bool:
        return self.name == Pursuit.name  # a subclass of another name may measure more

    def as_pursuit(self, seen: Observation, step: Order | None) -> Observation | None:
        return seen if self.fits_decision_message else super().as_pursuit(seen, step)

    def decode(self, actions: Floats, seen: Observation) -> Floats:
        return decode_rows(actions, seen)

    def encode(self, commands: Floats, seen: Observation) -> Floats:
        return encode(commands, seen)

    def candidate_rewards(self, seen: Observation, values: Floats) -> Floats:
        vehicle, power = self.setup.vehicle, self.setup.power
        return lookahead.candidate_rewards(seen, values.tolist(), self._lookahead_s, vehicle, power)

    def best_actions(self, seen: Observation, values: Floats) -> Floats:
        return lookahead.best_actions(seen, values, self._lookahead_s, self.setup.vehicle)

    def features(self, seen: Observation) -> Floats:
        signed = np.arcsinh(np.column_stack([10 * seen.table(ERRORS), 3 * seen.table(RATES)]))
        return np.column_stack([signed, np.abs(signed[:, :3]), np.log(seen["standoff_m"])])

    def pd_controller(self, gains: Gains | None = None) -> Controller:
        return partial(classical_actions, gains=gains or CLASSICAL)
