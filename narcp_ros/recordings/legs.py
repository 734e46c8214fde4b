"""The one scorer of ordered flights: how near the drone came to each order's place.

A leg is the part of a flight under one order, as the node's typed progress tells it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from narcp_ros.core.sight import is_seen_name
from narcp_ros.core.state import Bools, Floats, wrap
from narcp_ros.guidance.progress import HeldBy, OrderState, Progress
from narcp_ros.orders.order import Order
from narcp_ros.recordings.decisions import Decisions
from narcp_ros.tasks.pursuit.scores import rates
from narcp_ros.tasks.station.observation import ERRORS
from narcp_ros.tasks.station.scenarios import END_M, END_RAD, GENERAL_M, station_rates

MAX_GAP_S = 1.0  # between two states, beyond which it is not known where the drone was
CLOCK_SLACK_S = 0.15  # words are timed by their arrival, and progress by its stamp
TURNING_RAD = 2.0  # a turn with more than this left has not come to its place
EASING_S = 1.0  # for which a pilot's errors still stem from the step before
MAX_LISTED, MIN_TOLD_STEPS = 100, 30

Timeline = Sequence[tuple[float, Progress]]
Heard = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Truth:
    """Where the drone was, and the targets if that is known. Rows are x, y, z and yaw, or NaN."""

    time_s: Floats
    own: Floats
    targets: Mapping[str, Floats] = field(default_factory=dict)

    def at(self, rows: Floats, time_s: Floats) -> Floats:
        """Between the two nearest of `rows`. NaN outside the flight, and in its gaps."""
        after = np.minimum(np.searchsorted(self.time_s, time_s - 1e-6), len(rows) - 1)
        before = np.maximum(after - 1, 0)
        early_s, span_s = self.time_s[after] - time_s, self.time_s[after] - self.time_s[before]
        exact = np.abs(early_s) <= 1e-6
        change = rows[after] - rows[before]
        change[:, 3] = wrap(change[:, 3])
        between = rows[after] - change * (early_s / np.maximum(span_s, 1e-9))[:, None]
        between[(early_s < 0) | (early_s > span_s) | (span_s > MAX_GAP_S)] = np.nan
        return np.where(exact[:, None], rows[after], between)


@dataclass(eq=False)
class OrderLeg:
    """One sample for each progress. Words that were heard and not flown make a leg with none.

    Attributes:
        off_m: From the place; infinite while there is none, as when the target is lost.
        final: Whether the place is that of the order's last step.
        changes: The progress at each change of its step, its state or what holds it back.
    """

    start_s: float
    readback: str = ""
    order: Order | None = None
    words: str | None = None
    time_s: Floats = field(default_factory=lambda: np.empty(0))
    off_m: Floats = field(default_factory=lambda: np.empty(0))
    nose_rad: Floats = field(default_factory=lambda: np.empty(0))
    final: Bools = field(default_factory=lambda: np.empty(0, dtype=bool))
    changes: Timeline = ()

    @property
    def flown(self) -> bool:
        return len(self.time_s) > 0

    @property
    def held(self) -> slice:
        """From the first time near the last step's place; if it never was, the whole leg."""
        near = np.flatnonzero(self.final & (self.off_m <= GENERAL_M))
        return slice(int(near[0]) if len(near) else None, None)

    def summary(self, zero_s: float = 0.0) -> dict[str, Any]:
        flown, reached = self.flown, self.held.start
        placed = flown and math.isfinite(self.off_m[-1])
        there = placed and self.off_m[-1] <= END_M and self.nose_rad[-1] <= END_RAD
        after_s = None if reached is None else self.time_s[reached] - self.start_s
        return {
            "words": self.words,
            "readback": self.readback,
            "order": self.order and self.order.to_json(),
            "start_s": _seconds(self.start_s - zero_s) if flown else None,
            "end_s": _seconds(self.time_s[-1] - zero_s) if flown else None,
            "reached_after_s": None if after_s is None else _seconds(after_s),
            "end_error_m": float(self.off_m[-1]) if placed else None,
            "end_error_rad": float(self.nose_rad[-1]) if placed else None,
            "obeyed": bool(there and reached is not None),
            "changes": [
                {
                    "time_s": _seconds(time_s - zero_s),
                    "step": progress.step,
                    "state": progress.state.name.lower(),
                    "held_by": progress.held_by.name.lower(),
                    "blocker": progress.blocker,
                }
                for time_s, progress in self.changes
            ],
        }


def _seconds(time_s: float) -> float:
    return round(float(time_s), 3)


