"""Scores a reader by the orders that it writes, and fits its confidence on a tuning set."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from narcp_ros.evaluation.order_sets import Case, read_cases
from narcp_ros.orders.interpretation import as_flown
from narcp_ros.orders.order import Choose, Order, OrderRefused
from narcp_ros.orders.reader import Reader, log_odds

TUNING = Path(__file__).with_name("tuning.tsv")
Read = Callable[[str, Sequence[str], Order | None, Choose], Order]


def is_right(read: Order, case: Case) -> bool:
    standing, meanings = case.standing and case.standing.flown, (case.meaning, *case.also)
    return as_flown(read, standing) in [as_flown(meant, standing) for meant in meanings if meant]


def outcome(read: Read, case: Case) -> str:
    try:
        order = read(case.words, case.targets, case.standing and case.standing.flown, case.choose)
    except OrderRefused:
        return "obeyed" if None in (case.meaning, *case.also) else "refused"
    return "obeyed" if is_right(order, case) else "wrong"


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
        standing = case.standing and case.standing.flown
        with suppress(OrderRefused):
            reading = reader.model.interpret(case.words, case.targets, standing)
            if isinstance(reading.outcome, Order) and reading.outcome.verb != "stop":
                order = reading.outcome.addressed(case.targets, standing, case.choose)
                odds.append(log_odds(reading.chance))
                right.append(is_right(order, case))
    slope, offset = (round(value, 4) for value in fit_logistic(odds, right))
    reader.calibration = reader.calibration.model_copy(update={"slope": slope, "offset": offset})
    return score(reader.read, cases)
