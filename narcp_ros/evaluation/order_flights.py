"""The scene in which one order of a set is given, and its flight through the control loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.state import Floats, State, States
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.order_sets import Case
from narcp_ros.evaluation.order_truth import Flown
from narcp_ros.guidance.guidance import QUESTION
from narcp_ros.guidance.itinerary import ENDLESS, STOP
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.tasks.flight.scenarios import STEP_S, calm_episodes, direction
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

START_Z_M = 12.0
NEAREST_M, FURTHER_M = 10.0, 2.0  # the first target, and each one after it
SETTLE_S = 3.0
UNDER_WAY_S = 2.0  # of a standing order that would end, before the words come
DRIFT_MPS, DRIFT_S = 0.3, 4.0  # slow enough to count as standing
WALK_MPS, PHASE_S = 1.0, 8.0  # of targets that an order waits for
SLOWEST_MPS = 0.7  # a step is given up when it takes longer than this speed would


@dataclass(frozen=True)
class Effect:
    """What giving an order did."""

    order: Order | None  # that was put in force; words that are refused may still stop the drone
    rules: frozenset[Order]  # in force now
    answer: str | None = None  # to a question
    refused: bool = False


@dataclass(frozen=True)
class OrderFlown:
    flown: Flown
    finished: bool  # whether the last step reached its place or its end
    own: States  # in every period, the drift included
    ranges_m: Floats  # the least to each target


class OrderFlight:
    """The targets stand from 10 m on, left and right of the nose by turns, as `Case.choose` says.

    Args:
        settled: Whether the standing order is flown first. If not, it is only put in force.
    """

    def __init__(
        self,
        case: Case,
        pilot: Pilot,
        simulator: Simulator,
        limits: Limits | None,
        seed: list[int],
        settled: bool,
    ) -> None:
        rng, count = np.random.default_rng(seed), len(case.targets)
        yaw, turns = rng.uniform(-np.pi, np.pi), np.arange(count)
        off_nose = (turns // 2 + rng.uniform(0.3, 0.7, count)) / max(1, math.ceil(count / 2))
        bearings_rad = yaw + (-1) ** turns * np.pi * (0.1 + 0.8 * off_nose)
        ranges_m = NEAREST_M + FURTHER_M * turns + rng.uniform(0, 0.5, count)
        offsets_m = ranges_m[:, None] * direction(bearings_rad, np.zeros(count))
        offsets_m[:, 2] = START_Z_M + rng.uniform(-3, -1, count)
        self.targets: dict[str, Floats] = dict(zip(case.targets, offsets_m, strict=True))
        self._walks: list[tuple[float, float, Floats]] = []  # from, for how long, the velocity
        routes = {name: Target(partial(self._route, at)) for name, at in self.targets.items()}
        own = States.of(State((0, 0, START_Z_M), yaw=yaw))
        self._world = World(simulator, calm_episodes(own), targets=routes)
        self._loop = ControlLoop(pilot, limits)
        self._loop.guidance.operator = case.operator
        self._step = SimulatedFlight(self._world, self._loop).step
        self._case = case
        self.standing = self._stand(_level(case.standing or STOP), settled)
        self.said = ""  # the read-back, the refusal or the answer

    def give(self, order: Order | str | None) -> Effect:
        """None does what a right refusal of the case's words does."""
        loop, case = self._loop, self._case
        before, answer, refused = loop.progress.order_id, None, order is None
        if order is None and loop.guidance.calls_for_hold(case.words, case.targets):
            order = STOP
        try:
            self.said = loop.order(order, case.targets).readback if order is not None else ""
        except OrderRefused as refusal:
            self.said, refused = str(refusal), refusal.reason != QUESTION
            answer = None if refused else self.said
        given = loop.progress.order if loop.progress.order_id != before else None
        return Effect(given, frozenset(loop.guidance.rules.all), answer, refused)

    def fly(self, awaited: Sequence[Order] = (), least_periods: int = 0) -> OrderFlown:
        """Until the order has reached its place or its end, and then while the targets drift.

        Args:
            awaited: The targets stop, move off or are lost, as far as these steps wait for that.
        """
        self._stage([step for step in awaited if step.until])
        self._rows, self._ranges_m = [self._own_row()], np.full(len(self.targets), np.inf)
        finished, step_starts = self._settle(least_periods - round(DRIFT_S / STEP_S))
        path = States.from_array(np.array(self._rows))
        drift_mps = self._walk(0.0, DRIFT_S, DRIFT_MPS)
        for _ in range(round(DRIFT_S / STEP_S)):
            self._note_step()
        lowest_z = self._loop.limits.floor + MARGIN_M
        flown = Flown(path, step_starts, drift_mps * DRIFT_S, self._world.own, lowest_z)
        return OrderFlown(flown, finished, States.from_array(np.array(self._rows)), self._ranges_m)

    def _stand(self, standing: Order, settled: bool) -> Order:
        """A last step `stop` comes while those before it are flown, so that they can be resumed."""
        *before, last = standing.steps
        stopped = before and last == STOP
        order = self._loop.order(Order.of(before) if stopped else standing, self._case.targets)
        self._rows, self._ranges_m = [], np.zeros(len(self.targets))
        if settled and order.flown and order.flown != STOP:
            if goes_on(order.flown):
                self._settle()
            else:
                for _ in range(round(UNDER_WAY_S / STEP_S)):
                    self._step()
        elif not order.flown:
            self._loop.order(STOP)
        self._step()
        if stopped:
            order = self._loop.order(STOP)
            self._step()
        return order

    def _settle(self, least_periods: int = 0) -> tuple[bool, list[int]]:
        """Whether the order finished, and the rows at which it went on to another step."""
        steps = (self._loop.progress.standing or STOP).steps
        first, step_starts = self._loop.progress.step, list[int]()
        left_s, finished = sum(map(_patience_s, steps)), False
        while left_s > 0 or len(self._rows) < least_periods:
            self._note_step()
            progress = self._loop.progress
            if progress.step > first + len(step_starts):
                step_starts.append(len(self._rows) - 2)
            now = progress.done if steps[-1].has_end else progress.arrived
            left_s = SETTLE_S if now and not finished else left_s - STEP_S
            finished = now
        return finished, step_starts

    def _stage(self, waiting: Sequence[Order]) -> None:
        """What is waited for does not hold at first, and comes after a phase or two."""
        events = [step.until for step in waiting if step.until != "lost"]
        if events:
            first = 0 if events[0] == "stopped" else 1
            for phase in range(first, first + len(set(events)) + 1, 2):
                self._walk(phase * PHASE_S, PHASE_S, WALK_MPS)
        gone_s = self._world.time_s + PHASE_S * (1 + len(set(events)))
        lost = {step.watched or step.target for step in waiting if step.until == "lost"}
        self._world.targets = {
            name: replace(target, vanishes_s=gone_s) if name in lost else target
            for name, target in self._world.targets.items()
        }

    def _walk(self, after_s: float, for_s: float, speed_mps: float) -> Floats:
        # Along the nose, so that the near side of a target that it faces stays the near side.
        velocity: Floats = speed_mps * direction(self._world.own.yaw, np.zeros(1))[0]
        self._walks.append((self._world.time_s + after_s, for_s, velocity))
        return velocity

    def _route(self, start: Floats, time_s: float, _own: States) -> States:
        position, velocity = start, np.zeros(3)
        for from_s, for_s, walk_mps in self._walks:
            position = position + walk_mps * min(max(time_s - from_s, 0.0), for_s)
            velocity = velocity + walk_mps * (0 < time_s - from_s <= for_s + STEP_S / 2)
        return States.of(State(position, velocity))

    def _note_step(self) -> None:
        self._step()
        self._rows.append(self._own_row())
        at = self._world.own.position[0]
        ranges_m = [math.dist(at, self._world.states[name].position[0]) for name in self.targets]
        self._ranges_m = np.minimum(self._ranges_m, ranges_m)

    def _own_row(self) -> Floats:
        row: Floats = self._world.own.to_array()[0]
        return row


def goes_on(order: Order) -> bool:
    """Whether it is one step that stands until the next order."""
    return order.verb in (*ENDLESS, "stop") and not (order.then or order.has_end)


def _level(standing: Order) -> Order:
    """A set's changes, such as "higher", count from a standing order that is level unless said."""
    return Order.of(
        [
            replace(step, height_m=0.0)
            if step.verb in HOLDING_VERBS and step.height_m is None and step.distance_m
            else step
            for step in standing.steps
        ]
    )


def _patience_s(step: Order) -> float:
    lengths_m = (step.distance_m, step.height_m, step.beyond_m, step.altitude_m, step.growth_m)
    way_m = 40 + sum(abs(length_m or 0.0) for length_m in lengths_m)
    radius_m = (step.distance_m or 0.0) + (step.growth_m or 0.0)
    laps = step.laps or bool(step.side or step.verb == "orbit")
    slowest_mps = min(SLOWEST_MPS, step.speed_mps or math.inf)
    waits_s = (step.duration_s or 0.0) + 4 * PHASE_S * bool(step.until)
    return (way_m + math.tau * radius_m * laps) / slowest_mps + waits_s + (step.angle_deg or 0) / 20
