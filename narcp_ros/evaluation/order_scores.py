"""Scores a set of orders: each is read, flown in a scene of its own, and judged by the path."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from narcp_ros.core.state import Commands, Floats, State, States
from narcp_ros.evaluation.order_sets import Case
from narcp_ros.evaluation.order_truth import Flown, obeys
from narcp_ros.orders.meaning import write_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, direction, draw_episodes
from narcp_ros.tasks.flight.simulator import Simulator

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
) -> dict[str, Any]:
    """Percentages of OUTCOMES, the same for each verb, and the cases that were not obeyed.

    Args:
        pilot: Its `read` reads the words; set that to score another reader.
        typed: Give the pilot each meaning in place of the words, to score the flying alone.
    """
    counts: dict[str, Counter[str]] = {}
    misses = []
    for index, case in enumerate(cases):
        flight = _Flight(case, pilot, simulator or BuiltinSimulator(), seed, index)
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
    pilot = flight.pilot
    pilot.reset()
    if typed and not case.meaning:
        return "obeyed", ""
    try:
        standing = case.standing and pilot.order(case.standing, case.targets)
    except OrderRefused as refusal:  # by a pilot with three axes: the case cannot be set up
        return "refused", str(refusal)
    try:
        order = pilot.check(case.meaning if typed and case.meaning else case.words, case.targets)
    except OrderRefused as refusal:
        return "refused" if case.meaning else "obeyed", str(refusal)
    if not case.meaning:
        return "wrong", order.readback
    if standing:
        flight.settle(standing)
    pilot.give(order)
    obeyed = obeys(case.meaning, flight.obey(order), flight.targets, standing)
    return "obeyed" if obeyed else "wrong", order.readback


class _Flight:
    """The targets stand 10 to 16 m away, on bearings of their own, none of them off the nose."""

    def __init__(self, case: Case, pilot: Pilot, simulator: Simulator, seed: int, index: int):
        rng, count = np.random.default_rng([seed, index]), len(case.targets)
        yaw = rng.uniform(-np.pi, np.pi)
        bearings_rad = yaw + math.tau * (1 + rng.permutation(count)) / (count + 1.5)
        offsets_m = rng.uniform(10, 16, (count, 1)) * direction(bearings_rad, np.zeros(count))
        offsets_m[:, 2] = START_Z_M + rng.uniform(-3, -1, count)
        self.targets: dict[str, Floats] = dict(zip(case.targets, offsets_m, strict=True))
        self.pilot, self._simulator = pilot, simulator
        own = States.of(State((0, 0, START_Z_M), yaw=yaw))
        episode = replace(draw_episodes(SCENARIOS["straight"], seed, 1, index), own=own)
        self._own, self._unused_target = simulator.reset(episode)

    def settle(self, order: Order) -> tuple[States, list[int]]:
        """Fly until the order has reached its place, and a little longer."""
        rows = [self._own.to_array()[0]]
        step_starts: list[int] = []
        left_s, arrived = sum(map(_patience_s, order.steps)), False
        while left_s > 0:
            self._step(self.targets, np.zeros(3))
            progress = self.pilot.progress
            if progress.step > len(step_starts):
                step_starts.append(len(rows) - 1)
            rows.append(self._own.to_array()[0])
            left_s = SETTLE_S if progress.arrived and not arrived else left_s - STEP_S
            arrived = progress.arrived
        return States.from_array(np.array(rows)), step_starts

    def obey(self, order: Order) -> Flown:
        path, step_starts = self.settle(order)
        # Along the nose, so that the near side of a target that it faces stays the near side.
        velocity = DRIFT_MPS * direction(self._own.yaw, np.zeros(1))[0]
        for step in range(round(DRIFT_S / STEP_S)):
            moved_m = velocity * step * STEP_S
            self._step({name: at + moved_m for name, at in self.targets.items()}, velocity)
        return Flown(path, step_starts, velocity * DRIFT_S, self._own)

    def _step(self, targets: dict[str, Floats], velocity: Floats) -> None:
        states = {name: State(at, velocity) for name, at in targets.items()}
        commands = Commands.of(self.pilot.decide(self._own.one(), states))
        self._own, _ = self._simulator.step(commands, self._unused_target, np.zeros((1, 3)), STEP_S)


def _patience_s(step: Order) -> float:
    lengths_m = (step.distance_m, step.height_m, step.beyond_m, step.altitude_m)
    way_m = 30 + sum(abs(length_m or 0.0) for length_m in lengths_m)
    round_m = math.tau * (step.distance_m or 0.0) * bool(step.side or step.speed_mps)
    slowest_mps = min(SLOWEST_MPS, step.speed_mps or math.inf)
    return way_m / SLOWEST_MPS + round_m / slowest_mps + (step.angle_deg or 0.0) / 20
