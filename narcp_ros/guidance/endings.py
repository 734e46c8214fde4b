"""Steps that end at a time or on an event, and orders that wait for one."""

from dataclasses import replace

from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.fields import VERBS
from narcp_ros.orders.order import Order, OrderRefused

STANDING_MPS = 0.5
LASTING_S = {"stopped": 2.0, "moving": 1.0, "lost": 1.0}  # before an event counts


class Ending:
    """Watches for the end of one step."""

    def __init__(self) -> None:
        self.unseen: str | None = None  # the watched target, while its loss hides the event
        self._flown_s = self._lasted_s = 0.0

    def has_come(self, step: Order, name: str | None, around: Surroundings, dt_s: float) -> bool:
        """`name` is the step's own target."""
        self._flown_s += dt_s
        if step.duration_s and self._flown_s > step.duration_s:
            return True
        if not step.until:
            return False
        name = step.watched or name
        target = around.targets.get(name or "")
        event = "lost" if not target else "moving" if target.speed_mps > STANDING_MPS else "stopped"
        self.unseen = name if event == "lost" != step.until else None
        self._lasted_s = self._lasted_s + dt_s if event == step.until else 0.0
        return self._lasted_s >= LASTING_S[step.until]


def with_conditions_as_ends(order: Order, standing: Order | None) -> Order:
    """A step that waits for something becomes the end of the step before it.

    Args:
        standing: The step being flown, if it goes on. Before a first step, that is the one to end.
    """
    steps: list[Order] = []
    for step in order.steps:
        if step.when or step.after_s:
            goes_on = not steps or ("until" in VERBS[steps[-1].verb] and not steps[-1].has_end)
            before = (steps.pop() if steps else standing) if goes_on else None
            steps.append(_ended(before or Order("wait", duration_s=1), step))
            step = replace(step, when=None, after_s=None, watched=step.until and step.watched)
        steps.append(step)
    return Order.of(steps)


def _ended(step: Order, waiting: Order) -> Order:
    if "until" not in VERBS[step.verb] or step.growth_m:
        raise OrderRefused("The standing order is still under way; give that when it is done.")
    watched = waiting.watched if waiting.when and waiting.watched != step.target else None
    return replace(step, laps=None, until=waiting.when, duration_s=waiting.after_s, watched=watched)
