"""The policy in training as a pilot, so that the benchmark can score it on whole episodes."""

import numpy as np

from narcp_ros.evaluation import evaluate
from narcp_ros.policy.pilot import Choice, Pilot
from narcp_ros.tasks import Observation
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED, values_at
from narcp_training.learner import Learner
from narcp_training.metrics import EVALUATED

SEED = (
    FIRST_TRAINING_SEED - 1
)  # neither trained on, nor one that `narcp eval` is likely to be given


class Trainee(Pilot):
    """It acts as its bundle will, unless that gets a continuous head."""

    def __init__(self, learner: Learner) -> None:
        super().__init__("trainee", learner.task)
        self._trainer, config = learner, learner.config
        self._averages = config.actions == "continuous" and not config.continuous.states

    def choose(self, seen: Observation) -> Choice:
        writer, log_probs = self._trainer.policy.writer, self._trainer.behaviour(seen)
        actions = values_at(writer.values, writer.joint_indices)
        return Choice(
            np.exp(log_probs) @ actions if self._averages else actions[log_probs.argmax(1)]
        )

    def is_due(self, before: int, states: int, planned: int) -> bool:
        """After the round that took the run from `before` to `states`.

        Evaluations are evenly spaced, and never fly more states than the run trains on.
        """
        wanted = self._trainer.config.evaluation
        times = min(wanted.times, planned // (wanted.episodes * self.task.steps))
        return states * times // planned > before * times // planned

    def scores(self, simulator: Simulator) -> dict[str, float]:
        """Always on the same episodes."""
        episodes = self._trainer.config.evaluation.episodes
        found = evaluate(self, episodes=episodes, seed=SEED, simulator=simulator)
        return {EVALUATED + name: found[name] for name in found["interval"]}
