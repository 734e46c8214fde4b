"""Tasks from outside the package, with other numbers of axes than the pursuit."""

import numpy as np

from narcp_ros.tasks import Language, NumberFormat, Observation, Outcome, SubPolicy, Task


class Walkers:
    def __init__(self, position):
        self.position = position

    def observe(self):
        return Observation({f"x{i}": column for i, column in enumerate(self.position.T)})

    def step(self, commands):
        self.position = self.position + commands
        home = (self.position == 0).all(axis=1)
        return Outcome(home - 1.0, home)


def language(axes):
    words = {"words": ("down", "stay", "up"), "values": (-1, 0, 1)}
    return Language(
        axes={f"a{i}": SubPolicy(prompt=f"Axis {i} is at {{x{i}}}", **words) for i in range(axes)},
        numbers={f"x{i}": NumberFormat(scale=1, digits=1) for i in range(axes)},
    )


class Line(Task):
    """Walk to zero. Episode i starts i + 1 steps from it, on every axis."""

    name, language, steps = "line", language(1), 6

    def start(self, seed, count, first, simulator):
        distance = 1.0 + (first + np.arange(count)) % 8
        return Walkers(np.tile(distance[:, None], len(self.language.axes)))

    def candidate_rewards(self, seen, values):
        position = seen.table(list(self.language.numbers))[:, :, None]
        return np.abs(position) - np.abs(position + values)


class Space(Line):
    name, language = "space", language(5)


class Unfinished(Task):
    name = "unfinished"
