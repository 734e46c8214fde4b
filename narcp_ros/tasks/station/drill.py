"""Training episodes: drawn vehicles, each caught at some moment of its way to a moving place.

A pilot sees only its errors from a place, so these need no orders.
"""

from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from narcp_ros.core.fleet import draw_vehicles
from narcp_ros.core.place import Place
from narcp_ros.core.state import Commands, Floats, States, cap_norm, wrap
from narcp_ros.core.vehicle import Vehicles
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.scenarios import STEP_S, Episodes
from narcp_ros.tasks.flight.sensor import Sensor
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import Outcome
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.station.actions import classical_actions, decode
from narcp_ros.tasks.station.lookahead import vehicle_columns
from narcp_ros.tasks.station.observation import Differentiator, measure_place
from narcp_ros.tasks.station.scenarios import PRECISE_M, PRECISE_RAD

RUN_IN_STEPS = 12
# East, north, up and yaw. Errors and rates are normal, with a spread between these shares of them.
ERROR_SPREAD = np.array([5.0, 5.0, 4.0, 2.0])
RATE_SPREAD = np.array([2.5, 2.5, 1.2, 1.0])
LEAST_SHARE = 0.008
PLACE_SPEED_SPREAD = np.array([1.0, 1.0, 0.2, 0.15])
MANOEUVRE_MPS2 = (0.05, 3.0)  # the least and greatest spread of the place's level acceleration
MAX_PLACE_MPS = 5.0


@runtime_checkable
class Foreseeing(Protocol):
    def foresee(self) -> tuple[Vehicles, States, Floats]:
        """The vehicles, with their states and accelerations when a new command would act."""


class Drill:
    """The place is the simulator's target.

    A vehicle's acceleration and waiting commands decide what is best, and a drawn start has
    neither. So `classical` first flies each episode for up to `RUN_IN_STEPS`.
    """

    def __init__(
        self, episodes: Episodes, simulator: Simulator, rng: np.random.Generator, fleet: bool
    ) -> None:
        count = len(episodes)
        share = LEAST_SHARE ** rng.random((count, 4))
        errors = ERROR_SPREAD * share * rng.normal(size=(count, 4))
        rates = RATE_SPREAD * share**0.6 * rng.normal(size=(count, 4))
        speeds = PLACE_SPEED_SPREAD * rng.normal(size=(count, 4))
        least, most = np.log(MANOEUVRE_MPS2)
        spread_mps2 = np.exp(rng.uniform(least, most, (count, 1)))
        self._pull = spread_mps2 * rng.normal(size=(count, 3)) * [1, 1, 0]
        cruise = speeds - rates
        own = replace(episodes.own, velocity=cruise[:, :3], yaw_rate=cruise[:, 3])
        self._simulator, self._time_s = simulator, 0.0
        self._episodes = replace(
            episodes, own=own, vehicles=draw_vehicles(rng, count) if fleet else None
        )
        self._own, _ = simulator.reset(self._episodes)
        self._place = _offset(self._own, errors, speeds)
        self._sensor = Sensor(episodes.scenario.sensing, rng, self._place)
        self._differentiator = Differentiator()

        begins = rng.integers(RUN_IN_STEPS + 1, size=count)
        for step in range(RUN_IN_STEPS):
            seen, waits = self._measure(), (begins > step)[:, None]
            self._fly(np.where(waits, cruise, decode(classical_actions(seen), seen)))
            held = _offset(self._own, errors, speeds).to_array()
            self._place = States.from_array(np.where(waits, held, self._place.to_array()))
            self._sensor.feed(self._place, self._time_s)

    def observe(self) -> Observation:
        seen = self._measure()
        if not isinstance(self._simulator, Foreseeing):
            return seen
        vehicles, then, acceleration = self._simulator.foresee()
        return seen.with_columns(**vehicle_columns(vehicles, self._own, then, acceleration))

    def step(self, commands: Floats) -> Outcome:
        self._fly(commands)
        self._sensor.feed(self._place, self._time_s)
        off_m = np.linalg.norm(self._place.position - self._own.position, axis=1)
        off_rad = np.abs(wrap(self._place.yaw - self._own.yaw))
        precise = (off_m <= PRECISE_M) & (off_rad <= PRECISE_RAD)
        return Outcome(precise.astype(float), np.zeros(len(precise), bool))

    def _measure(self) -> Observation:
        told = self._sensor.states.advanced(self._time_s - self._sensor.stamp_s)
        brief = Brief(self._own, told, self._episodes.standoff_m(0.0))
        place = Place(told.position, told.velocity, told.yaw, told.yaw_rate)
        return measure_place(brief, place, self._differentiator.update(told.velocity, STEP_S))

    def _fly(self, commands: Floats) -> None:
        velocity = cap_norm(self._place.velocity + self._pull * STEP_S, MAX_PLACE_MPS)
        position = self._place.position + (self._place.velocity + velocity) * STEP_S / 2
        self._place = replace(self._place.advanced(STEP_S), position=position, velocity=velocity)
        wind_mps = self._episodes.wind_mps(self._time_s)
        self._own, _ = self._simulator.step(
            Commands.from_array(commands), self._place, wind_mps, STEP_S
        )
        self._time_s += STEP_S


def _offset(own: States, errors: Floats, speeds: Floats) -> States:
    return States(
        own.position + errors[:, :3], speeds[:, :3], wrap(own.yaw + errors[:, 3]), speeds[:, 3]
    )
