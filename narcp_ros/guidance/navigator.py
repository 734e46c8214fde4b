"""Scenes in, places out, for a batch of flights that each have their own order."""

from collections.abc import Iterable
from typing import Protocol, TypeGuard

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import States
from narcp_ros.guidance.body import Body
from narcp_ros.guidance.bounds import UNBOUNDED, Bounds
from narcp_ros.guidance.itinerary import Itinerary
from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.orders.order import Order
from narcp_ros.tasks.observation import Observation

NO_TARGET = ""  # the name of a scene's only entry when it has no target


class Navigator:
    """Call `place` once a period: it remembers sides, headings and which step is next.

    A row whose order is None follows the first target, level, at the scene's stand-off.
    A step that names no target takes the first.
    """

    def __init__(self, orders: Iterable[Order | None], limits: Bounds | None = None) -> None:
        self.limits = limits
        self._flights = [Itinerary(order) for order in orders]
        self._standoff_rate: StandoffRate | None = None
        self._resuming = False

    def give(self, order: Order | None, row: int = 0) -> None:
        self._flights[row].give(order)

    def ordered(self, row: int = 0) -> bool:
        return self._flights[row].ordered

    def progress(self, row: int = 0) -> Progress:
        return self._flights[row].progress

    def resume(self) -> None:
        """After a gap in the flight: the orders stand, and the rates start afresh."""
        self._standoff_rate, self._resuming = None, True

    def place(self, scene: Scene, dt_s: float) -> Place:
        """The point that each pilot is shown: its place, or the next point on the way there."""
        self._standoff_rate = self._standoff_rate or StandoffRate(scene.standoff_m)
        rates_mps = self._standoff_rate.update(scene.standoff_m, dt_s)
        standoffs = zip(scene.standoff_m.tolist(), rates_mps.tolist(), strict=True)
        owns = bodies(scene.own)
        targets = {name: bodies(states) for name, states in scene.targets.items() if name}
        limits, rows = self.limits or UNBOUNDED, []
        for row, (flight, own, standoff) in enumerate(
            zip(self._flights, owns, standoffs, strict=True)
        ):
            if self._resuming:
                flight.resume(own)
            seen = {name: column[row] for name, column in targets.items()}
            rows.append(flight.next(own, seen, standoff, dt_s, limits).row())
        self._resuming = False
        table = np.array(rows)
        return Place(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7])


class Navigating(Protocol):
    """An observer that measures from places. A task that has one can fly every order."""

    navigator: Navigator | None

    def observe(self, scene: Scene, dt_s: float) -> Observation: ...


def navigates(observer: object) -> TypeGuard[Navigating]:
    # isinstance on a protocol would take a twentieth of a decision.
    return hasattr(observer, "navigator")


def bodies(states: States) -> list[Body]:
    return [Body.of(row) for row in states.to_array().tolist()]
