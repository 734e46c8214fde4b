"""Experience to learn from: flown in a simulator, or cut from recordings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.language import Writer
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.pursuit.actions import decode
from narcp_ros.tasks.pursuit.observation import Observation, concatenate, observe
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_ros.tasks.pursuit.standoff import StandoffRate

if TYPE_CHECKING:
    from narcp_training.recordings import RecordedEpisode

# Observations and their colours to log-probabilities of the joint actions.
Behaviour = Callable[[Observation, Sequence[str]], Floats]
_TASK = SUBTASKS["integrated"]


@dataclass(frozen=True)
class Taken:
    """The sampled actions of T steps of N flights, which PPO needs."""

    actions: Ints  # (T, N): joint actions
    log_probs: Floats  # (T, N): under the policy that flew
    errors_after: Floats  # (T, N): the integrated task's error
    last: Observation  # the N states after the last step

    @property
    def precise(self) -> Floats:
        return (self.errors_after <= _TASK.precise).astype(float)


@dataclass(frozen=True)
class Experience:
    seen: Observation  # T * N states, step by step
    colours: list[str]
    taken: Taken | None = None  # None: only the all-candidate update can use it


class SimulatedFlights:
    """One round of episodes, flown a few steps at a time by sampling from a policy."""

    def __init__(self, world: World, writer: Writer) -> None:
        self._world, self._writer = world, writer
        self._standoff_rate = StandoffRate(world.standoff_m)
        self.seen = self._observe()

    def _observe(self) -> Observation:
        standoff_m = self._world.standoff_m
        rate_mps = self._standoff_rate.update(standoff_m, STEP_S)
        return observe(*self._world.sensed(), standoff_m, rate_mps)

    def collect(
        self, behaviour: Behaviour, steps: int, colour: str, rng: np.random.Generator
    ) -> Experience:
        # One colour at a time, so that a batch shares its prefixes.
        colours = [colour] * len(self.seen)
        states, actions, log_probs, errors = [], [], [], []
        for _ in range(steps):
            policy = behaviour(self.seen, colours)
            chosen = (policy + rng.gumbel(size=policy.shape)).argmax(axis=1)
            values = self._writer.values[np.arange(3), self._writer.joint_indices[chosen]]
            self._world.step(decode(values, self.seen))
            states.append(self.seen)
            actions.append(chosen)
            log_probs.append(policy[np.arange(len(chosen)), chosen])
            errors.append(_TASK.error(self._world.errors()))
            self.seen = self._observe()
        taken = Taken(np.array(actions), np.array(log_probs), np.array(errors), self.seen)
        return Experience(concatenate(states), colours * steps, taken)


class RecordedFlights:
    """Draws experience from recordings, each in proportion to its length."""

    def __init__(
        self, episodes: Sequence[RecordedEpisode], writer: Writer, steps: int, ppo: bool
    ) -> None:
        self._steps, self._writer = steps, writer
        self._sampled = [
            e for e in episodes if ppo and e.indices is not None and len(e.seen) > steps
        ]
        sampled = {id(episode) for episode in self._sampled}
        others = [episode.seen for episode in episodes if id(episode) not in sampled]
        self._others = concatenate(others) if others else None
        for episode in self._sampled:
            if tuple(map(tuple, episode.candidates or ())) != writer.words:
                raise NarcpError(
                    "A sampled recording was flown with other action words than this policy has; "
                    "train from the bundle that flew it (--init), or set update: all_candidate."
                )
        self._spans = np.array([len(episode.seen) - steps for episode in self._sampled])
        total = self._spans.sum() + (len(self._others) if self._others else 0)
        self._sampled_share = self._spans.sum() / total

    def collect(self, flights: int, colour: str, rng: np.random.Generator) -> Experience:
        if self._others is not None and rng.random() >= self._sampled_share:
            count = flights * self._steps
            rows = rng.integers(len(self._others), size=count)
            return Experience(self._others.take(rows), [colour] * count)
        picks = rng.choice(len(self._sampled), flights, p=self._spans / self._spans.sum())
        return self._stretches(
            [(self._sampled[i], int(rng.integers(self._spans[i]))) for i in picks]
        )

    def _stretches(self, starts: list[tuple[RecordedEpisode, int]]) -> Experience:
        steps, count = self._steps, len(starts)
        stretches, actions, log_probs = [], [], []
        for episode, first in starts:
            assert episode.indices is not None and episode.probabilities is not None
            rows = slice(first, first + steps)
            indices = episode.indices[rows]
            chosen = np.take_along_axis(episode.probabilities[rows], indices[:, :, None], axis=2)
            stretches.append(episode.seen.take(slice(first, first + steps + 1)))
            actions.append(
                np.ravel_multi_index(tuple(indices.T), (self._writer.values.shape[1],) * 3)
            )
            log_probs.append(np.log(np.maximum(chosen, 1e-12)).sum(axis=(1, 2)))
        by_step = np.arange(count * (steps + 1)).reshape(count, -1).T.ravel()
        seen = concatenate(stretches).take(by_step)
        errors_after = _TASK.error(seen.errors[count:]).reshape(steps, count)
        taken = Taken(
            np.array(actions).T, np.array(log_probs).T, errors_after, seen.take(slice(-count, None))
        )
        colours = [episode.colour for episode, _ in starts] * steps
        return Experience(seen.take(slice(-count)), colours, taken)
