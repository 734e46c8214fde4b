"""A pilot's decisions, made in a thread of their own so that a slow one holds nothing up."""

import math
import queue
import threading
import time
from dataclasses import dataclass

from narcp_ros.core.state import Command
from narcp_ros.estimation.estimator import Situation
from narcp_ros.policy.pilot import Decision, Pilot
from narcp_ros.support.errors import NarcpError, first_line


@dataclass(frozen=True)
class Request:
    situation: Situation
    standoff_m: float
    colour: str
    episode: int  # changes whenever what a pilot remembers no longer holds
    asked_steady_s: float


@dataclass(frozen=True)
class Answer:
    """A decision, with the exact inputs that made it."""

    request: Request
    pilot: Pilot
    was_reset: bool
    dt_s: float
    command: Command
    decision: Decision
    total_ms: float


@dataclass(frozen=True)
class Failure:
    cause: str


class Decider:
    """Puts requests to a pilot, resetting it between episodes and after a failure."""

    def __init__(self, pilot: Pilot, period_s: float) -> None:
        self._pilot, self._period_s = pilot, period_s
        self._last: Request | None = None

    def answer(self, request: Request) -> Answer | Failure:
        started = time.perf_counter()
        pilot, situation = self._pilot, request.situation
        last, self._last = self._last, None
        if last and (last.episode, last.colour) != (request.episode, request.colour):
            last = None
        dt_s = max(situation.time_s - last.situation.time_s, 0.0) if last else self._period_s
        try:
            if last is None:
                pilot.reset(request.colour)
            if situation.target is None:
                raise NarcpError("it has no target to follow")
            command = pilot.decide(situation.own, situation.target, request.standoff_m, dt_s)
            if not (pilot.decision and math.isfinite(sum(command.velocity) + command.yaw_rate)):
                raise NarcpError("its command is not finite")
        except Exception as error:  # whatever an engine raises, the drone must still get commands
            return Failure(first_line(error))
        self._last = request
        total_ms = 1e3 * (time.perf_counter() - started)
        return Answer(request, pilot, last is None, dt_s, command, pilot.decision, total_ms)


class DeciderThread:
    """Works on one request at a time, and sleeps in between."""

    def __init__(self, decider: Decider) -> None:
        self.pending: Request | None = None  # asked, and not yet collected
        self._decider = decider
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Answer | Failure] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="model", daemon=True)
        self._thread.start()

    def ask(self, request: Request) -> None:
        self.pending = request
        self._requests.put(request)

    def collect(self, timeout_s: float = 0.0) -> Answer | Failure | None:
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
