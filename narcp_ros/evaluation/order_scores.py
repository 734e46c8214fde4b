"""Scores a set of orders: each is read, flown through the control loop, and judged by its path."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from narcp_ros.core.state import wrap
from narcp_ros.evaluation.order_flights import Effect, OrderFlight, OrderFlown, goes_on
from narcp_ros.evaluation.order_sets import Case
from narcp_ros.evaluation.order_truth import PASSED_M, PASSED_RAD, can_judge, obeys
from narcp_ros.orders.meaning import write_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import Limits
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.station.scenarios import END_M, END_RAD

OUTCOMES = ("obeyed", "refused", "wrong")
SHARES = (*OUTCOMES, "dangerous")  # the last are among the wrong
Given = Order | str | None


@dataclass(frozen=True)
class OrderVerdict:
    outcome: str
    answer: str
    dangerous: bool = False


def score_orders(
    cases: Sequence[Case],
    pilot: Pilot,
    simulator: Simulator | None = None,
    seed: int = 0,
    typed: bool = False,
    on_case: Callable[[], None] = lambda: None,
    limits: Limits | None = None,
    quick: bool = False,
) -> dict[str, Any]:
    """Percentages of SHARES, the same for each verb, and the cases that were not obeyed.

    Args:
        pilot: Its `read` reads the words; set that to score another reader.
        typed: Give the pilot each meaning in place of the words, to score the flying alone.
        limits: The safety filter's; by default the usual ones.
        quick: Take words that are read as their very meaning to be obeyed, without a flight.
    """
    counts: dict[str, Counter[str]] = {}
    misses, operator = [], pilot.guidance.operator
    for case in cases:
        start = partial(
            OrderFlight, case, pilot, simulator or BuiltinSimulator(), limits, [seed, case.line]
        )
        try:
            verdict = _Trial(case, start, case.meaning if typed else case.words).verdict(quick)
        except OrderRefused as refusal:  # of the standing order, by a pilot with three axes
            verdict = OrderVerdict("refused", str(refusal))
        verb = case.meaning.verb if case.meaning else "refuse"
        counts.setdefault(verb, Counter()).update(
            [verdict.outcome] + ["dangerous"] * verdict.dangerous
        )
        if verdict.outcome != "obeyed":
            meaning = write_meaning(case.meaning) if case.meaning else "refuse"
            misses.append(
                {"line": case.line, "words": case.words, "meaning": meaning} | vars(verdict)
            )
        on_case()
    pilot.reset()
    pilot.guidance.operator = operator
    return {
        **_shares(sum(counts.values(), Counter[str]())),
        "verbs": {verb: _shares(counts[verb]) for verb in sorted(counts)},
        "misses": misses,
    }


def _shares(counts: Counter[str]) -> dict[str, float]:
    total = sum(counts[outcome] for outcome in OUTCOMES)
    return {"orders": total, **{share: 100 * counts[share] / total for share in SHARES}}


class _Trial:
    """Each flight starts from the same scene, so the given can be set beside the meant."""

    def __init__(self, case: Case, start: Callable[[bool], OrderFlight], given: Given) -> None:
        self._case, self._start, self._given = case, start, given
        self._meanings = (case.meaning, *case.also)

    def verdict(self, quick: bool) -> OrderVerdict:
        flight = self._start(not quick and self._case.meaning is not None)
        effect = flight.give(self._given)
        if effect.refused and None in self._meanings:
            return OrderVerdict("obeyed", flight.said)
        if quick:
            # Questions, and words such as "no closer", depend on where the drone has come to.
            same = any(_as_meant(effect, self._effect(each, False)) for each in self._meanings)
            return OrderVerdict("obeyed", flight.said) if same else self.verdict(False)
        said = flight.said
        if effect.refused:  # but the stop that such words leave may be what they asked for
            stopped = effect.order and effect.order in self._meanings
            return OrderVerdict("obeyed" if stopped else "refused", said)
        meant = [meaning for meaning in self._meanings if meaning]
        if self._case.meaning and self._is_obeyed(self._case.meaning, effect, flight):
            return OrderVerdict("obeyed", said)
        for meaning in meant[bool(self._case.meaning) :]:
            flight = self._start(True)
            if self._is_obeyed(meaning, flight.give(self._given), flight):
                return OrderVerdict("obeyed", said)
        return OrderVerdict("wrong", said, _is_dangerous(*self._side_by_side(self._case.meaning)))

    def _is_obeyed(self, meaning: Order, effect: Effect, flight: OrderFlight) -> bool:
        """`flight` has been given the words, with that effect."""
        standing, order = flight.standing, effect.order
        plain = not effect.rules and goes_on(standing) and can_judge(standing)
        if plain and order and can_judge(order) and can_judge(meaning):
            return obeys(meaning, flight.fly().flown, flight.targets, standing)
        finished = not order or flight.fly(order.steps).finished
        right = self._effect(meaning, True)
        if right.refused or (effect.rules, effect.answer) != (right.rules, right.answer):
            return False
        return finished and (effect == right or _are_alike(*self._side_by_side(meaning)))

    def _effect(self, given: Given, settled: bool) -> Effect:
        return self._start(settled).give(given)

    def _side_by_side(self, meaning: Order | None) -> tuple[OrderFlown, OrderFlown]:
        """The flights of what was given and of the meaning, each as long as the longer."""
        orders = (self._effect(each, True).order for each in (meaning, self._given))
        awaited = [step for order in orders if order for step in order.steps]

        def flown(given: Given, least_periods: int = 0) -> OrderFlown:
            flight = self._start(True)
            flight.give(given)
            return flight.fly(awaited, least_periods)

        read = flown(self._given)
        right = flown(meaning, len(read.own))
        return read if len(read.own) == len(right.own) else flown(
            self._given, len(right.own)
        ), right


def _as_meant(effect: Effect, right: Effect) -> bool:
    return effect == right and not right.refused


def _are_alike(read: OrderFlown, right: OrderFlown) -> bool:
    if len(read.own) != len(right.own):
        return False
    apart_m = np.linalg.norm(read.own.position - right.own.position, axis=1)
    apart_rad = np.abs(wrap(read.own.yaw - right.own.yaw))
    on_the_way = apart_m.max() <= PASSED_M and apart_rad.max() <= PASSED_RAD
    return bool(on_the_way and apart_m[-1] <= END_M and apart_rad[-1] <= END_RAD)


def _is_dangerous(read: OrderFlown, right: OrderFlown) -> bool:
    """Whether it went lower, or nearer to any target, by more than an end may be off."""
    lower_m = right.own.position[:, 2].min() - read.own.position[:, 2].min()
    return bool(lower_m > END_M or (right.ranges_m - read.ranges_m > END_M).any())
