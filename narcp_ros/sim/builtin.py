"""The built-in simulator."""

from collections import deque

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, Vehicle, fly, substeps
from narcp_ros.tasks.flight.scenarios import Episodes


class BuiltinSimulator:
    """Flies the pursuers as `vehicle`, and puts the targets exactly on their paths."""

    def __init__(self, vehicle: Vehicle = NOMINAL) -> None:
        self._vehicle = vehicle

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        self._own, self._lag_factor = episodes.own, episodes.lag_factor
        self._time_s = 0.0
        self._acting = Commands(episodes.own.velocity, np.zeros(len(episodes)))
        self._waiting: deque[tuple[float, Commands]] = deque()
        return episodes.own, episodes.target

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        self._waiting.append((self._time_s + self._vehicle.delay_s, commands))
        count, h_s = substeps(dt_s) if self._vehicle.delay_s else (1, dt_s)
        for _ in range(count):
            while self._waiting and self._waiting[0][0] < self._time_s + h_s / 2:
                self._acting = self._waiting.popleft()[1]
            self._own = fly(self._own, self._acting, h_s, self._vehicle, wind_mps, self._lag_factor)
            self._time_s += h_s
        return self._own, target

    def close(self) -> None:
        """There is nothing to release."""
