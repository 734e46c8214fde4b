"""A pilot's decisions: on the spot, or in a thread so that a slow one holds nothing up."""

import queue
import threading
import time
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.faults import Fault, Reason
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Commands
from narcp_ros.guidance.progress import Progress
from narcp_ros.policy.decision_messages import Decided
from narcp_ros.policy.pilot import Pilot
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.tasks.flight.brief import Brief

TOLD_TO_STOP = Fault(Reason.NONE, "It was told to stop, and its task has no place to hold.")


@dataclass(frozen=True)
class Request:
    """The pilot is given only the brief. The rest is for telling of its decision."""

    brief: Brief
    scene: Scene
    progress: Progress
    time_s: float  # flown since the start
    episode: int  # changes whenever what a pilot remembers no longer holds
    asked_steady_s: float


@dataclass(frozen=True)
class Answer:
    """A decision, with the exact inputs that made it."""

    request: Request
    was_reset: bool
    commands: Commands
    decided: Decided | None  # of a single flight
    total_ms: float


Result = Answer | Fault


class Decider:
    """Puts requests to a pilot, whose rates start afresh after a hover or a failure."""

    def __init__(self, pilot: Pilot, period_s: float) -> None:
        self._pilot, self._period_s = pilot, period_s
        self._last: Request | None = None

    def answer(self, request: Request) -> Result:
        started_s, pilot, brief = time.perf_counter(), self._pilot, request.brief
        last, self._last = self._last, None
        if last and (last.episode, last.brief.colours) != (request.episode, brief.colours):
            last = None
        dt_s = request.time_s - last.time_s if last else self._period_s
        try:
            if last is None:
                pilot.restart(brief.colours)
            if not (commands := pilot.commands(brief, dt_s, started_s)):
                return TOLD_TO_STOP
            if not np.isfinite(numbers := commands.to_array()).all():
                raise NarcpError("its command is not finite")
        except Exception as error:  # whatever an engine raises, the drone must still get commands
            return Fault(Reason.MODEL_FAILED, f"The model failed: {first_line(error)}")
        self._last, decided = request, None
        if pilot.seen and pilot.decision:
            step = request.progress.current
            task = pilot.flight_task
            decided = Decided(pilot, task, pilot.seen, pilot.decision, numbers[0], dt_s, step)
        total_ms = 1e3 * (time.perf_counter() - started_s)
        return Answer(request, last is None, commands, decided, total_ms)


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
