"""One episode flown against the clock, by commands that arrive when they please."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Command, Commands, State, States
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import Episodes
from narcp_ros.tasks.flight.sensor import Reporter, Stamped
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.registry import DEFAULT_TASK, make_task

HOVER = Command()
PATIENCE_S = 2.0  # zero commands for this long are a pilot's choice, no longer its start-up


def flight_task(name: str = "", scenario: str = "") -> FlightTask:
    """By default the paper's task, in its usual scenario."""
    task = make_task(name or DEFAULT_TASK)
    if not isinstance(task, FlightTask):
        raise NarcpError(f"The task {task.name} flies no drone; score it with `narcp eval`.")
    return task.changed(scenario=scenario or None)


def draw_episode(
    scenario: str, seed: int, standoff_m: float | None = None, task: str = ""
) -> Episodes:
    """The first episode of `narcp eval` with this seed, at a fixed stand-off if one is given."""
    chosen = flight_task(task, scenario)
    if standoff_m is not None:
        fixed = replace(chosen.scenario, standoff=check_standoff(standoff_m))
        chosen = chosen.changed(scenario=fixed)
    return chosen.draw(seed, 1)


class LiveEpisode:
    """The world stands still until a pilot flies, so that loading is not scored.

    Times are the caller's, in seconds. `time_s` is how far the simulation has come.
    """

    def __init__(
        self, world: World, step_s: float, command_timeout_s: float, seed: int = 0
    ) -> None:
        self.world = world
        self.step_s = step_s
        self.steps = 0
        self.started_s: float | None = None
        self._timeout_s = command_timeout_s
        self._arriving: deque[tuple[float, Command]] = deque()
        self._acting = (-math.inf, HOVER)
        self._first_heard_s = math.inf
        self._delivered_s = [-math.inf, -math.inf]
        rng = np.random.default_rng(seed)
        self._reporters = {name: Reporter(t.reports, rng) for name, t in world.targets.items()}

    @property
    def time_s(self) -> float:
        return self.steps * self.step_s

    def receive(self, command: Command, time_s: float) -> None:
        """Take a command that arrived at `time_s`. One that is not finite means hover."""
        finite = all(map(math.isfinite, (*command.velocity, command.yaw_rate)))
        self._arriving.append((time_s, command if finite else HOVER))
        self._first_heard_s = min(self._first_heard_s, time_s)

    def step(self) -> None:
        # A command acts from the step boundary nearest to its arrival: on average, neither
        # early nor late, even when a delayed process takes several steps at once.
        middle_s = self.time_s + self.step_s / 2
        while self._arriving and self._arriving[0][0] <= middle_s:
            self._acting = self._arriving.popleft()
        arrived_s, command = self._acting
        if middle_s - arrived_s > self._timeout_s:
            command = HOVER
        if self.started_s is None and (
            command != HOVER or middle_s - self._first_heard_s > PATIENCE_S
        ):
            self.started_s = self.time_s
        if self.started_s is not None:
            self.world.step(Commands.of(command), self.step_s)
        self.steps += 1

    def sensed(self) -> tuple[State, State]:
        """The newest states that have arrived, moved forward to now."""
        own, target = map(self._as_shown, self.world.sensed())
        return own, target

    def deliver(self) -> tuple[Stamped | None, list[tuple[str, Stamped]]]:
        """What has arrived since the last call: the drone's state, and the targets' reports."""
        own, first = self._over_the_link()
        reports = []
        for index, (name, reporter) in enumerate(self._reporters.items()):
            newest = (self.time_s, self._as_shown(self.world.states[name])) if index else first
            if newest and self.world.targets[name].is_there(self.world.time_s):
                reporter.measure(*newest)
            reports += [(name, report) for report in reporter.arrived(self.time_s)]
        return own, reports

    def _as_shown(self, states: States) -> State:
        state = states.one()
        return State(state.position, yaw=state.yaw) if self.started_s is None else state

    def _over_the_link(self) -> list[Stamped | None]:
        """The drone's and the first target's states as the scenario's link spoils them.

        None where nothing has arrived since the last call.
        """
        world = self.world
        if self.started_s is None:
            self._delivered_s = [0.0, 0.0]
            return [(self.time_s, state) for state in self.sensed()]
        news: list[Stamped | None] = [None, None]
        for index, sensor in enumerate((world.own_sensor, world.target_sensor)):
            measured_s = float(sensor.stamp_s[0])
            if measured_s > self._delivered_s[index]:
                self._delivered_s[index] = measured_s
                news[index] = (self.started_s + measured_s, sensor.states.one())
        return news
