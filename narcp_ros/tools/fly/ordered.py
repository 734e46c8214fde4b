"""A flight under orders: what each order meant, and how near the true path came to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import Floats
from narcp_ros.evaluation.order_truth import END_M, END_RAD
from narcp_ros.guidance.body import Body, wrapped
from narcp_ros.guidance.bounds import Bounds
from narcp_ros.guidance.itinerary import Itinerary
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.scenes.cues import Cue
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.station.scenarios import GENERAL_M, station_rates
from narcp_ros.tools.fly.log import Row

ALLOWANCES = 1.5  # so that the scorer never waits at a step that the pilot has left


def rehearse(
    pilot: Pilot, cues: Sequence[Cue], names: Sequence[str], standoff_m: float
) -> list[Order]:
    """Each order as the node will understand it, so that a refusal comes before the flight."""
    pilot.reset()
    pilot.give(Order("follow", names[0], min(max(standoff_m, 0.5), 1000)))
    orders = []
    for cue in cues:
        try:
            orders.append(pilot.order(cue.words, names))
        except OrderRefused as refusal:
            raise OrderRefused(f"{cue.words!r:.80} is refused. {refusal}", refusal.reason) from None
        pilot.give(orders[-1].steps[-1])  # by the next order, it has come to its last step
    pilot.reset()
    return orders


@dataclass(eq=False)
class Leg:
    """The part of a flight under one order. It starts when the node reads the order back."""

    words: str
    order: Order
    rows: list[int] = field(default_factory=list)
    off_m: list[float] = field(default_factory=list)  # from the place, in each row
    nose_rad: list[float] = field(default_factory=list)
    last_step_from: int | None = None  # among `rows`

    @property
    def held(self) -> slice:
        """From the first time near the last step's place; if it never was, the whole leg."""
        near = np.flatnonzero(np.array(self.off_m[self.last_step_from or 0 :]) <= GENERAL_M)
        reached = self.last_step_from is not None and len(near)
        return slice((self.last_step_from or 0) + int(near[0]) if reached else None, None)

    def summary(self, rows: Sequence[Row]) -> dict[str, Any]:
        flown, reached = bool(self.rows), self.held.start
        there = flown and self.off_m[-1] <= END_M and self.nose_rad[-1] <= END_RAD
        return {
            "words": self.words,
            "readback": self.order.readback,
            "order": self.order.to_json(),
            "start_s": round(rows[self.rows[0]].time_s - STEP_S, 6) if flown else None,
            "reached_after_s": None if reached is None else round((reached + 1) * STEP_S, 6),
            "end_error_m": self.off_m[-1] if flown else None,
            "end_error_rad": self.nose_rad[-1] if flown else None,
            "obeyed": there and reached is not None,
        }


def targets_of(row: Row) -> dict[str, list[float]]:
    return row.targets or {ONLY_TARGET: row.target}


def follow_legs(
    rows: Sequence[Row], cues: Sequence[Cue], orders: Sequence[Order], limits: Bounds
) -> list[Leg]:
    """Work out the places again from the true states. An order never read back has no rows."""
    legs = [Leg(cue.words, order) for cue, order in zip(cues, orders, strict=True)]
    itinerary, leg, given = Itinerary(allowances=ALLOWANCES), None, 0
    unread = list(legs)
    for index, row in enumerate(rows):
        given += len(row.orders)
        for text in row.readbacks:
            if heard := [each for each in unread[:given] if each.order.readback == text]:
                unread.remove(leg := heard[0])
                given -= 1
                itinerary.give(leg.order)
                _follow(itinerary, rows[max(index - 1, 0)], 0.0, limits)  # as it was when ordered
        own, place = _follow(itinerary, row, STEP_S, limits)
        if leg:
            if leg.last_step_from is None and itinerary.on_last_step:
                leg.last_step_from = len(leg.rows)
            leg.rows.append(index)
            leg.off_m.append(own.distance_m(place))
            leg.nose_rad.append(abs(wrapped(place.yaw - own.yaw)))
    return legs


def _follow(itinerary: Itinerary, row: Row, dt_s: float, limits: Bounds) -> tuple[Body, Body]:
    own = Body.of(row.own)
    targets = {name: Body.of(state) for name, state in targets_of(row).items()}
    itinerary.next(own, targets, list(targets), (row.standoff_m, 0.0), dt_s, limits)
    return own, itinerary.place or own


def summarise_legs(legs: Sequence[Leg], rows: Sequence[Row]) -> dict[str, Any]:
    """The stations' rates, over the time in which each place was held."""
    off_m: Floats = np.array([value for leg in legs for value in leg.off_m[leg.held]] or [np.inf])
    nose_rad = np.array([value for leg in legs for value in leg.nose_rad[leg.held]] or [np.inf])
    rates = {name: float(rate) for name, rate in station_rates(off_m, nose_rad).items()}
    orders = [leg.summary(rows) for leg in legs]
    return {**rates, "both_precise": rates["precise"], "orders": orders}
