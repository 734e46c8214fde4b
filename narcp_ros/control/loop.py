"""The one control period: a scene in, through guidance, pilot and filter, and a command out."""

import math
import time
from collections.abc import Iterable

import numpy as np

from narcp_ros.control.deciding import Answer, Decider, DeciderThread, Request, Result
from narcp_ros.control.period import Period
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Commands, Floats
from narcp_ros.guidance.guidance import Guidance
from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.orders.order import Order
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.filter import Filtered, SafetyFilter
from narcp_ros.safety.limits import Limits
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR, Brief
from narcp_ros.tasks.flight.scenarios import STEP_S

MODES = {Reason.DISABLED: Mode.DISABLED, Reason.SHUTDOWN: Mode.STOPPED}
NO_DECISION_YET = Fault(Reason.MODEL_OVERRUN, "The model's first decision is not ready yet.")
MODEL_FAULTS = (Reason.MODEL_OVERRUN, Reason.MODEL_FAILED)
CLOSING_S = 1.0


class ControlLoop:
    """Starts a new flight with a pilot, or a batch of them. Call `step` once a period.

    Args:
        fallback: Flies while the pilot hangs or fails. Without one, the drone hovers.
        decision_timeout_s: If given, the pilot decides in a thread, and a command comes on time
            whatever it is doing. A late decision leaves the last one in force. One that takes
            longer than this, or fails, is a fault until a decision succeeds in time.

    Attributes:
        standoff_m: The distance to keep while there is no order: one for all, or one a flight.
        colour: The target's, in the prompts.
    """

    def __init__(
        self,
        pilot: Pilot,
        limits: Limits | None = None,
        period_s: float = STEP_S,
        *,
        flights: int = 1,
        fallback: Pilot | None = None,
        decision_timeout_s: float | None = None,
    ) -> None:
        if not 0 < period_s < math.inf:
            raise NarcpError(f"period_s is {period_s}; pass the seconds between two steps.")
        pilot.reset()
        self.pilot, self.period_s, self.flights = pilot, period_s, flights
        self.guidance: Guidance = pilot.guidance  # so that `pilot.order` is never ignored
        self.guidance.reset([None] * flights)
        self.standoff_m: float | Floats = 5.0
        self.colour = DEFAULT_COLOUR
        self._filter = SafetyFilter()
        self.limits = limits or Limits()
        self._decider = Decider(pilot, period_s)
        self._thread = DeciderThread(self._decider) if decision_timeout_s else None
        self._timeout_s = decision_timeout_s or math.inf
        self._fallback = Decider(fallback, period_s) if fallback else None
        self._episode, self._time_s = 0, 0.0
        self._last_scene_s: float | None = None
        self._in_force: Result = NO_DECISION_YET
        self._last_flown: Answer | None = None
        self._overrun = Fault(
            Reason.MODEL_OVERRUN,
            f"A decision took over {self._timeout_s:g} s; free the CPU, "
            "use a smaller policy, or raise decision_timeout.",
        )

    @property
    def limits(self) -> Limits:
        """Those in force. Any thread may replace them."""
        return self._filter.limits

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._filter.limits = self.guidance.limits = limits

    @property
    def progress(self) -> Progress:
        return self.guidance.progress()

    def order(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """See `Guidance.order`."""
        return self.guidance.order(order, targets, row)

    def warnings(self) -> list[str]:
        return self._filter.warnings()

    def step(self, scene: Scene | Fault, budget_s: float = math.inf) -> Period:
        """A Fault in place of a scene says that the drone's own state is unsound.

        With a `decision_timeout_s`, this returns after `budget_s` at the latest.
        """
        if isinstance(scene, Fault):
            return self._hover(scene)
        started_s = time.monotonic()
        dt_s = self._advance_time(scene)
        brief = Brief.guided(self.guidance, scene, self._standoffs(), (self.colour,), dt_s)
        progress = self.progress
        if brief is None:
            missing = Fault(Reason.STATE_MISSING, progress.note)
            return self._hover(scene.lost.get(progress.lost or "", missing))
        request = Request(brief, scene, progress, self._time_s, self._episode, started_s)
        answers, late = self._decide(request, budget_s)

        flown = self._in_force
        fault = flown if isinstance(flown, Fault) else None
        if fault and fault.reason in MODEL_FAULTS and self._fallback:
            flown = self._fallback.answer(request)
            answers += (flown,) if isinstance(flown, Answer) else ()
        if isinstance(flown, Fault):
            self._filter.note_hover()
            zero = self._zero()
            return Period(Mode.HOVER, zero, progress, fault, answers=answers, missed_deadline=late)

        decided_s = time.monotonic()
        now = scene.advanced(decided_s - started_s) if self._thread else scene
        filtered = self._filtered(flown.commands, now, progress.target)
        last, self._last_flown = self._last_flown, flown
        stamp_s = flown.request.scene.own_stamp_s
        repeated = last and stamp_s is not None and last.request.scene.own_stamp_s == stamp_s
        return Period(
            mode=Mode.FALLBACK if fault else Mode.POLICY,
            commands=filtered.commands,
            progress=progress,
            fault=fault,
            filtered=filtered,
            flown=flown,
            answers=answers,
            fresh=not (fault or repeated),
            missed_deadline=late,
            filter_ms=1e3 * (time.monotonic() - decided_s),
        )

    def close(self) -> bool:
        """False if the model hangs, so that its thread cannot be ended."""
        return self._thread.close(CLOSING_S) if self._thread else True

    def _advance_time(self, scene: Scene) -> float:
        """Scenes that do not tell the time are one period apart."""
        last_s, self._last_scene_s = self._last_scene_s, scene.time_s
        told = last_s is not None and scene.time_s > last_s
        dt_s = scene.time_s - (last_s or 0.0) if told else self.period_s
        self._time_s += dt_s
        return dt_s

    def _standoffs(self) -> Floats:
        if isinstance(self.standoff_m, np.ndarray):
            return self.standoff_m
        return np.full(self.flights, check_standoff(self.standoff_m))

    def _zero(self) -> Commands:
        return Commands.from_array(np.zeros((self.flights, 4)))

    def _hover(self, fault: Fault) -> Period:
        """A period in which no pilot may fly. Decisions from before it are void."""
        self._episode += 1
        self._in_force, self._last_scene_s = NO_DECISION_YET, None
        self.guidance.resume()
        self._filter.note_hover()
        answers = self._take(self._thread.collect()) if self._thread else ()
        mode = MODES.get(fault.reason, Mode.HOVER)
        return Period(mode, self._zero(), self.progress, fault, answers=answers)

    def _decide(self, request: Request, budget_s: float) -> tuple[tuple[Answer, ...], bool]:
        """The answers that came, and whether one is still awaited."""
        if not (thread := self._thread):
            return self._take(self._decider.answer(request)), False
        answers = self._take(thread.collect())
        if thread.pending is None:
            thread.ask(request)
        due_s = (thread.pending or request).asked_steady_s + self._timeout_s
        answers += self._take(thread.collect(min(budget_s, due_s - request.asked_steady_s)))
        if thread.pending and time.monotonic() >= due_s:
            self._in_force = self._overrun
        return answers, thread.pending is not None

    def _take(self, result: Result | None) -> tuple[Answer, ...]:
        if not isinstance(result, Answer):
            self._in_force = result or self._in_force
            return ()
        if result.total_ms > 1e3 * self._timeout_s:
            self._in_force = self._overrun
        elif result.request.episode == self._episode:
            self._in_force = result
        return (result,)

    def _filtered(self, commands: Commands, scene: Scene, faced: str | None) -> Filtered:
        return self._filter.apply(scene, commands, self.period_s, faced)
