"""How far an order has come, and what there is to say about it."""

from dataclasses import dataclass

from narcp_ros.orders.order import Order
from narcp_ros.orders.readback import called


@dataclass(frozen=True)
class Progress:
    order: Order | None = None  # None: following the first target at the stand-off
    step: int = 0  # the one being flown, from 0
    target: str | None = None  # the one in use
    arrived: bool = False  # the last step has reached its place
    lost: str | None = None  # the target that the step needs, while it is missing
    obstacle: str = ""  # floor, ceiling or fence, while one keeps the drone from its place
    place: tuple[float, float, float] | None = None  # where the step puts the drone

    @property
    def standing(self) -> Order | None:
        """The step being flown and those after it."""
        return Order.of(self.order.steps[self.step :]) if self.order else None

    @property
    def done(self) -> bool:
        """An order that ends in follow, orbit or face goes on until the next one."""
        last = self.order.steps[-1].verb if self.order else "follow"
        return self.arrived and last not in ("follow", "orbit", "face")

    @property
    def note(self) -> str:
        """A sentence for whoever gave the order, or nothing. Tell them whenever it changes."""
        if self.lost:
            return f"Lost {called(self.lost)}: hovering until it is back."
        step = self.order.steps[self.step] if self.order else None
        if step and self.done:
            if step.verb == "land":
                end = f"Stopped by the {self.obstacle}" if self.obstacle else "Down"
                return f"Done. {end}: touching down is the autopilot's job."
            return f"Done, as far as the {self.obstacle} allows." if self.obstacle else "Done."
        if self.obstacle and (self.arrived or not step):
            return f"The {self.obstacle} is in the way: keeping as near as it allows."
        if step and self.order and self.step:
            now = Order.of(self.order.steps[self.step :]).readback.partition("; then ")[0]
            return f"Step {self.step + 1} of {len(self.order.steps)}. {now.removesuffix('.')}."
        return ""
