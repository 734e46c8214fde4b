"""The one control period: a scene in, through guidance, pilot and filter, and a command out."""

import math
import time
from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np

from narcp_ros.control.deciding import Answer, Decider, DeciderThread, Request, Result
from narcp_ros.control.in_charge import BridgeReport, GroundWatch
from narcp_ros.control.period import Period
from narcp_ros.control.slow_vehicle import SlowVehicle
from narcp_ros.control.suitability import named_vehicle
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Commands, Floats
from narcp_ros.guidance.guidance import Guidance
from narcp_ros.guidance.itinerary import InCharge
from narcp_ros.guidance.progress import HeldBy, Progress
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.orders.order import Order
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.filter import OVERRIDES, Filtered, SafetyFilter
from narcp_ros.safety.following import safe_distance_m
from narcp_ros.safety.limits import Limits
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import DEFAULT_COLOUR, Brief
from narcp_ros.tasks.flight.scenarios import STEP_S

MODES = {Reason.DISABLED: Mode.DISABLED, Reason.SHUTDOWN: Mode.STOPPED}
NO_DECISION_YET = Fault(Reason.MODEL_OVERRUN, "The model's first decision is not ready yet.")
NOT_OURS = (Reason.DISABLED, Reason.ON_GROUND)
MODEL_FAULTS = (Reason.MODEL_OVERRUN, Reason.MODEL_FAILED)
ON_GROUND = Fault(
    Reason.ON_GROUND, "It is on the ground, and never takes off by itself; fly it up."
)
TAKING_OFF = Fault(Reason.ON_GROUND, "Someone has taken it off; let it hover to hand over.")
DISABLED = Fault(Reason.DISABLED, "Disabled; call narcp/enable with true to fly.")
LIMITING = {
    Reason.UNSEEN: HeldBy.UNSEEN,
    Reason.KEEP_OUT: HeldBy.ZONE,
    Reason.OBSTACLE: HeldBy.OBSTACLE,
    Reason.FENCE: HeldBy.FENCE,
    Reason.CEILING: HeldBy.CEILING,
    Reason.FLOOR: HeldBy.FLOOR,
    Reason.SEPARATION: HeldBy.SEPARATION,
}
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
        enabled: While it is false the commands are zero, and someone else is taken to fly.
        bridge: The last report of a bridge to an autopilot, if there is one.
        learns_in_step: If false, call `pilot.learn` once each command is sent.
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
        self.guidance.habits.threaded = bool(decision_timeout_s)
        self.guidance.reset([None] * flights)
        self.standoff_m: float | Floats = 5.0
        self.colour = DEFAULT_COLOUR
        self.enabled = True
        self.bridge: BridgeReport | None = None
        self._filter, self._ground = SafetyFilter(), GroundWatch()
        self._slow = SlowVehicle(pilot.learner)
        self.guidance.limits = None
        self.limits = limits or Limits()
        if (named := named_vehicle(self.limits)) and named != pilot.learner.start:
            pilot.learner.start_from(named)
        pilot.learn(0.0)
        self.learns_in_step = True
        self._sent: Floats | None = None  # the last commands, if the vehicle was flying ours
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
        """Any thread may replace them. Rules and a slow vehicle can only tighten them."""
        return self._told

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._told = limits
        self._apply_limits()

    def _apply_limits(self) -> None:
        limits = self._slow.limits(self._told)
        if limits is not self.guidance.limits:
            self.guidance.safe_distance = lru_cache(4096)(partial(safe_distance_m, limits))
        self._limits = self._filter.limits = self.guidance.limits = limits

    @property
    def progress(self) -> Progress:
        return self.guidance.progress()

    def order(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """See `Guidance.order`."""
        return self.guidance.order(order, targets, row)

    def warnings(self) -> list[str]:
        return self._slow.warnings + self.pilot.warnings()

    def step(self, scene: Scene | Fault, budget_s: float = math.inf) -> Period:
        """A Fault in place of a scene says that the drone's own state is unsound.

        With a `decision_timeout_s`, this returns after `budget_s` at the latest.
        """
        before_s, bridge = self._time_s, self.bridge or BridgeReport()
        period = self._step(scene, budget_s)
        ours = bridge.in_charge is InCharge.US and not bridge.interrupted
        sent, self._sent = self._sent, None
        # Time stands still on the ground.
        learns = self._time_s > before_s and (self.flights == 1 or self.pilot.reads_vehicle)
        if isinstance(scene, Scene) and ours and learns:
            self.pilot.learner.note(scene.own, sent, self._time_s - before_s)
            self._sent = period.commands.to_array()
        if self.pilot.reads_vehicle and self.learns_in_step:
            self.pilot.learn(self.period_s, wait=not self._thread)
        self._slow.watch(self._told, self._filter.warnings())
        if self._slow.warnings:
            self._apply_limits()
        return period

    def _step(self, scene: Scene | Fault, budget_s: float) -> Period:
        started_s, bridge = time.monotonic(), self.bridge
        idle = self._why_idle(scene)
        in_charge = bridge.in_charge if bridge else InCharge.US
        if in_charge is InCharge.US and idle and idle.reason in NOT_OURS:
            in_charge = InCharge.OTHER_PILOT
        self.guidance.note_in_charge(in_charge, bridge is not None)
        self.guidance.battery_percent = bridge.battery_percent if bridge else None
        if idle:
            sound = scene if isinstance(scene, Scene) else None
            self.guidance.pause(self.period_s, sound, self._standoffs())
            return self._hover(idle)
        assert isinstance(scene, Scene)
        if scene.sensor_fault:
            self._last_scene_s = scene.time_s  # or the next step would span the whole fault
            self.guidance.pause(self.period_s, scene, self._standoffs())
            return self._hover(scene.sensor_fault, scene)
        dt_s = self._advance_time(scene)
        brief = Brief.guided(self.guidance, scene, self._standoffs(), (self.colour,), dt_s)
        progress = self.progress
        if brief is None:
            missing = Fault(Reason.STATE_MISSING, progress.note or "No target is heard or seen.")
            # While someone else flies, that is what the progress tells, and not who is lost.
            name = progress.lost or progress.target or ""
            return self._hover(scene.lost.get(name, missing), scene)
        request = Request(brief, scene, progress, self._time_s, self._episode, started_s)
        answers, late = self._decide(request, budget_s)

        flown = self._in_force
        fault = flown if isinstance(flown, Fault) else None
        if fault and fault.reason in MODEL_FAULTS and self._fallback:
            flown = self._fallback.answer(request)
            answers += (flown,) if isinstance(flown, Answer) else ()
        if isinstance(flown, Fault):
            if flown.reason in MODEL_FAULTS:
                self._note_override(HeldBy.FAULT)
            commands, filtered = self._stand_by(scene)
            return Period(
                Mode.HOVER, commands, progress, fault, filtered, None, answers, False, late
            )
        if bridge and bridge.interrupted:
            self._note_override(HeldBy.FAULT)

        decided_s = time.monotonic()
        now = scene.advanced(decided_s - started_s) if self._thread else scene
        filtered = self._filtered(now, flown.commands, progress.target)
        self._note_overrides(filtered)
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

    def _why_idle(self, scene: Scene | Fault) -> Fault | None:
        """Why nothing may move the drone, if so."""
        if isinstance(scene, Fault):
            return scene if self.enabled or scene.reason is Reason.SHUTDOWN else DISABLED
        ground, told = self._ground, self.bridge and self.bridge.on_ground
        ground.update(scene.own, self.limits.floor, self.period_s, scene.obstacles)
        if not self.enabled:
            return DISABLED
        if ground.on_ground if told is None else told:
            return ON_GROUND
        return TAKING_OFF if ground.taking_off and not self.bridge else None

    def _hover(self, fault: Fault, scene: Scene | None = None) -> Period:
        """A period in which no pilot may fly. Decisions from before it are void."""
        self._episode += 1
        self._in_force = NO_DECISION_YET
        self._last_scene_s = self._last_scene_s if scene else None
        commands, filtered = self._stand_by(scene)
        answers = self._take(self._thread.collect()) if self._thread else ()
        mode = MODES.get(fault.reason, Mode.HOVER)
        return Period(mode, commands, self.progress, fault, filtered, answers=answers)

    def _stand_by(self, scene: Scene | None) -> tuple[Commands, Filtered | None]:
        """Zero. With a sound state of its own, the drone still gets out of a target's way."""
        zero = Commands.from_array(np.zeros((self.flights, 4)))
        if scene is None:
            self._filter.note_hover()
            return zero, None
        filtered = self._filtered(scene, zero, hover=True)
        if (filtered.track < 0).all():
            return zero, None
        self._note_overrides(filtered)
        return filtered.commands, filtered

    def _filtered(
        self, scene: Scene, wish: Commands, faced: str | None = None, hover: bool = False
    ) -> Filtered:
        rules, limits = self.guidance.rules, self._limits
        self._filter.limits = rules.tightened(limits)
        return self._filter.apply(
            rules.widened(scene, limits), wish, self.period_s, faced, hover=hover
        )

    def _note_override(self, held_by: HeldBy) -> None:
        for row in range(self.flights):
            self.guidance.note_override((held_by, None), row)

    def _note_overrides(self, filtered: Filtered) -> None:
        """Guidance tells why it gets no nearer, and takes no dodge for someone else's flying."""
        for reason, held_by in LIMITING.items():
            for row in np.flatnonzero(filtered.overridden[OVERRIDES.index(reason)]).tolist():
                blocker = filtered.cause(row) if reason is Reason.SEPARATION else None
                self.guidance.note_override((held_by, blocker), row)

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
