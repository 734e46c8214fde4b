"""How far an order has come, numbered as in msg/Progress.msg but usable without it."""

from dataclasses import dataclass
from enum import IntEnum

from narcp_ros.orders.order import Order
from narcp_ros.orders.readback import called


class OrderState(IntEnum):
    NO_ORDER = 0
    UNDER_WAY = 1
    IN_PLACE = 2
    DONE = 3
    LANDING = 4
    DROPPED = 5


class HeldBy(IntEnum):
    NOTHING = 0
    LOST_TARGET = 1
    FAULT = 2
    FLOOR = 3
    CEILING = 4
    FENCE = 5
    SEPARATION = 6
    SPEED = 7
    CLIMB = 8
    OTHER_PILOT = 9
    UNKNOWN = 10
    STOP_WORD = 11


BOUNDARIES = (HeldBy.FLOOR, HeldBy.CEILING, HeldBy.FENCE)


@dataclass(frozen=True)
class Progress:
    order: Order | None = None  # None: following the first target at the stand-off
    order_id: int = 0  # counts the orders that were put in force
    step: int = 0  # the one being flown, from 0
    target: str | None = None  # the one in use
    state: OrderState = OrderState.NO_ORDER
    held_by: HeldBy = HeldBy.NOTHING
    blocker: str | None = None  # the target that is lost, or in the way
    place: tuple[float, float, float] | None = None  # where the step puts the drone
    heading_rad: float = 0.0  # and the yaw to hold there
    distance_m: float = 0.0  # from the drone to the place
    anchor: tuple[float, float, float] | None = None  # the target, if the place moves with it

    @property
    def current(self) -> Order | None:
        """The step being flown."""
        return self.order.steps[self.step] if self.order else None

    @property
    def standing(self) -> Order | None:
        """The step being flown and those after it."""
        if not (self.order and self.step):
            return self.order
        return Order.of(self.order.steps[self.step :])

    @property
    def arrived(self) -> bool:
        """Whether the last step has reached its place."""
        return self.state in (OrderState.IN_PLACE, OrderState.DONE)

    @property
    def done(self) -> bool:
        """An order that ends in follow, orbit or face goes on until the next one."""
        return self.state is OrderState.DONE

    @property
    def lost(self) -> str | None:
        """The target that the step needs, while it is missing."""
        return self.blocker if self.held_by is HeldBy.LOST_TARGET else None

    @property
    def news(self) -> tuple[object, ...]:
        """What is worth telling when it changes: all but the moving numbers."""
        return self.order_id, self.step, self.state, self.held_by, self.blocker

    def news_since(self, before: "Progress") -> str:
        """The note, if it is new."""
        if self.news == before.news or self.note == before.note:
            return ""
        return self.note or ("The target is back: going on." if before.lost else "")

    @property
    def note(self) -> str:
        """A sentence for whoever gave the order, or nothing."""
        if self.lost:
            return f"Lost {called(self.lost)}: hovering until it is back."
        step = self.current
        limit = self.held_by.name.lower() if self.held_by in BOUNDARIES else ""
        if step and self.done:
            if step.verb == "land":
                end = f"Stopped by the {limit}" if limit else "Down"
                return f"Done. {end}: touching down is the autopilot's job."
            return f"Done, as far as the {limit} allows." if limit else "Done."
        if limit and (self.arrived or not step):
            return f"The {limit} is in the way: keeping as near as it allows."
        if step and self.order and self.step:
            now = Order.of(self.order.steps[self.step :]).readback.partition("; then ")[0]
            return f"Step {self.step + 1} of {len(self.order.steps)}. {now.removesuffix('.')}."
        return ""
