"""The three tasks and their scores."""

from dataclasses import dataclass

import numpy as np

from narcp_ros.exceptions import check_choice
from narcp_ros.pursuit.state import Floats


@dataclass(frozen=True)
class Task:
    name: str
    general: float  # threshold on the task's error
    precise: float
    axes: tuple[int, ...]  # what the policy flies; the classical pilot flies the rest

    def error(self, errors: Floats) -> Floats:
        """The task's error from bearing, elevation and gap on the last axis."""
        direction = np.hypot(errors[..., 0], errors[..., 1]) * (0 in self.axes)
        total: Floats = direction + np.abs(errors[..., 2]) * (2 in self.axes)
        return total


TASKS = {
    task.name: task
    for task in (
        Task("direction", 0.707, 0.141, (0, 1)),
        Task("distance", 1.0, 0.1, (2,)),
        Task("integrated", 1.707, 0.241, (0, 1, 2)),
    )
}


def get_task(name: str) -> Task:
    check_choice("task", name, TASKS)
    return TASKS[name]


def rates(errors: Floats, task: Task = TASKS["integrated"]) -> dict[str, Floats]:
    """Percentages of steps within each threshold, from errors of shape (steps, ..., 3)."""
    error = task.error(errors)
    direction, distance = TASKS["direction"], TASKS["distance"]
    within = {
        "general": error <= task.general,
        "precise": error <= task.precise,
        "both_precise": (direction.error(errors) <= direction.precise)
        & (distance.error(errors) <= distance.precise),
    }
    return {name: 100.0 * hits.mean(axis=0) for name, hits in within.items()}


def interval(per_episode: Floats) -> tuple[float, float] | None:
    """A 95% bootstrap interval for the mean over episodes; one episode has none."""
    if len(per_episode) < 2:
        return None
    rng = np.random.default_rng(0)
    means = [rng.choice(per_episode, len(per_episode)).mean() for _ in range(1000)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
