"""The standing orders of N flights: scenes in, places and progress out."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import Floats, States
from narcp_ros.guidance.body import Body, clipped
from narcp_ros.guidance.bounds import UNBOUNDED, Bounds, fit_order
from narcp_ros.guidance.itinerary import Itinerary
from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.orders.meaning import read_without_model
from narcp_ros.orders.order import MAX_DISTANCE_M, TOUCHING_M, Order, OrderRefused, check_names

Read = Callable[[str, Sequence[str], Order | None], Order]  # words, targets, the standing order


@dataclass(frozen=True)
class Aim:
    """What guidance makes of one scene."""

    place: Place  # each pilot's place, or the next point on the way there
    target: States  # the one in use, else the first, else the drone itself
    ordered: bool  # whether any flight is under an order
    lost: bool  # whether every flight misses the target that it needs


class Guidance:
    """Call `aim` once a period. Any thread may check and give orders meanwhile.

    A flight whose order is None follows the first target at the stand-off.

    Attributes:
        limits: The safety filter's, which orders and places are fitted to.
        read: Turns words into an Order.
        vet: Raises OrderRefused for a step that the pilot cannot fly.
    """

    def __init__(
        self, orders: Iterable[Order | None] = (None,), limits: Bounds | None = None
    ) -> None:
        self.limits = limits
        self.read: Read | None = None
        self.vet: Callable[[Order], None] = lambda _: None
        self._lock = threading.RLock()
        self.reset(orders)

    def reset(self, orders: Iterable[Order | None] = (None,)) -> None:
        """Start new flights, one for each order."""
        with self._lock:
            self._flights = [Itinerary(order) for order in orders]
            self._names: list[str] = []
            self._last: tuple[Scene, Floats] | None = None  # with the stand-offs
            self._standoff_rate: StandoffRate | None = None
            self._resuming = False

    def resume(self) -> None:
        """After a gap in the flight: the orders stand, and the rates start afresh."""
        with self._lock:
            self._standoff_rate, self._resuming = None, True

    def order(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """Fly this order from the next period on, and return it as it will be flown.

        A refusal raises OrderRefused, and leaves the standing order in force.

        Args:
            targets: Their names. By default, those of the last order or scene.
        """
        names = None if targets is None else check_names(targets)
        checked = self.check(order, names, row)
        self._names = self._names if names is None else names
        self.give(checked, row)
        return checked

    def check(
        self, order: Order | str, targets: Iterable[str] | None = None, row: int = 0
    ) -> Order:
        """What `order` would return or raise, with nothing put in force."""
        understood = self._understood(order, targets, self.standing(row))
        for step in understood.steps:
            self.vet(step)
        if not (last := self._last):
            return fit_order(understood, self.limits or UNBOUNDED)
        targets_now = {name: column[row] for name, column in _targets(last[0]).items()}
        own = bodies(last[0].own)[row]
        return fit_order(understood, self.limits or UNBOUNDED, own, targets_now)

    def give(self, order: Order | None, row: int = 0) -> None:
        """Put a checked order in force."""
        with self._lock:
            self._flights[row].give(order)

    def progress(self, row: int = 0) -> Progress:
        with self._lock:
            return self._flights[row].progress

    def standing(self, row: int = 0) -> Order | None:
        """What a change applies to. A flight under no order is following its first target."""
        progress, last = self.progress(row), self._last
        if progress.order or not last:
            return progress.standing
        distance_m = clipped(float(last[1][row]), TOUCHING_M, MAX_DISTANCE_M)
        return Order("follow", progress.target, distance_m)

    def aim(self, scene: Scene, standoff_m: Floats, dt_s: float) -> Aim:
        """`dt_s` is the time since the last call."""
        owns, targets = bodies(scene.own), _targets(scene)
        limits, rows = self.limits or UNBOUNDED, []
        with self._lock:
            if list(scene.targets) != self._names:
                self._names = check_names(scene.targets)
            self._standoff_rate = self._standoff_rate or StandoffRate(standoff_m)
            rates_mps = self._standoff_rate.update(standoff_m, dt_s)
            standoffs = zip(standoff_m.tolist(), rates_mps.tolist(), strict=True)
            lost = True
            for row, (flight, own, standoff) in enumerate(
                zip(self._flights, owns, standoffs, strict=True)
            ):
                if self._resuming:
                    flight.resume(own)
                seen = {name: column[row] for name, column in targets.items()}
                shown = flight.next(own, seen, scene.targets, standoff, dt_s, limits)
                in_use = seen.get(flight.target or (scene.targets or ("",))[0], own)
                rows.append((*shown.row(), *in_use.row()))
                lost = lost and flight.is_lost
            self._resuming, self._last = False, (scene, standoff_m)
            ordered = any(flight.ordered for flight in self._flights)
        table = np.array(rows)
        place = Place(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7])
        return Aim(place, States.from_array(table[:, 8:]), ordered, lost)

    def _understood(
        self, order: Order | str, targets: Iterable[str] | None, standing: Order | None
    ) -> Order:
        names = self._names if targets is None else check_names(targets)
        if isinstance(order, Order):
            if targets is None and not names:  # none is known yet, so its own are taken on trust
                names = order.targets
            return order.addressed(names, standing) if names or targets is not None else order
        if not isinstance(order, str):
            raise OrderRefused(f"An order is words or an Order, not {type(order).__name__}.")
        if targets is None and not names:
            names = (standing.targets if standing else []) or [ONLY_TARGET]
        if typed := read_without_model(order, names, standing):
            return typed
        if self.read is None:
            raise OrderRefused("This pilot has no reader; load it with narcp_ros.load_pilot.")
        return self.read(order, names, standing)


def bodies(states: States) -> list[Body]:
    return [Body.of(row) for row in states.to_array().tolist()]


def _targets(scene: Scene) -> dict[str, list[Body]]:
    tracks = ((name, scene.target(name)) for name in scene.targets)
    return {name: bodies(track.states) for name, track in tracks if track}
