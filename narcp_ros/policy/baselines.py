"""Pilots without a model, which give every table its scale."""

import copy
from collections.abc import Sequence

import numpy as np

from narcp_ros.core.state import Ints
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR
from narcp_ros.tasks.interface import Task, values_at
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.registry import make_task

PLACES_TASK = "station"


class Baseline(Pilot):
    """Unless it was given a task, it flies the paper's with no order, and holds places with one."""

    def __init__(self, name: str, seed: int = 0, task: Task | None = None) -> None:
        super().__init__(name, task)
        self._rng = np.random.default_rng(seed)
        self._tasks = {} if task else {False: self.task}  # by whether there is an order

    @property
    def holds_places(self) -> bool:
        return bool(self._tasks) or super().holds_places

    def for_places(self) -> Pilot:
        twin = copy.copy(self)
        twin._prepare_for(ordered=True)
        return twin if self._tasks else super().for_places()

    def reset(self, colour: str | Sequence[str] = DEFAULT_COLOUR) -> None:
        super().reset(colour)
        self._prepare_for(ordered=False)

    def _prepare_for(self, ordered: bool) -> None:
        if self._tasks and self.task is not self._tasks.get(ordered):
            self._tasks[ordered] = self._tasks.get(ordered) or make_task(PLACES_TASK)
            self._take(self._tasks[ordered])

    def _take(self, task: Task) -> None:
        self.task, self.language, self._observer = task, task.language, None
        for cached in ("values", "flight_task"):
            vars(self).pop(cached, None)

    def _pick(self, indices: Ints) -> Choice:
        return Choice(values_at(self.values, indices), indices)


class Classical(Baseline):
    """The task's own controller."""

    actions = "continuous"
    controller = "classical"

    def __init__(self, name: str, seed: int = 0, task: Task | None = None) -> None:
        super().__init__(name, seed, task)
        if self.controller not in (controllers := self.task.controllers()):
            raise NarcpError(
                f"The task {self.task.name} has no {self.controller} pilot; use oracle, random "
                "or hold, or add one to its `controllers`."
            )
        self._control = controllers[self.controller]

    def _take(self, task: Task) -> None:
        super()._take(task)
        self._control = task.controllers()[self.controller]

    def choose(self, seen: Observation) -> Choice:
        return Choice(self._control(seen))


class Tuned(Baseline):
    """`classical` with the best gains for one vehicle, named as in "tuned:guided"."""

    actions = "continuous"

    def __init__(self, name: str, seed: int = 0, task: Task | None = None) -> None:
        from narcp_ros.core.vehicle_file import read_vehicle
        from narcp_ros.policy.tuning import tune

        super().__init__(name, seed, task)
        self.task.pd_controller()  # refuses a task that has no gains
        self.gains = tune(read_vehicle(name.partition(":")[2] or "nominal"))

    def choose(self, seen: Observation) -> Choice:
        return Choice(self.task.pd_controller(self.gains)(seen))


class Oracle(Baseline):
    """The candidate with the best reward: what a perfectly trained policy would pick."""

    def choose(self, seen: Observation) -> Choice:
        return self._pick(self.task.candidate_rewards(seen, self.values).argmax(axis=2))


class Random(Baseline):
    def choose(self, seen: Observation) -> Choice:
        axes, candidates = self.values.shape
        return self._pick(self._rng.integers(candidates, size=(len(seen), axes)))


class Hold(Baseline):
    """The middle candidate: shows how little the decoder does by itself."""

    def choose(self, seen: Observation) -> Choice:
        axes, candidates = self.values.shape
        return self._pick(np.full((len(seen), axes), candidates // 2))


BASELINES: dict[str, type[Baseline]] = {
    "classical": Classical,
    "tuned": Tuned,
    "oracle": Oracle,
    "random": Random,
    "hold": Hold,
}


def for_vehicle(policy: str, vehicle: object) -> str:
    """Tell a plain `tuned` the vehicle of a simulated flight. No other pilot is told."""
    return f"tuned:{vehicle}" if policy == "tuned" and vehicle else policy
