"""Scores a reader by the orders that it writes, and fits its confidence on a tuning set."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.evaluation.order_sets import Case, read_cases
from narcp_ros.orders.meaning import parse_meaning
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.orders.reader import Reader, log_odds

TUNING = Path(__file__).with_name("tuning.tsv")
Read = Callable[[str, Sequence[str], Order | None], Order]


def same_flight(read: Order, meant: Order | None) -> bool:
    """Follow and approach differ only in their default distance."""

    def plain(order: Order) -> list[Order]:
        steps = order.filled().steps
        return [replace(step, verb="follow") if step.verb == "approach" else step for step in steps]

    return meant is not None and plain(read) == plain(meant)


def outcome(read: Read, case: Case) -> str:
    try:
        order = read(case.words, case.targets, case.standing)
    except OrderRefused:
        return "refused" if case.meaning else "obeyed"
    return "obeyed" if same_flight(order, case.meaning) else "wrong"


def score(read: Read, cases: Sequence[Case]) -> dict[str, float]:
    """Percentages, by the typed order. `narcp eval --orders` goes by the path flown."""
    counts = Counter(outcome(read, case) for case in cases)
    shares = {name: 100 * counts[name] / len(cases) for name in ("obeyed", "refused", "wrong")}
    return {"orders": len(cases), **shares}


def fit_logistic(x: Sequence[float], right: Sequence[bool]) -> tuple[float, float]:
    """Slope and offset, by Newton's method. A prior at (1, 0) holds them where data are few."""
    inputs, prior = np.column_stack([x, np.ones(len(x))]), np.array([1.0, 0.0])
    fitted = np.zeros(2)
    for _ in range(50):
        chance = 0.5 + 0.5 * np.tanh(inputs @ fitted / 2)
        gradient = inputs.T @ (chance - np.array(right)) + fitted - prior
        curvature = inputs.T * (chance * (1 - chance)) @ inputs + np.eye(2)
        fitted -= 0.5 * np.linalg.solve(curvature, gradient)
    return max(float(fitted[0]), 0.05), float(fitted[1])


def calibrate(reader: Reader, tuning: str | None) -> dict[str, Any]:
    """Sets the reader's calibration from the readings that could be flown, and scores it."""
    cases, odds, right = read_cases(tuning or TUNING), [], []
    for case in cases:
        try:
            reading = reader.reading(case.words, case.targets, case.standing)
            order = parse_meaning(reading.line, case.targets, case.standing)
        except OrderRefused:
            continue
        if not reading.unused and reading.harm <= reader.calibration.harm_limit:
            odds.append(log_odds(reading.chance))
            right.append(same_flight(order, case.meaning))
    slope, offset = (round(value, 4) for value in fit_logistic(odds, right))
    reader.calibration = reader.calibration.model_copy(update={"slope": slope, "offset": offset})
    return score(reader.read, cases)
