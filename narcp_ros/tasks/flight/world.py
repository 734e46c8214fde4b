"""A batch of episodes running in a simulator."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.errors import true_errors
from narcp_ros.tasks.flight.scenarios import STEP_S, Episodes
from narcp_ros.tasks.flight.sensor import Sensor
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import TargetMotion


class World:
    """Resets the simulator to the episodes and steps them. `own` and `target` are the truth."""

    def __init__(self, simulator: Simulator, episodes: Episodes, noise_seed: int = 0) -> None:
        self._simulator = simulator
        self._motion = TargetMotion(episodes)
        self.episodes = replace(episodes, target=self._motion.states)
        self.time_s = 0.0
        self.own, self.target = simulator.reset(self.episodes)
        rng = np.random.default_rng(noise_seed)
        self.own_sensor = Sensor(episodes.scenario.sensing, rng, self.own)
        self.target_sensor = Sensor(episodes.scenario.sensing, rng, self.target)

    @property
    def standoff_m(self) -> Floats:
        return self.episodes.standoff_m(self.time_s)

    def errors(self) -> Floats:
        """True bearing, elevation and gap, shape (N, 3)."""
        return true_errors(self.own, self.target, self.standoff_m)

    def sensed(self) -> tuple[States, States]:
        """What a pilot gets: the delivered states, moved forward to now as the node moves them."""
        own, target = (
            sensor.states.advanced(self.time_s - sensor.stamp_s)
            for sensor in (self.own_sensor, self.target_sensor)
        )
        return own, target

    def sensed_brief(self) -> Brief:
        return self._brief(*self.sensed())

    def true_brief(self) -> Brief:
        return self._brief(self.own, self.target)

    def _brief(self, own: States, target: States) -> Brief:
        return Brief(own, target, self.standoff_m, self.episodes.colours)

    def step(self, commands: Commands, dt_s: float = STEP_S) -> None:
        wanted = self._motion.advance(self.own, dt_s)
        wind_mps = self.episodes.wind_mps(self.time_s)
        self.own, self.target = self._simulator.step(commands, wanted, wind_mps, dt_s)
        self.time_s += dt_s
        self.own_sensor.feed(self.own, self.time_s)
        self.target_sensor.feed(self.target, self.time_s)
