"""The built-in simulator."""

from collections import deque
from copy import copy
from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, SUBSTEP_S, Vehicle, Vehicles, fly, fly_shaped, substeps
from narcp_ros.tasks.flight.scenarios import Episodes


class BuiltinSimulator:
    """Flies the pursuers as `vehicle`, and puts the targets exactly on their paths.

    Episodes that bring their own vehicles fly those instead.
    """

    def __init__(self, vehicle: Vehicle = NOMINAL) -> None:
        self._vehicle = vehicle

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        self._own, self._lag_factor = episodes.own, episodes.lag_factor
        self._top = episodes.top_speeds
        self._shaped = self._vehicle.shaped or episodes.vehicles is not None
        self._vehicles = episodes.vehicles or Vehicles.of(self._vehicle)
        self._acceleration = np.zeros_like(episodes.own.velocity)
        self._time_s = 0.0
        self._acting = Commands(episodes.own.velocity, np.zeros(len(episodes))).to_array()
        self._waiting: deque[tuple[Floats, Floats]] = deque()  # when each is due, and the commands
        return episodes.own, episodes.target

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        delay_s = self._vehicles.delay_s
        self._waiting.append((self._time_s + delay_s, commands.to_array()))
        count, h_s = substeps(dt_s) if delay_s.any() else (1, dt_s)
        for _ in range(count):
            self._take_due(self._time_s + h_s / 2)
            self._fly(Commands.from_array(self._acting), wind_mps, h_s)
            self._time_s += h_s
        return self._own, target

    def foresee(self) -> tuple[Vehicles, States, Floats]:
        """Each episode's vehicle, with its state and acceleration when a new command would act."""
        vehicles = self._vehicles.take(np.arange(len(self._own)) % len(self._vehicles.delay_s))
        twin, then, acceleration = copy(self), self._own.to_array(), self._acceleration
        twin._waiting = self._waiting.copy()
        for ahead_s in np.arange(SUBSTEP_S / 2, vehicles.delay_s.max(), SUBSTEP_S):
            twin._take_due(self._time_s + ahead_s)
            twin._fly(Commands.from_array(twin._acting), np.zeros(3), SUBSTEP_S)
            waits = (ahead_s < vehicles.delay_s)[:, None]
            then = np.where(waits, twin._own.to_array(), then)
            acceleration = np.where(waits, twin._acceleration, acceleration)
        lags = ("velocity_lag_s", "vertical_lag_s", "yaw_lag_s")
        slowed = {name: getattr(vehicles, name) * self._lag_factor for name in lags}
        return replace(vehicles, **slowed), States.from_array(then), acceleration

    def _take_due(self, time_s: float) -> None:
        for due_s, commands in self._waiting:
            if not (due := due_s < time_s).any():
                break
            self._acting = np.where(due[:, None], commands, self._acting)
        while self._waiting and (self._waiting[0][0] < time_s).all():
            self._waiting.popleft()

    def _fly(self, commands: Commands, wind_mps: Floats, h_s: float) -> None:
        own, lag_factor, top = self._own, self._lag_factor, self._top
        if self._shaped:
            self._own, self._acceleration = fly_shaped(
                own, self._acceleration, commands, h_s, self._vehicles, wind_mps, lag_factor, top
            )
        else:
            self._own = fly(own, commands, h_s, self._vehicle, wind_mps, lag_factor, top)

    def close(self) -> None:
        """There is nothing to release."""
