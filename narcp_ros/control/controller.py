"""What to command in one period: the model's decision, the fallback's, or a hover."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from narcp_ros.control.deciding import Answer, Decider, DeciderThread, Failure, Request
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import Command, Commands, State, States
from narcp_ros.estimation.estimator import Situation
from narcp_ros.estimation.streams import advanced
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.filter import Filtered, SafetyFilter
from narcp_ros.safety.limits import Limits

MODES = {Reason.DISABLED: Mode.DISABLED, Reason.SHUTDOWN: Mode.STOPPED}
NO_DECISION_YET = Fault(Reason.MODEL_OVERRUN, "The model's first decision is not ready yet.")
MODEL_FAULTS = (Reason.MODEL_OVERRUN, Reason.MODEL_FAILED)
CLOSING_S = 1.0


@dataclass(frozen=True)
class Outcome:
    """One period's command, and how it came about."""

    mode: Mode
    fault: Fault | None = None
    command: Command = field(default_factory=Command)
    overrides: tuple[Reason, ...] = ()
    flown: Answer | None = None  # the decision behind the command, which may be an earlier one
    answers: tuple[Answer, ...] = ()  # those that finished in this period, in order
    fresh: bool = False
    missed_deadline: bool = False
    filter_ms: float = 0.0

    @property
    def reason(self) -> Reason:
        return self.fault.reason if self.fault else next(iter(self.overrides), Reason.NONE)

    @property
    def timed(self) -> Answer | None:
        """The decision whose latency to report. A fallback's would flatter a slow model."""
        answers = self.answers[:-1] if self.mode is Mode.FALLBACK else self.answers
        return answers[-1] if answers else None


class Controller:
    """Gives one command a period, on time whatever the model is doing.

    A decision that is late leaves the last one in force. One that takes longer than
    `decision_timeout_s`, or fails, is a fault until a decision succeeds in time.
    """

    def __init__(
        self,
        pilot: Pilot,
        limits: Limits,
        period_s: float,
        decision_timeout_s: float,
        fallback: Pilot | None = None,
        targets: Sequence[str] = (ONLY_TARGET,),
    ) -> None:
        if fallback:
            fallback.share_order_with(pilot)
        self._targets = targets
        self._period_s, self._timeout_s = period_s, decision_timeout_s
        self._model = DeciderThread(Decider(pilot, period_s))
        self._fallback = Decider(fallback, period_s) if fallback else None
        self._filter = SafetyFilter(limits)
        self._episode = 0
        self._in_force: Answer | Fault = NO_DECISION_YET
        self._last_flown: Answer | None = None
        self._overrun = Fault(
            Reason.MODEL_OVERRUN,
            f"A decision took over {decision_timeout_s:g} s; free the CPU, "
            "use a smaller policy, or raise decision_timeout.",
        )

    @property
    def limits(self) -> Limits:
        """Those in force. Any thread may replace them."""
        return self._filter.limits

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._filter.limits = limits

    def warnings(self) -> list[str]:
        return self._filter.warnings()

    def hover(self, fault: Fault) -> Outcome:
        """A period in which no pilot may fly. Decisions from before it are void."""
        self._episode += 1
        self._in_force = NO_DECISION_YET
        self._filter.note_hover()
        return Outcome(MODES.get(fault.reason, Mode.HOVER), fault, answers=self._collect(0.0))

    def fly(self, situation: Situation, standoff_m: float, colour: str, budget_s: float) -> Outcome:
        """Returns as soon as the model has decided, and after `budget_s` at the latest."""
        started_s = time.monotonic()
        targets = {name: situation.targets.get(name) for name in self._targets}
        request = Request(situation, targets, standoff_m, colour, self._episode, started_s)
        answers = self._collect(0.0)
        if self._model.pending is None:
            self._model.ask(request)
        asked_s = (self._model.pending or request).asked_steady_s
        answers += self._collect(min(budget_s, asked_s + self._timeout_s - started_s))
        late = self._model.pending is not None
        if late and time.monotonic() - asked_s >= self._timeout_s:
            self._in_force = self._overrun

        fault = self._in_force if isinstance(self._in_force, Fault) else None
        flown: Answer | Fault | Failure = self._in_force
        if fault and fault.reason in MODEL_FAULTS and self._fallback:
            flown = self._fallback.answer(request)
            answers += (flown,) if isinstance(flown, Answer) else ()
        if not isinstance(flown, Answer):
            self._filter.note_hover()
            return Outcome(Mode.HOVER, fault, answers=answers, missed_deadline=late)

        decided_s = time.monotonic()
        filtered = self._filtered(flown.command, situation, decided_s - started_s)
        last, self._last_flown = self._last_flown, flown
        own_stamp_s = flown.request.situation.own_stamp_s
        return Outcome(
            mode=Mode.FALLBACK if fault else Mode.POLICY,
            fault=fault,
            command=filtered.commands.one(),
            overrides=filtered.reasons(),
            flown=flown,
            answers=answers,
            fresh=not fault and not (last and last.request.situation.own_stamp_s == own_stamp_s),
            missed_deadline=late,
            filter_ms=1e3 * (time.monotonic() - decided_s),
        )

    def close(self) -> bool:
        """False if the model hangs, so that its thread cannot be ended."""
        return self._model.close(CLOSING_S)

    def _filtered(self, command: Command, situation: Situation, since_s: float) -> Filtered:
        def now(state: State) -> States:
            return States.of(advanced(state, since_s))

        obstacles = situation.obstacles
        others = [now(state) for state, _ in obstacles]
        target = others.pop(0) if situation.target else None
        doubts = [situation.own_doubt, *(doubt for _, doubt in obstacles)]
        doubts = [replace(doubt, age_s=doubt.age_s + since_s) for doubt in doubts]
        own, commands = now(situation.own), Commands.of(command)
        return self._filter.apply(own, target, commands, self._period_s, others, doubts)

    def _collect(self, timeout_s: float) -> tuple[Answer, ...]:
        result = self._model.collect(timeout_s)
        if isinstance(result, Failure):
            self._in_force = Fault(Reason.MODEL_FAILED, f"The model failed: {result.cause}")
        if isinstance(result, Fault):
            self._in_force = result
        if not isinstance(result, Answer):
            return ()
        if result.total_ms > 1e3 * self._timeout_s:
            self._in_force = self._overrun
        elif result.request.episode == self._episode:
            self._in_force = result
        return (result,)
