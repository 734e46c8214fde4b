"""The one step loop: the evaluator, the trainer, the recorder and the compiler all run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Bools, Commands, Floats, States
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.interface import Batch, Controller, Outcome, Task
from narcp_ros.tasks.observation import Observation

# For a flight: (own, target, commands, dt_s) to the commands that are flown.
Guard = Callable[[States, States, Commands, float], Commands]


@dataclass(frozen=True)
class Transition:
    """One step of N episodes."""

    seen: Observation  # before it
    commands: Floats  # as flown
    outcome: Outcome
    live: Bools  # false where the episode had terminated before it


class Environment:
    """A batch of a task's episodes, from actions to the next observation."""

    def __init__(self, task: Task, batch: Batch, guard: Guard | None = None) -> None:
        self.task, self._batch, self._guard = task, batch, guard
        self.seen = batch.observe()
        self.live: Bools = np.ones(len(self.seen), dtype=bool)
        self.steps = 0

    def step(self, actions: Floats) -> Transition:
        """`actions` (N, axes) are values, which need not be the candidates'."""
        seen, live = self.seen, self.live
        commands = self.task.decode(self.task.assisted(actions, seen), seen)
        if self._guard:
            own, target = seen.states("own"), seen.states("target")
            commands = self._guard(own, target, Commands.from_array(commands), STEP_S).to_array()
        outcome = self._batch.step(commands)
        self.seen, self.live = self._batch.observe(), live & ~outcome.terminated
        self.steps += 1
        return Transition(seen, commands, outcome, live)

    def run(self, act: Controller, steps: int | None = None) -> Iterator[Transition]:
        """Step until every episode has terminated, or for `steps`: by default the time limit.

        `act` is shown the live episodes only.
        """
        for _ in range(self.task.steps if steps is None else steps):
            if self.live.all():
                yield self.step(act(self.seen))
            elif self.live.any():
                actions = np.zeros((len(self.live), len(self.task.language.axes)))
                actions[self.live] = act(self.seen.take(self.live))
                yield self.step(actions)
