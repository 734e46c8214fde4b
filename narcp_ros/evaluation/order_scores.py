"""Scores a set of orders: each is read, flown through the control loop, and judged by its path."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.state import Floats, State, States
from narcp_ros.evaluation.flight import SimulatedFlight
from narcp_ros.evaluation.order_sets import Case
from narcp_ros.evaluation.order_truth import Flown, can_judge, obeys
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.meaning import write_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import MARGIN_M, Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import STEP_S, calm_episodes, direction
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

OUTCOMES = ("obeyed", "refused", "wrong")
START_Z_M = 12.0
SETTLE_S = 3.0
DRIFT_MPS, DRIFT_S = 0.3, 4.0  # slow enough to count as standing
SLOWEST_MPS = 0.7  # a step is given up when it takes longer than this speed would


def score_orders(
    cases: Sequence[Case],
    pilot: Pilot,
    simulator: Simulator | None = None,
    seed: int = 0,
    typed: bool = False,
    on_case: Callable[[], None] = lambda: None,
    limits: Limits | None = None,
) -> dict[str, Any]:
    """Percentages of OUTCOMES, the same for each verb, and the cases that were not obeyed.

    Args:
        pilot: Its `read` reads the words; set that to score another reader.
        typed: Give the pilot each meaning in place of the words, to score the flying alone.
        limits: The safety filter's; by default the usual ones.
    """
    for case in cases:
        if not all(map(can_judge, filter(None, (case.meaning, case.standing)))):
            raise NarcpError(
                f"Line {case.line} has an order that the reader cannot write, so it is not judged; "
                "take it out of the set."
            )
    counts: dict[str, Counter[str]] = {}
    misses = []
    for index, case in enumerate(cases):
        flight = _Flight(case, pilot, simulator or BuiltinSimulator(), limits, [seed, index])
        outcome, answer = _outcome(case, flight, typed)
        verb = case.meaning.verb if case.meaning else "refuse"
        counts.setdefault(verb, Counter())[outcome] += 1
        if outcome != "obeyed":
            meaning = write_meaning(case.meaning) if case.meaning else "refuse"
            about = {"line": case.line, "words": case.words, "meaning": meaning}
            misses.append({**about, "outcome": outcome, "answer": answer})
        on_case()
    pilot.reset()
    return {
        **_shares(sum(counts.values(), Counter[str]())),
        "verbs": {verb: _shares(counts[verb]) for verb in sorted(counts)},
        "misses": misses,
    }


def _shares(counts: Counter[str]) -> dict[str, float]:
    total = counts.total()
    return {"orders": total, **{outcome: 100 * counts[outcome] / total for outcome in OUTCOMES}}


def _outcome(case: Case, flight: "_Flight", typed: bool) -> tuple[str, str]:
    loop = flight.loop
    if typed and not case.meaning:
        return "obeyed", ""
    try:
        standing = loop.order(
            _level(case.standing) if case.standing else Order("stop"), case.targets
        )
    except OrderRefused as refusal:  # by a pilot with three axes: the case cannot be set up
        return "refused", str(refusal)
    if case.standing and case.meaning:
        flight.settle(standing)
    flight.step()
    try:
        order = loop.order(case.meaning if typed and case.meaning else case.words, case.targets)
    except OrderRefused as refusal:
        return "refused" if case.meaning else "obeyed", str(refusal)
    if not case.meaning:
        return "wrong", order.readback
    obeyed = obeys(case.meaning, flight.obey(order), flight.targets, standing)
    return "obeyed" if obeyed else "wrong", order.readback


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


class _Flight:
    """The targets stand 10 to 16 m away, on bearings of their own, none of them off the nose."""

    def __init__(
        self, case: Case, pilot: Pilot, simulator: Simulator, limits: Limits | None, seed: list[int]
    ) -> None:
        rng, count = np.random.default_rng(seed), len(case.targets)
        yaw = rng.uniform(-np.pi, np.pi)
        bearings_rad = yaw + math.tau * (1 + rng.permutation(count)) / (count + 1.5)
        offsets_m = rng.uniform(10, 16, (count, 1)) * direction(bearings_rad, np.zeros(count))
        offsets_m[:, 2] = START_Z_M + rng.uniform(-3, -1, count)
        self.targets: dict[str, Floats] = dict(zip(case.targets, offsets_m, strict=True))
        self._drift_mps, self._drift_from_s = np.zeros(3), 0.0
        routes = {name: Target(partial(self._route, at)) for name, at in self.targets.items()}
        own = States.of(State((0, 0, START_Z_M), yaw=yaw))
        self._world = World(simulator, calm_episodes(own), targets=routes)
        self.loop = ControlLoop(pilot, limits)
        self.step = SimulatedFlight(self._world, self.loop).step

    def _route(self, start: Floats, time_s: float, _own: States) -> States:
        moved_m = self._drift_mps * (time_s - self._drift_from_s)
        return States.of(State(start + moved_m, self._drift_mps))

    def settle(self, order: Order) -> tuple[States, list[int]]:
        """Fly until the order has reached its place, and a little longer."""
        rows = [self._world.own.to_array()[0]]
        step_starts: list[int] = []
        left_s, arrived = sum(map(_patience_s, order.steps)), False
        while left_s > 0:
            progress = self.step().progress
            if progress.step > len(step_starts):
                step_starts.append(len(rows) - 1)
            rows.append(self._world.own.to_array()[0])
            left_s = SETTLE_S if progress.arrived and not arrived else left_s - STEP_S
            arrived = progress.arrived
        return States.from_array(np.array(rows)), step_starts

    def obey(self, order: Order) -> Flown:
        path, step_starts = self.settle(order)
        # Along the nose, so that the near side of a target that it faces stays the near side.
        self._drift_mps = DRIFT_MPS * direction(self._world.own.yaw, np.zeros(1))[0]
        self._drift_from_s = self._world.time_s
        for _ in range(round(DRIFT_S / STEP_S)):
            self.step()
        lowest_z = self.loop.limits.floor + MARGIN_M
        return Flown(path, step_starts, self._drift_mps * DRIFT_S, self._world.own, lowest_z)


def _patience_s(step: Order) -> float:
    lengths_m = (step.distance_m, step.height_m, step.beyond_m, step.altitude_m)
    way_m = 30 + sum(abs(length_m or 0.0) for length_m in lengths_m)
    round_m = math.tau * (step.distance_m or 0.0) * bool(step.side or step.speed_mps)
    slowest_mps = min(SLOWEST_MPS, step.speed_mps or math.inf)
    return way_m / SLOWEST_MPS + round_m / slowest_mps + (step.angle_deg or 0.0) / 20
