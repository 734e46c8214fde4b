"""A pilot's decisions, made in a thread of their own so that a slow one holds nothing up."""

import queue
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.state import Command, State
from narcp_ros.estimation.estimator import Situation
from narcp_ros.policy.decision_messages import Decided
from narcp_ros.policy.pilot import Pilot
from narcp_ros.support.errors import NarcpError, first_line

TOLD_TO_STOP = Fault(Reason.NONE, "It was told to stop, and its task has no place to hold.")


@dataclass(frozen=True)
class Request:
    situation: Situation
    targets: Mapping[str, State | None]  # None for a lost one
    standoff_m: float
    colour: str
    episode: int  # changes whenever what a pilot remembers no longer holds
    asked_steady_s: float


@dataclass(frozen=True)
class Answer:
    """A decision, with the exact inputs that made it."""

    request: Request
    was_reset: bool
    decided: Decided
    total_ms: float

    @property
    def command(self) -> Command:
        east, north, up, yaw_rate = self.decided.command.tolist()
        return Command((east, north, up), yaw_rate)


@dataclass(frozen=True)
class Failure:
    cause: str


Result = Answer | Failure | Fault  # a Fault: the order leaves nothing to decide


class Decider:
    """Puts requests to a pilot, whose rates start afresh after a hover or a failure."""

    def __init__(self, pilot: Pilot, period_s: float) -> None:
        self._pilot, self._period_s = pilot, period_s
        self._last: Request | None = None

    def answer(self, request: Request) -> Result:
        started = time.perf_counter()
        pilot, situation = self._pilot, request.situation
        last, self._last = self._last, None
        if last and (last.episode, last.colour) != (request.episode, request.colour):
            last = None
        dt_s = max(situation.time_s - last.situation.time_s, 0.0) if last else self._period_s
        try:
            if last is None:
                pilot.resume(request.colour)
            command = pilot.decide(situation.own, request.targets, request.standoff_m, dt_s)
            numbers = np.array([*command.velocity, command.yaw_rate])
            if not np.isfinite(numbers).all():
                raise NarcpError("its command is not finite")
        except Exception as error:  # whatever an engine raises, the drone must still get commands
            return Failure(first_line(error))
        progress = pilot.progress
        if not (pilot.decision and pilot.seen):
            return Fault(Reason.STATE_MISSING, progress.note) if progress.lost else TOLD_TO_STOP
        self._last, step = request, progress.order and progress.order.steps[progress.step]
        decided = Decided(pilot, pilot.flight_task, pilot.seen, pilot.decision, numbers, dt_s, step)
        return Answer(request, last is None, decided, 1e3 * (time.perf_counter() - started))


class DeciderThread:
    """Works on one request at a time, and sleeps in between."""

    def __init__(self, decider: Decider) -> None:
        self.pending: Request | None = None  # asked, and not yet collected
        self._decider = decider
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Result] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="model", daemon=True)
        self._thread.start()

    def ask(self, request: Request) -> None:
        self.pending = request
        self._requests.put(request)

    def collect(self, timeout_s: float = 0.0) -> Result | None:
        """The pending request's result, as soon as there is one, or None at the time-out."""
        if self.pending is None:
            return None
        try:
            result = self._answers.get(timeout=max(timeout_s, 0.0))
        except queue.Empty:
            return None
        self.pending = None
        return result

    def close(self, timeout_s: float) -> bool:
        """End the thread. False if the model hangs in it."""
        self._requests.put(None)
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        while request := self._requests.get():
            self._answers.put(self._decider.answer(request))
