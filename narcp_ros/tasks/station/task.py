"""Hold the place that an order gives. With no order it is the paper's, and is scored as that."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import Batch, Controller, Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.pursuit.actions import CLASSICAL, Gains
from narcp_ros.tasks.pursuit.following import Following
from narcp_ros.tasks.setup import Setup
from narcp_ros.tasks.station import lookahead
from narcp_ros.tasks.station.actions import classical_actions, decode, encode
from narcp_ros.tasks.station.drill import Drill, Foreseeing
from narcp_ros.tasks.station.language import LANGUAGE
from narcp_ros.tasks.station.observation import ERRORS, RATES, PlaceObserver


class Station(Following):
    name = "station"
    language = LANGUAGE
    holds_places = True
    papers_axes = (0, 1, 2, 2)  # sideways goes with speed
    errors, rates = ERRORS, RATES
    training: ClassVar[Mapping[str, Any]] = {
        "actions": "continuous",
        "reward": {"power": lookahead.POWER},
    }

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(setup or Setup(power=lookahead.POWER))

    def start_training(self, rng: np.random.Generator, count: int, simulator: Simulator) -> Batch:
        """On vehicles drawn from the fleet's range, unless the user chose one."""
        fleet = self.setup.vehicle == NOMINAL and isinstance(simulator, Foreseeing)
        return Drill(self.draw_training(rng, count), simulator, rng, fleet)

    def measure(self, scene: Brief) -> Observation:
        return self.observer_under([None] * len(scene.own)).observe(scene, 0.0)

    def observer(self) -> PlaceObserver:
        return PlaceObserver()

    def decode(self, actions: Floats, seen: Observation) -> Floats:
        return decode(actions, seen)

    def encode(self, commands: Floats, seen: Observation) -> Floats:
        return encode(commands, seen)

    def candidate_rewards(self, seen: Observation, values: Floats) -> Floats:
        setup = self.setup
        lookahead_s = setup.lookahead_s or lookahead.LOOKAHEAD_S
        return lookahead.candidate_rewards(seen, values, lookahead_s, setup.vehicle, setup.power)

    def pd_controller(self, gains: Gains | None = None) -> Controller:
        return partial(classical_actions, gains=gains or CLASSICAL)

    def score(self, outcomes: Outcome, live: Bools) -> dict[str, Floats]:
        if outcomes.measures:
            return super().score(outcomes, live)
        return {"precise": 100 * outcomes.reward.mean(axis=0)}  # a drill has none of the paper's
