"""What a reader's model makes of some words, however unsure it is."""

from dataclasses import dataclass, replace

from narcp_ros.orders.order import Order, OrderRefused, name_token

_CAUTIOUS_VERBS = ("stop", "wait", "face", "turn", "retreat", "avoid", "limit", "ask")


@dataclass(frozen=True)
class Interpretation:
    outcome: Order | OrderRefused
    chance: float  # that the model gives it, before calibration
    harm: float = 0.0  # the chance that it gives to an order to touch or harm
    rival: OrderRefused | None = None  # a less likely reading, which names a word


def as_flown(order: Order, standing: Order | None = None) -> tuple[Order, ...]:
    """Equal for orders that fly alike: follow and approach differ only in their usual distance."""
    if (
        standing
        and {standing.verb, order.verb} <= {"follow", "orbit"}
        and order.target in (None, standing.target, name_token(standing.target or ""))
        and not order.which
        and 0 not in (standing.distance_m, order.distance_m)
    ):  # what a new order on the same target does not mention is kept
        kept = {"distance_m": standing.distance_m, "height_m": standing.height_m}
        order = replace(order, **{**kept, **order.said, "target": standing.target})
    steps = order.filled().steps
    return tuple(replace(s, verb="follow") if s.verb == "approach" else s for s in steps)


def may_go_nearer(order: Order) -> bool:
    """Whether it could take the drone lower, or nearer to anything."""
    return not all(step.verb in _CAUTIOUS_VERBS or step.direction == "up" for step in order.steps)