def follow_legs(timeline: Timeline, truth: Truth, heard: Heard = ()) -> list[OrderLeg]:
    """A leg for each order that was in force, and for all other words that were heard."""
    legs = []
    for _, group in groupby(timeline, lambda item: (item[1].order_id, bool(item[1].order))):
        told = list(group)
        order = told[-1][1].order  # by then, each height that was left open has been settled
        if order and (leg := _leg(order, told, truth)):
            legs.append(leg)
    return _with_words(legs, heard)


def _leg(order: Order, timeline: Timeline, truth: Truth) -> OrderLeg | None:
    time_s, told = np.array([time_s for time_s, _ in timeline]), [item[1] for item in timeline]
    own = truth.at(truth.own, time_s)
    offset = own[:, :3] - _places(told, time_s, truth)
    verbs = np.array([progress.current and progress.current.verb for progress in told])
    landing = verbs == "land"
    offset[landing, 2] = np.maximum(offset[landing, 2], 0)  # an autopilot lands below the floor
    off_m = np.nan_to_num(np.linalg.norm(offset, axis=1), nan=np.inf)
    nose_rad = np.abs(wrap(np.array([progress.heading_rad for progress in told]) - own[:, 3]))

    final = np.array([progress.step + 1 == len(order.steps) for progress in told])
    if len(turning := np.flatnonzero((verbs == "turn") & (nose_rad > TURNING_RAD))):
        final[: turning[-1] + 1] = False
    if landing.any():  # it goes there at its height, and only then is its place on the ground
        heights_m = np.array([progress.place[2] if progress.place else np.inf for progress in told])
        final &= ~landing | (heights_m <= heights_m[landing].min() + GENERAL_M)

    # Not scored: while someone else flies, and an order's first moment, before it has a place.
    waiting = [not (progress.place or progress.held_by) for progress in told]
    away = [p.state is OrderState.DROPPED or p.held_by is HeldBy.OTHER_PILOT for p in told]
    kept = np.isfinite(own).all(axis=1) & ~np.array(waiting) & ~np.array(away)
    if not kept.any():
        return None
    changes = [next(group) for _, group in groupby(timeline, _condition)]
    samples = time_s[kept], off_m[kept], nose_rad[kept], final[kept]
    return OrderLeg(max(time_s[0], truth.time_s[0]), order.readback, order, None, *samples, changes)


def _condition(item: tuple[float, Progress]) -> object:
    return item[1].step, item[1].state, item[1].held_by, item[1].blocker


def _places(told: Sequence[Progress], time_s: Floats, truth: Truth) -> Floats:
    """A place that goes with a target is moved by the node's error about that target."""
    places = np.array([progress.place or (np.nan,) * 3 for progress in told], dtype=float)
    for name in {progress.target or "" for progress in told if progress.anchor}:
        tied = [i for i, progress in enumerate(told) if progress.anchor and progress.target == name]
        # One that the camera has named is whoever was nearest to it when it was taken.
        meant = [rows for n, rows in truth.targets.items() if n == name or is_seen_name(name)]
        errors_m = [
            truth.at(rows, time_s[tied])[:, :3] - [told[i].anchor for i in tied] for rows in meant
        ]
        if errors_m:
            error_m = min(errors_m, key=lambda each: np.nan_to_num(abs(each[0]).sum(), nan=np.inf))
            places[tied] += np.nan_to_num(error_m)
    return places


def legs_of_decisions(runs: Sequence[Decisions], heard: Heard) -> list[OrderLeg]:
    """For a recording without progress, from the errors that the pilot was shown.

    A run of decisions holds one step. It begins an order if words were heard since the last began.
    """
    orders: list[list[list[Decisions]]] = []  # each order's steps, and each step's runs
    times_s = np.array([time_s for time_s, _ in heard])
    for before, run in zip([None, *runs], runs, strict=False):
        if not (run.flyer.order and run.observed and set(ERRORS) <= set(run.observed.columns)):
            continue
        if not (orders and before is orders[-1][-1][-1]):
            orders.append([[run]])
        elif run.flyer.order == before.flyer.order:
            orders[-1][-1].append(run)
        elif ((times_s > orders[-1][-1][0].time_s[0]) & (times_s < run.time_s[0] + 0.1)).any():
            orders.append([[run]])
        else:
            orders[-1].append([run])
    legs = []
    for steps in orders:
        parts = [run for step in steps for run in step]
        time_s = np.concatenate([run.time_s for run in parts])
        errors = np.concatenate([run.observed.table(ERRORS) for run in parts if run.observed])
        readback = " ".join(step[0].flyer.order for step in steps)
        for step in steps:  # eased errors flatter it, so they give way to the first whole one
            first, whole = np.searchsorted(time_s, step[0].time_s[0] + np.array([0, EASING_S]))
            errors[first:whole] = errors[min(whole, len(errors) - 1)]
        off_m, nose_rad = np.linalg.norm(errors[:, 1:], axis=1), np.abs(errors[:, 0])
        final = time_s >= steps[-1][0].time_s[0] + EASING_S
        legs.append(OrderLeg(time_s[0], readback, None, None, time_s, off_m, nose_rad, final))
    return _with_words(legs, heard) if legs else []


