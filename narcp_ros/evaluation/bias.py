"""Policy bias on a sample of the states that an evaluation visited."""

import importlib.util
import logging

import numpy as np

from narcp_ros.evaluation.benchmark import Flights
from narcp_ros.policy.model_pilot import ModelPilot
from narcp_ros.policy.pilot import Pilot
from narcp_ros.tasks.observation import Observation, concatenate

ALL_ACTIONS_SHARE = 8  # ranking every joint action is slower, so one state in 8, or in 64, gets it
logger = logging.getLogger(__name__)


class VisitedStates:
    """A uniform sample of at most `size` states, however many are added."""

    def __init__(self, size: int) -> None:
        self._size, self._rng = size, np.random.default_rng(0)
        self._keys = np.empty(0)
        self.seen: Observation | None = None

    def add(self, flights: Flights) -> None:
        if not self._size:
            return
        flown = concatenate(flights.seen).take(flights.live.ravel())
        seen = concatenate([self.seen, flown]) if self.seen else flown
        keys = np.concatenate([self._keys, self._rng.random(len(seen) - len(self._keys))])
        kept = keys.argsort()[: self._size]
        self._keys, self.seen = keys[kept], seen.take(kept)


def measure_bias(pilot: Pilot, visited: VisitedStates) -> dict[str, float | None]:
    """`policy_bias` on the top k and `policy_bias_all`; None where there is no model to ask."""
    nothing: dict[str, float | None] = {"policy_bias": None, "policy_bias_all": None}
    if not (isinstance(pilot, ModelPilot) and pilot.language.composite and visited.seen):
        return nothing
    if importlib.util.find_spec("peft") is None:
        logger.warning("Policy bias needs the torch extra; leaving it out.")
        return nothing
    from narcp_ros.policy.engines.torch_engine import TorchEngine
    from narcp_ros.policy.joint import MOST_PHRASES, policy_bias

    engine = pilot.runner if isinstance(pilot.runner, TorchEngine) else TorchEngine(pilot.bundle)
    share = ALL_ACTIONS_SHARE ** (2 if pilot.language.joint_actions > MOST_PHRASES else 1)
    seen, few = visited.seen, slice(None, None, share)
    return {
        "policy_bias": policy_bias(engine.scorer, engine.writer, seen),
        "policy_bias_all": policy_bias(engine.scorer, engine.writer, seen.take(few), None),
    }
