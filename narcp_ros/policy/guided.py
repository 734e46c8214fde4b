"""`pilot.order` and `pilot.decide`: guidance and a pilot, called in turn with no safety filter."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import numpy as np

from narcp_ros.core.scene import MAX_MAGNITUDE, ONLY_TARGET, Scene, Targets
from narcp_ros.core.state import Command, Commands, Floats, State
from narcp_ros.estimation.vehicle_learner import GAP_S, VehicleLearner
from narcp_ros.guidance.bounds import Bounds
from narcp_ros.guidance.guidance import Guidance, Read
from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.standoff import check_standoff
from narcp_ros.orders.order import Order
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.scenarios import STEP_S

TOO_SELDOM = (
    f"The pilot's decisions keep coming over {GAP_S:g} s apart, so it cannot learn its vehicle and "
    "may swing; decide at 5 Hz or more, or name the vehicle."
)
logger = logging.getLogger(__name__)


class Guided(ABC):
    """The face that a pilot shows to a program. All that concerns orders is its guidance's."""

    guidance: Guidance
    colours: tuple[str, ...]
    learner: VehicleLearner
    reads_vehicle = False  # whether the estimate changes its commands
    _commanded: Floats | None = None  # by the last `decide` of this stretch of flight
    _warned = False  # whether `decide` has logged TOO_SELDOM

    @abstractmethod
    def commands(self, brief: Brief | None, dt_s: float, started_s: float) -> Commands | None: ...

    @abstractmethod
    def learn(self, dt_s: float, wait: bool = True) -> None: ...

    @property
    def limits(self) -> Bounds | None:
        return self.guidance.limits

    @limits.setter
    def limits(self, limits: Bounds | None) -> None:
        self.guidance.limits = limits

    @property
    def read(self) -> Read | None:
        return self.guidance.read

    @read.setter
    def read(self, read: Read | None) -> None:
        self.guidance.read = read

    @property
    def progress(self) -> Progress:
        return self.guidance.progress()

    def warnings(self) -> list[str]:
        return [TOO_SELDOM] if self.reads_vehicle and self.learner.starved else []

    def order(self, order: Order | str, targets: Iterable[str] | None = None) -> Order:
        """See `Guidance.order`."""
        return self.guidance.order(order, targets)

    def check(self, order: Order | str, targets: Iterable[str] | None = None) -> Order:
        """What `order` would return or raise, with nothing put in force."""
        return self.guidance.check(order, targets)

    def give(self, order: Order | None) -> None:
        """Put a checked order in force. None follows the first target at the stand-off."""
        self.guidance.give(order)

    def decide(
        self,
        own: State,
        target: Targets,
        standoff: float = 5.0,
        dt_s: float = STEP_S,
        sent: Command | None = None,
    ) -> Command:
        """One decision of the policy alone. `ControlLoop` has the safety filter too.

        Args:
            target: One State, or States by name. Leave out a lost one, or pass None for it: if the
                order needs it, the command is a hover, and there is no `decision`.
            standoff: The distance to keep while there is no order, in metres.
            dt_s: The time since the last call.
            sent: What the vehicle was sent since then, if not the command that this returned.
        """
        started_s = time.perf_counter()
        standoff_m = np.array([check_standoff(standoff)])
        if not 0 <= dt_s < math.inf:
            raise NarcpError(f"dt_s is {dt_s}; pass the seconds since the last call, 0 or more.")
        scene = Scene.of(own, target if isinstance(target, Mapping) else self._named(target))
        self.learner.note(scene.own, self._commanded if sent is None else _checked(sent), dt_s)
        if self.reads_vehicle:
            self.learn(dt_s)
            if self.learner.starved and not self._warned:
                self._warned = True
                logger.warning(TOO_SELDOM)
        brief = Brief.guided(self.guidance, scene, standoff_m, self.colours, dt_s)
        commands = self.commands(brief, dt_s, started_s)
        self._commanded = commands.to_array() if commands else np.zeros((1, 4))
        return commands.one() if commands else Command()

    def _named(self, target: State) -> dict[str, State]:
        """A State with no name is whichever target the order needs."""
        order, in_use = self.guidance.order_and_target()
        named = order.targets if order else []
        if len(named) > 1:
            raise NarcpError(f"The order needs {named}; pass their States by name.")
        return {in_use or next(iter(named), ONLY_TARGET): target}


def _checked(sent: Command) -> Floats:
    if not isinstance(sent, Command):
        raise NarcpError(f"sent is a {type(sent).__name__}; pass a Command(velocity, yaw_rate).")
    numbers = [*sent.velocity, sent.yaw_rate]
    if len(numbers) != 4 or not all(abs(number) < MAX_MAGNITUDE for number in numbers):
        raise NarcpError(f"sent must be finite, with 3 numbers for its velocity; got {sent}.")
    return np.array([numbers], dtype=float)
