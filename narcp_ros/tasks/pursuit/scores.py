"""The paper's three tasks, each a part of the pursuit, and their scores."""

from dataclasses import dataclass

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.support.errors import check_choice


@dataclass(frozen=True)
class Subtask:
    name: str
    general: float  # threshold on the task's error
    precise: float
    axes: tuple[int, ...]  # what the policy flies; the classical pilot flies the rest

    def error(self, errors: Floats) -> Floats:
        """The task's error from bearing, elevation and gap on the last axis."""
        direction = np.hypot(errors[..., 0], errors[..., 1]) * (0 in self.axes)
        total: Floats = direction + np.abs(errors[..., 2]) * (2 in self.axes)
        return total


SUBTASKS = {
    task.name: task
    for task in (
        Subtask("direction", 0.707, 0.141, (0, 1)),
        Subtask("distance", 1.0, 0.1, (2,)),
        Subtask("integrated", 1.707, 0.241, (0, 1, 2)),
    )
}


def get_subtask(name: str) -> Subtask:
    check_choice("task", name, SUBTASKS)
    return SUBTASKS[name]


def rates(errors: Floats, task: Subtask = SUBTASKS["integrated"]) -> dict[str, Floats]:
    """Percentages of steps within each threshold, from errors of shape (steps, ..., 3)."""
    error = task.error(errors)
    direction, distance = SUBTASKS["direction"], SUBTASKS["distance"]
    within = {
        "general": error <= task.general,
        "precise": error <= task.precise,
        "both_precise": (direction.error(errors) <= direction.precise)
        & (distance.error(errors) <= distance.precise),
    }
    return {name: 100.0 * hits.mean(axis=0) for name, hits in within.items()}
