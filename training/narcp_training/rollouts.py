"""Experience to learn from: flown in a simulator, or cut from recordings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from narcp_ros.core.state import Bools, Floats, Ints
from narcp_ros.env.environment import Environment
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import FlightTask, Observation, Outcome
from narcp_ros.tasks.flight.task import brief_of
from narcp_ros.tasks.interface import values_at
from narcp_ros.tasks.observation import concatenate
from narcp_ros.tasks.writer import Writer

if TYPE_CHECKING:
    from narcp_training.recordings import RecordedEpisode

Behaviour = Callable[[Observation], Floats]  # to log-probabilities of the joint actions


@dataclass(frozen=True)
class Taken:
    """What PPO needs of T steps of N episodes."""

    actions: Ints  # the joint action sampled in each of the experience's states
    log_probs: Floats  # of those, under the policy that flew
    outcomes: Outcome  # (T, N)
    live: Bools  # (T, N): which steps are the experience's states
    last: Observation  # the N states after the last step
    policy: Floats | None = None  # the log-probabilities of all joint actions, if they are known


@dataclass(frozen=True)
class Experience:
    seen: Observation  # step by step, without the episodes that had terminated
    taken: Taken | None = None  # None: only the all-candidate update can use it


def collect(
    environment: Environment,
    behaviour: Behaviour,
    writer: Writer,
    steps: int,
    labels: dict[str, str],
    rng: np.random.Generator,
) -> Experience:
    """Go on for a few steps by sampling. All share `labels`, so that they share their prefixes."""
    states, actions, log_probs, policies = [], [], [], []

    def act(seen: Observation) -> Floats:
        states.append(seen.with_labels(**labels))
        policies.append(policy := behaviour(states[-1]))
        actions.append(chosen := (policy + rng.gumbel(size=policy.shape)).argmax(axis=1))
        log_probs.append(policy[np.arange(len(chosen)), chosen])
        return values_at(writer.values, writer.joint_indices[chosen])

    flown = list(environment.run(act, steps))
    taken = Taken(
        np.concatenate(actions),
        np.concatenate(log_probs),
        Outcome.stack([step.outcome for step in flown]),
        np.array([step.live for step in flown]),
        environment.seen,
        np.concatenate(policies),
    )
    return Experience(concatenate(states), taken)


class RecordedFlights:
    """Draws experience from recordings, each in proportion to its length."""

    def __init__(
        self,
        task: FlightTask,
        episodes: Sequence[RecordedEpisode],
        writer: Writer,
        steps: int,
        ppo: bool,
    ) -> None:
        self._task, self._steps, self._writer = task, steps, writer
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

    def collect(self, flights: int, labels: dict[str, str], rng: np.random.Generator) -> Experience:
        if self._others is not None and rng.random() >= self._sampled_share:
            count = flights * self._steps
            rows = rng.integers(len(self._others), size=count)
            return Experience(self._others.take(rows).with_labels(**labels))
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
                np.ravel_multi_index(tuple(indices.T), [len(w) for w in self._writer.words])
            )
            log_probs.append(np.log(np.maximum(chosen, 1e-12)).sum(axis=(1, 2)))
        by_step = np.arange(count * (steps + 1)).reshape(count, -1).T.ravel()
        seen = concatenate(stretches).take(by_step)
        after = (seen.take(slice(step * count, (step + 1) * count)) for step in range(1, steps + 1))
        taken = Taken(
            np.array(actions).T.ravel(),
            np.array(log_probs).T.ravel(),
            Outcome.stack([self._task.judge(brief_of(part)) for part in after]),
            np.ones((steps, count), dtype=bool),
            seen.take(slice(-count, None)),
        )
        return Experience(seen.take(slice(-count)), taken)