def _with_words(legs: list[OrderLeg], heard: Heard) -> list[OrderLeg]:
    """Orders are read in turn, so from the end each leg takes the last words before it."""
    left, unflown = list(heard), []
    for leg in reversed(legs):
        while left and left[-1][0] > leg.start_s + CLOCK_SLACK_S:
            unflown.append(left.pop())
        leg.words = left.pop()[1] if left else None
    spare = [OrderLeg(time_s, words=words) for time_s, words in (*left, *reversed(unflown))]
    return sorted(legs + spare, key=lambda leg: leg.start_s)


def rates_of(legs: Sequence[OrderLeg], from_s: float = -np.inf) -> dict[str, float] | None:
    """The stations' rates, over the time in which each place was held. None if there is none."""
    off_m, nose_rad = held_errors(legs, from_s)
    if not len(off_m):
        return None
    shares = {name: float(rate) for name, rate in station_rates(off_m, nose_rad).items()}
    return {**shares, "both_precise": shares["precise"]}


def held_errors(legs: Sequence[OrderLeg], from_s: float = -np.inf) -> tuple[Floats, Floats]:
    held = [np.array([leg.time_s, leg.off_m, leg.nose_rad])[:, leg.held] for leg in legs]
    time_s, off_m, nose_rad = np.concatenate([np.empty((3, 0)), *held], axis=1)
    return off_m[time_s > from_s], nose_rad[time_s > from_s]


def under_orders(timeline: Timeline, time_s: Floats, answered_s: float = np.inf) -> Bools:
    """Whether an order was in force at each time.

    Without progress, one may have been from the first read-back on, which came at `answered_s`.
    """
    if not timeline:
        return time_s >= answered_s
    latest = np.searchsorted([told_s for told_s, _ in timeline], time_s + 1e-6) - 1
    ordered: Bools = np.array([bool(p.order) for _, p in timeline])[np.maximum(latest, 0)]
    return ordered


def score_flight(legs: Sequence[OrderLeg], pursued: Floats, zero_s: float = 0.0) -> dict[str, Any]:
    """`scores` are the orders' if any was flown, and else those of `pursuit`.

    Args:
        pursued: Bearing, elevation and gap at each step that was under no order.
        zero_s: The time from which the legs' are counted.
    """
    shares = {n: float(rate) for n, rate in rates(pursued).items()} if len(pursued) else None
    ordered = rates_of(legs)
    return {
        "scored_by": "orders" if ordered else "pursuit" if shares else None,
        "scores": ordered or shares,
        "pursuit": shares and {"steps": len(pursued), **shares},
        "legs": [leg.summary(zero_s) for leg in legs],
    }


def describe_legs(legs: Sequence[Mapping[str, Any]]) -> list[str]:
    """From their summaries."""
    lines = [line for item in enumerate(legs[:MAX_LISTED], 1) for line in _describe(*item)]
    return lines + [f"  and {len(legs) - MAX_LISTED} more"] * (len(legs) > MAX_LISTED)


def describe_pursuit(pursuit: Mapping[str, float] | None) -> list[str]:
    """A line on the part of an ordered flight that had no order, unless that was a moment."""
    if not pursuit or pursuit["steps"] < MIN_TOLD_STEPS:
        return []
    text = (
        "  no order   general {general:.1f}%, precise {precise:.1f}% as a pursuit, in {steps} steps"
    )
    return [text.format(**pursuit)]


def _describe(number: int, leg: Mapping[str, Any]) -> list[str]:
    if leg["start_s"] is None:
        return [f"  {number}. {leg['words']}", "     not flown"]
    after_s = leg["reached_after_s"]
    reached = "never there" if after_s is None else f"there after {after_s:.1f} s"
    end = "no place at last"
    if leg["end_error_m"] is not None:
        end = f"{leg['end_error_m']:.2f} m and {leg['end_error_rad']:.2f} rad off at last"
    held = {change["held_by"].replace("_", " ") for change in leg.get("changes", ())} - {"nothing"}
    end += f"; held back by: {', '.join(sorted(held))}" if held else ""
    dropped = any(change["state"] == "dropped" for change in leg.get("changes", ()))
    end += "; dropped, since someone else flew" * dropped
    verdict = "obeyed" if leg["obeyed"] else "missed"
    return [f"  {number}. {leg['readback']}", f"     {verdict}: {reached}; {end}"]
