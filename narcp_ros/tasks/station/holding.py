"""The station scenarios as a task, scored by the distance from the ordered place."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from narcp_ros.core.state import Bools, Commands, Floats
from narcp_ros.orders.order import Order
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, Scenario
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.task import FlightBatch
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.interface import Outcome, Task
from narcp_ros.tasks.pursuit.following import Following
from narcp_ros.tasks.station import scenarios as stations
from narcp_ros.tasks.station.task import Station


class Holding(Station):
    scenarios: ClassVar[Mapping[str, Scenario]] = {
        name: replace(SCENARIOS["circle"], name=name) for name in stations.STATIONS
    }

    @property
    def label(self) -> str:
        return self.name

    def start(self, seed: int, count: int, first: int, simulator: Simulator) -> FlightBatch:
        episodes = self.draw(seed, count, first)
        orders = stations.station_orders(self.scenario.name, episodes.standoff_m(0.0), seed, first)
        return _OrderedBatch(self, World(simulator, episodes, seed + first), orders)

    def score(self, outcomes: Outcome, live: Bools) -> dict[str, Floats]:
        scored = slice(round(stations.UNSCORED_S / STEP_S), None)
        measures = outcomes.measures
        return stations.station_rates(measures["off_m"][scored], measures["nose_rad"][scored])


def holding_for(task: Task, scenario: object) -> Holding | None:
    """The task that scores a pilot of `task` in this scenario, if the scenario is a station."""
    is_station = getattr(scenario, "name", scenario) in Holding.scenarios
    return Holding() if is_station and isinstance(task, Following) else None


class _OrderedBatch(FlightBatch):
    def __init__(self, task: Holding, world: World, orders: list[Order]) -> None:
        super().__init__(task, world)
        self.observer, self._orders = task.observer_under(orders), orders

    def step(self, commands: Floats) -> Outcome:
        world = self.world
        world.step(Commands.from_array(commands))
        off_m, nose_rad = stations.station_errors(self._orders, world.own, world.target)
        measures = {"off_m": off_m, "nose_rad": nose_rad}
        return Outcome(-off_m, np.zeros(len(off_m), bool), measures)
