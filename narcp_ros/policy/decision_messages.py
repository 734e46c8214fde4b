"""The fields of Decision.msg and TaskDecision.msg, for the node and for simulated bags."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.orders.order import Order
from narcp_ros.policy.pilot import Decision, Pilot
from narcp_ros.tasks import FlightTask, Observation
from narcp_ros.tasks.pursuit.observation import ERRORS, RATES

TOPICS = {"Decision": "narcp/decision", "TaskDecision": "narcp/task_decision"}


@lru_cache(maxsize=1)  # a step stands for many periods
def _readback(step: Order | None) -> str:
    return step.readback if step else ""


@dataclass(frozen=True)
class Decided:
    """A decision with all that the pilot knew then: it may have changed its order or task since."""

    pilot: Pilot
    task: FlightTask
    seen: Observation  # one row
    decision: Decision
    command: Floats  # (4,), before the safety filter
    dt_s: float
    step: Order | None = None  # of the standing order

    def messages(self, **shared: Any) -> dict[str, dict[str, Any]]:
        """The fields of each message that tells of it, by type. `shared` goes into all."""
        pilot, messages = self.pilot, {}
        shared |= {"policy": pilot.name, "engine": pilot.engine, "view": pilot.view}
        shared |= {"actions": pilot.actions, "sampled": pilot.sample}
        shared |= {"dt_s": self.dt_s, "command": self.command}
        if pursuit := self.task.as_pursuit(self.seen, self.step):
            messages["Decision"] = shared | self._pursuit(pursuit) | self._choice(len(ERRORS))
        if not self.task.fits_decision_message:
            axes = len(self.decision.actions)
            messages["TaskDecision"] = shared | self._observation() | self._choice(axes)
        return messages

    def _pursuit(self, seen: Observation) -> dict[str, Any]:
        bearing_rad, elevation_rad, gap_m = seen.table(ERRORS)[0].tolist()
        return {
            "own": seen["own"][0].copy(),
            "target": seen["target"][0].copy(),
            "standoff_m": seen["standoff_m"].item(),
            "colour": seen["colour"].item(),
            "standoff_rate_mps": seen["standoff_rate_mps"].item(),
            "bearing_rad": bearing_rad,
            "elevation_rad": elevation_rad,
            "gap_m": gap_m,
            "error_rates": seen.table(RATES)[0].copy(),
        }

    def _observation(self) -> dict[str, Any]:
        row = {name: column[0] for name, column in self.seen.columns.items()}
        texts = {name: str(value) for name, value in row.items() if isinstance(value, str)}
        numbers = {name: row[name] for name in row if self.seen[name].dtype.kind in "fiub"}
        return {
            "task": self.task.name,
            "order": _readback(self.step),
            "axes": list(self.task.language.axes),
            "columns": [f"{n}{list(v.shape) if v.ndim else ''}" for n, v in numbers.items()],
            "numbers": np.concatenate(list(numbers.values()), axis=None, dtype=float),
            "labels": list(texts),
            "texts": list(texts.values()),
        }

    def _choice(self, axes: int) -> dict[str, Any]:
        """On the first axes."""
        decision = self.decision
        return {
            "prompts": list(decision.prompts[:axes]),
            "candidates": [word for words in decision.candidates[:axes] for word in words],
            "probabilities": np.array(decision.probabilities[:axes], dtype=float).ravel(),
            "choices": list(decision.choices[:axes]),
            "indices": np.array(decision.indices[:axes], dtype=np.uint8),
            "action_values": np.array(decision.actions[:axes]),
        }
