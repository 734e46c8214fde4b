"""Noise, delay and loss between a simulator and a pilot."""

from collections import deque

import numpy as np

from narcp_ros.core.state import Floats, State, States
from narcp_ros.tasks.flight.scenarios import Sensing
from narcp_ros.tasks.flight.targets import Reports

VELOCITY_NOISE_PER_S = 0.3  # of a report's noise in position

Stamped = tuple[float, State]  # a state, and the time at which it was measured


class Sensor:
    """Delivers one batch of drones' states as a spoiled link would."""

    def __init__(self, sensing: Sensing, rng: np.random.Generator, first: States) -> None:
        self._sensing, self._rng, self._exact = sensing, rng, sensing == Sensing()
        self._on_the_way: deque[tuple[float, Floats]] = deque()
        self._newest = self._noisy(first)
        self.stamp_s: Floats = np.zeros(len(first))  # when each delivered state was measured

    @property
    def states(self) -> States:
        """The newest states that have arrived."""
        return States.from_array(self._newest)

    def now(self, time_s: float) -> States:
        """Those states, moved forward to that time."""
        return self.states.advanced(time_s - self.stamp_s)

    def feed(self, states: States, time_s: float) -> None:
        if self._exact:
            self._newest, self.stamp_s = states.to_array(), np.full(len(states), time_s)
            return
        self._on_the_way.append((time_s, self._noisy(states)))
        while self._on_the_way and self._on_the_way[0][0] + self._sensing.delay_s <= time_s + 1e-9:
            stamp_s, rows = self._on_the_way.popleft()
            arrived = self._rng.random(len(rows)) >= self._sensing.lost_share
            self._newest = np.where(arrived[:, None], rows, self._newest)
            self.stamp_s = np.where(arrived, stamp_s, self.stamp_s)

    def _noisy(self, states: States) -> Floats:
        rows = states.to_array()
        spread = np.repeat([self._sensing.position_noise_m, self._sensing.velocity_noise_mps], 3)
        rows[:, :6] += spread * self._rng.standard_normal((len(rows), 6))
        return rows


class Reporter:
    """Sends one target's states as seldom, as late and as noisy as it reports."""

    def __init__(self, reports: Reports, rng: np.random.Generator) -> None:
        self._reports, self._rng = reports, rng
        self._due_s = -np.inf
        self._on_the_way: deque[Stamped] = deque()

    def measure(self, time_s: float, state: State) -> None:
        reports = self._reports
        if reports.rate_hz:
            if time_s < self._due_s - 1e-6:
                return
            period_s = 1 / reports.rate_hz
            self._due_s = period_s + (time_s if time_s > self._due_s + period_s else self._due_s)
        if noise_m := reports.noise_m:
            position = self._rng.normal(state.position, noise_m)
            velocity = self._rng.normal(state.velocity, VELOCITY_NOISE_PER_S * noise_m)
            state = State(position, velocity, state.yaw, state.yaw_rate)
        self._on_the_way.append((time_s, state))

    def arrived(self, time_s: float) -> list[Stamped]:
        """Since the last call."""
        waiting, arrived = self._on_the_way, []
        while waiting and waiting[0][0] + self._reports.delay_s <= time_s + 1e-6:
            arrived.append(waiting.popleft())
        return arrived
