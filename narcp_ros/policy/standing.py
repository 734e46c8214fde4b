"""A pilot's standing order. Any thread may check and give orders while another one decides."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import State, States
from narcp_ros.guidance.body import clipped
from narcp_ros.guidance.bounds import UNBOUNDED, Bounds, fit_order
from narcp_ros.guidance.navigator import Navigator, bodies
from narcp_ros.guidance.progress import Progress
from narcp_ros.orders.meaning import read_without_model
from narcp_ros.orders.order import MAX_DISTANCE_M, TOUCHING_M, Order, OrderRefused, check_names
from narcp_ros.support.errors import NarcpError

Read = Callable[[str, Sequence[str], Order | None], Order]  # words, targets, the standing order
Targets = State | Mapping[str, State | None]


class StandingOrder:
    def __init__(self) -> None:
        self.navigator = Navigator([None])
        self.progress = Progress()
        self._names: list[str] = []
        self._last: tuple[States, Mapping[str, States], float] | None = None
        self._waiting = False  # progress.order has not reached the navigator yet
        self._lock = threading.Lock()

    @property
    def order(self) -> Order | None:
        """What a change applies to. A flight under no order is following its first target."""
        progress, last = self.progress, self._last
        if progress.order or not last:
            return progress.standing
        return Order("follow", progress.target, clipped(last[2], TOUCHING_M, MAX_DISTANCE_M))

    def understand(
        self, order: Order | str, targets: Iterable[str] | None, read: Read | None
    ) -> Order:
        names = self._names if targets is None else check_names(targets)
        standing = self.order
        if isinstance(order, Order):
            if targets is None and not names:  # none is known yet, so its own are taken on trust
                names = _named(order)
            return order.addressed(names, standing) if names or targets is not None else order
        if not isinstance(order, str):
            raise OrderRefused(f"An order is words or an Order, not {type(order).__name__}.")
        if targets is None and not names:
            names = _named(standing) or [ONLY_TARGET]
        if typed := read_without_model(order, names, standing):
            return typed
        if read is None:
            raise OrderRefused("This pilot has no reader; load it with narcp_ros.load_pilot.")
        return read(order, names, standing)

    def fit(self, order: Order, limits: Bounds | None) -> Order:
        if not (last := self._last):
            return fit_order(order, limits or UNBOUNDED)
        targets = {name: bodies(states)[0] for name, states in last[1].items()}
        return fit_order(order, limits or UNBOUNDED, bodies(last[0])[0], targets)

    def name_targets(self, targets: Iterable[str]) -> None:
        if (names := list(targets)) != self._names:
            self._names = check_names(names)

    def give(self, order: Order | None) -> None:
        with self._lock:
            self.progress = Progress(order, target=order.target if order else None)
            self._waiting = True

    def begin_period(self, targets: Targets, limits: Bounds | None) -> dict[str, State]:
        """Put a new order in force. Returns the targets that it may use, the one in use first."""
        with self._lock:
            if self._waiting:
                self.navigator.give(self.progress.order)
            self._waiting = False
        self.navigator.limits = limits
        progress = self.navigator.progress()
        if not isinstance(targets, Mapping):
            if len(named := _named(progress.order)) > 1:
                raise NarcpError(f"The order needs {named}; pass their States by name.")
            return {progress.target or ONLY_TARGET: targets}
        self.name_targets(targets)
        first = next(iter(targets), ONLY_TARGET)
        live = {name: state for name, state in targets.items() if state is not None}
        wanted = progress.target or first
        if wanted == ONLY_TARGET != first and not progress.order:  # it has been given a name
            self.navigator.give(None)
            wanted = first
        if wanted == ONLY_TARGET and len(targets) == 1:  # ordered before it had a name
            return {wanted: live[first]} if live else {}
        # Without the wanted one, none is offered: the drone never switches by itself.
        return {wanted: live.pop(wanted), **live} if wanted in live else {}

    def end_period(self, own: States, targets: Mapping[str, States], standoff_m: float) -> Progress:
        progress = self.navigator.progress()
        if progress.lost == ONLY_TARGET and self._names:
            progress = replace(progress, lost=self._names[0])
        with self._lock:
            self._last = (own, targets, standoff_m)
            if not self._waiting:
                self.progress = progress
        return progress


def _named(order: Order | None) -> list[str]:
    return list(dict.fromkeys(step.target for step in order.steps if step.target)) if order else []
