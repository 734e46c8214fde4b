"""The standing orders of N flights: scenes in, places and progress out."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from narcp_ros.core.obstacles import Obstacles, over_ground
from narcp_ros.core.place import Place
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.sight import is_seen_name
from narcp_ros.core.state import Floats, States
from narcp_ros.guidance.answers import answer
from narcp_ros.guidance.body import clipped
from narcp_ros.guidance.bounds import UNBOUNDED, Bounds
from narcp_ros.guidance.choosing import choose_target
from narcp_ros.guidance.easing import REACH_M
from narcp_ros.guidance.endings import with_conditions_as_ends
from narcp_ros.guidance.fitting import SPARE_M, fit_order, height_kept_m, least_distance_m
from narcp_ros.guidance.hindrance import OFF_M, Holdup
from narcp_ros.guidance.itinerary import STOP, InCharge, Itinerary
from narcp_ros.guidance.progress import OrderState, Progress
from narcp_ros.guidance.rules import OrderRules
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.guidance.surroundings import SafeDistance, Surroundings, surroundings
from narcp_ros.guidance.way.wayfinder import Habits, Wayfinder
from narcp_ros.orders import stops
from narcp_ros.orders.fields import HOLDING_VERBS, MAX_DISTANCE_M
from narcp_ros.orders.meaning import read_without_model
from narcp_ros.orders.order import (
    MAX_TARGETS,
    TOUCHING_M,
    Order,
    OrderRefused,
    check_names,
)
from narcp_ros.support.errors import NarcpError, first_line

AT_REST = (OrderState.DONE, OrderState.DROPPED)
QUESTION = "question"  # the reason of a refusal that is an answer
Read = Callable[[str, Sequence[str], Order | None], Order]  # words, targets, the standing order


@dataclass(frozen=True)
class Aim:
    """What guidance makes of one scene."""

    place: Place  # each pilot's place, or the next point on the way there
    target: States  # the one in use, else the first, else the drone itself
    ordered: bool  # whether any flight is under an order
    departs: bool  # whether any place is other than the paper's, level at the stand-off
    lost: bool  # whether every flight misses the target that it needs
    led: bool = False  # whether there is anything to find a way round
    anchored: bool = False  # whether every place moves with its target


class Guidance:
    """Call `aim` once a period. Any thread may check and give orders meanwhile.

    A flight whose order is None follows the first target at the stand-off.

    Attributes:
        limits: The safety filter's, which orders and places are fitted to.
        read: Turns words into an Order.
        vet: Raises OrderRefused for a step that the pilot cannot fly.
        safe_distance: The safety filter's. No place is nearer to a target than that.
        reach_m: The furthest that the pilot can be shown a place.
        operator: The name of the target that gives the orders.
        habits: How ways are found for this program and pilot.
        rules: Those that orders have made. They hold for all the flights.
    """

    def __init__(
        self, orders: Iterable[Order | None] = (None,), limits: Bounds | None = None
    ) -> None:
        self.limits = limits
        self.read: Read | None = None
        self.vet: Callable[[Order], None] = lambda _: None
        self.safe_distance: SafeDistance | None = None
        self.reach_m = REACH_M
        self.operator: str | None = None
        self.battery_percent: int | None = None
        self.habits = Habits()
        self._lock = threading.RLock()
        self.reset(orders)

    def reset(self, orders: Iterable[Order | None] = (None,)) -> None:
        """Start new flights, one for each order."""
        with self._lock:
            self._flights = [Itinerary(order, self.habits) for order in orders]
            self._names: list[str] = []
            self._obstacles: Obstacles | None = None
            self.rules = OrderRules()
            self._last: tuple[list[Surroundings], Floats] | None = None  # with the stand-offs
            self._standoff_rate: StandoffRate | None = None

    def order(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """Fly this order from the next period on, and return it as it will be flown.

        A refusal raises OrderRefused, and leaves the standing order in force. But words with a
        stop in them hold the drone while they are read, and stop it if they are refused.

        Args:
            targets: Their names. By default, those of the last order or scene.
        """
        names = None if targets is None else check_names(targets)
        if isinstance(order, str) and self.calls_for_hold(order, names, row):
            self.hold(True, row)
            try:
                self.give(checked := self.check(order, names, row), row)
            except Exception as error:  # whatever a reader raises, the drone must not fly on
                self.give(STOP, row)
                raise stop_stands(error) from error
            finally:
                self.hold(False, row)
        else:
            self.give(checked := self.check(order, names, row), row)
        self._names = self._names if names is None else names
        return checked

    def check(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """What `order` would return or raise, with nothing put in force and nothing held."""
        standing = self.standing(row)
        understood = self._understood(order, targets, standing, row)
        with self._lock:
            flight, around = self._flights[row], self._around(row)
            if understood.verb == "resume" and not understood.then:
                return self._resumed(flight)
            understood = self._spelt_out(understood, standing, row)
            for step in understood.flown.steps if understood.flown else ():
                self.vet(step)
            limits, rules = self.limits or UNBOUNDED, self.rules.after(understood.filled())
            rules.check(limits)
            known = flight.knows_where_it_starts
            limits = over_ground(rules.tightened(limits), self._obstacles)
            return fit_order(understood, limits, around, flight.kept, known, rules)

    @property
    def limits_in_force(self) -> Bounds | None:
        limits = self.rules.tightened(self.limits or UNBOUNDED) if self.rules.all else self.limits
        return limits and over_ground(limits, self._obstacles)

    def still_allows(self, order: Order) -> bool:
        """Whether a checked order is within the limits as they are now."""
        try:
            rules = self.rules.after(order)
            limits = over_ground(rules.tightened(self.limits or UNBOUNDED), self._obstacles)
            return fit_order(order, limits, rules=rules) == order
        except OrderRefused:
            return False

    def is_as_near_as_is_safe(self, order: Order, row: int = 0) -> bool:
        """Whether the safe distance is what sets that of a checked order's first step."""
        around, name = self._around(row), order.target
        if not (around and name and name in around.targets and order.verb in HOLDING_VERBS):
            return False
        least_m = least_distance_m(order, name, around)
        return bool(order.distance_m) and least_m > (order.distance_m or 0.0) - SPARE_M

    def calls_for_hold(self, words: str, targets: Iterable[str] | None, row: int = 0) -> bool:
        names = self._names if targets is None else targets
        now = self.progress(row)
        closing = bool(now.standing and now.anchor) and now.distance_m >= OFF_M
        return stops.calls_for_hold(words, names, now.standing or Order("follow"), closing)

    def hold(self, held: bool, row: int = 0) -> None:
        """Hold the drone with its order kept, or let that order go on."""
        with self._lock:
            self._flights[row].held = held

    def give(self, order: Order | None, row: int = 0) -> int:
        """Put a checked order in force. Returns its `Progress.order_id`."""
        with self._lock:
            flight = self._flights[row]
            self.rules = self.rules.after(order) if order else self.rules
            if order and order is flight.resumable:
                flight.go_back_to_stopped()
            elif order and order.flown == STOP:
                flight.stop(self.standing(row))
            elif not order or order.flown:
                flight.give(order and order.flown)
            return flight.order_id

    def progress(self, row: int = 0) -> Progress:
        with self._lock:
            return self._flights[row].progress

    def order_and_target(self, row: int = 0) -> tuple[Order | None, str | None]:
        """Those two of `progress`, at a tenth of its cost."""
        with self._lock:
            return self._flights[row].order, self._flights[row].target

    def standing(self, row: int = 0) -> Order | None:
        """What a change applies to. A flight under no order is following its first target."""
        with self._lock:
            progress, last = self.progress(row), self._last
        if not last:
            return progress.standing
        distance_m = clipped(float(last[1][row]), TOUCHING_M, MAX_DISTANCE_M)
        order, around = (
            progress.standing or Order("follow", progress.target, distance_m),
            last[0][row],
        )
        target = around.targets.get(progress.target or "")
        if target and order.verb in HOLDING_VERBS and order.height_m is None:
            height_m = height_kept_m(order, around.own.z - target.z, around.limits)
            order = replace(order, height_m=height_m or None)
        return self.rules.kept_clear(order)

    def resume(self) -> None:
        """After a gap in the flight: the orders stand, and the rates start afresh."""
        with self._lock:
            self._standoff_rate = None
            for flight in self._flights:
                flight.resume()

    def pause(self, dt_s: float, scene: Scene | None, standoff_m: Floats) -> None:
        """In place of `aim`, for a period in which the drone hovers whatever its order."""
        with self._lock:
            self._standoff_rate, self._last = None, None
            if scene:
                self._look(scene, standoff_m)
            for flight in self._flights:
                flight.pause(dt_s)

    def note_in_charge(self, in_charge: InCharge, bridged: bool) -> None:
        with self._lock:
            for flight in self._flights:
                flight.note_in_charge(in_charge, bridged)

    def note_override(self, cause: Holdup, row: int = 0) -> None:
        """The last command was not the pilot's."""
        with self._lock:
            self._flights[row].note_override(cause)

    def aim(self, scene: Scene, standoff_m: Floats, dt_s: float) -> Aim:
        """`dt_s` is the time since the last call."""
        first, rows = next(iter(scene.targets), ""), []
        with self._lock:
            arounds = self._look(scene, standoff_m)
            self._standoff_rate = self._standoff_rate or StandoffRate(standoff_m)
            rates_mps = self._standoff_rate.update(standoff_m, dt_s)
            standoffs = zip(standoff_m.tolist(), rates_mps.tolist(), strict=True)
            flights = self._flights
            for flight, around, standoff in zip(flights, arounds, standoffs, strict=True):
                shown = flight.next(around, standoff, dt_s)
                in_use = around.targets.get(flight.target or first, around.own)
                rows.append((*shown.row(), *in_use.row()))
            table = np.array(rows)
            return Aim(
                place=Place(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7]),
                target=States.from_array(table[:, 8:]),
                ordered=any(flight.ordered for flight in flights),
                departs=any(flight.departs for flight in flights),
                lost=all(flight.is_lost for flight in flights),
                led=Wayfinder.is_needed(arounds[0]),
                anchored=all(flight.anchored for flight in flights),
            )

    def _look(self, scene: Scene, standoff_m: Floats) -> list[Surroundings]:
        if list(scene.targets) != self._names:
            self._names = check_names(scene.targets)
        scene, self._obstacles = (
            self.rules.widened(scene, self.limits or UNBOUNDED),
            scene.obstacles,
        )
        limits, clear_m = self.limits_in_force or UNBOUNDED, self.rules.distances_m
        arounds = surroundings(scene, limits, self.safe_distance, clear_m, self.reach_m)
        self._last = list(arounds), standoff_m
        return self._last[0]

    def _around(self, row: int) -> Surroundings | None:
        return self._last[0][row] if self._last else None

    def _resumed(self, flight: Itinerary) -> Order:
        if not (order := flight.resumable):
            raise OrderRefused("No stop has ended an order that could go on; give it anew.")
        if any(step.verb == "land" for step in order.steps) and self.rules.has_floor:
            raise OrderRefused("A rule sets a floor; lift it to land.", "rule")
        return order

    def _spelt_out(self, order: Order, standing: Order | None, row: int) -> Order:
        """As steps that can be flown in turn. A question is refused with its answer."""
        flight, verbs = self._flights[row], {step.verb for step in order.steps}
        if order.then and verbs & {"ask", "resume"}:
            raise OrderRefused("A question or a resume stands alone; give the rest after it.")
        if order.verb == "ask":
            around, battery = self._around(row), self.battery_percent
            text = answer(order.filled(), flight.progress, self.rules, around, battery)
            raise OrderRefused(text, QUESTION)
        to_land = standing and any(step.verb == "land" for step in standing.steps)
        unlanded = flight.progress.state not in AT_REST
        if standing and unlanded and not order.flown:
            warned = stops.is_called_off(standing, order, self._is_in_place(standing, row))
            if warned or (to_land and self.rules.after(order).has_floor):
                return Order.of([STOP, order])
        at_rest = flight.progress.target is None and flight.progress.state in AT_REST
        going_on = None if at_rest or not standing or standing.verb == "stop" else standing.steps[0]
        return with_conditions_as_ends(order, going_on)

    def _understood(
        self, order: Order | str, targets: Iterable[str] | None, standing: Order | None, row: int
    ) -> Order:
        choose = partial(choose_target, around=self._around(row), operator=self.operator)
        names = self._names if targets is None else check_names(targets)
        if (around := self._around(row)) and around.scene.camera:
            seen = [name for name in around.names if is_seen_name(name) and name not in names]
            names = [*names, *seen][:MAX_TARGETS]
        if isinstance(order, Order):
            if targets is None and not names:  # none is known yet, so its own are taken on trust
                names = order.targets
            return (
                order.addressed(names, standing, choose)
                if names or targets is not None or order.which
                else order
            )
        if not isinstance(order, str):
            raise OrderRefused(f"An order is words or an Order, not {type(order).__name__}.")
        if targets is None and not names:
            names = (standing.targets if standing else []) or [ONLY_TARGET]
        if typed := read_without_model(order, names, standing, choose):
            return typed
        if self.read is None:
            raise OrderRefused("This pilot has no reader; load it with narcp_ros.load_pilot.")
        # Shown "person 1", the reader might take it for any person who is described.
        shown = [
            name for name in names if not (is_seen_name(name) and around and around.scene.camera)
        ]
        read = self.read(order, shown, standing).addressed(names, standing, choose)
        in_place = self._is_in_place(standing, row)
        return stops.despite_misreading(read, order, names, standing, in_place)

    def _is_in_place(self, standing: Order | None, row: int) -> bool:
        now = self.progress(row)
        keeps_place = standing and standing.verb in HOLDING_VERBS and not standing.then
        return bool(keeps_place and now.anchor) and now.distance_m < OFF_M


def stop_stands(error: Exception) -> OrderRefused:
    """The refusal of words that had started a hold."""
    why = error if isinstance(error, NarcpError) else f"Reading failed: {first_line(error)}."
    reason = getattr(error, "reason", "failed")
    return OrderRefused(f"{why} The words held a stop, and that stop stands.", reason)
