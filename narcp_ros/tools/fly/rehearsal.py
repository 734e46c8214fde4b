"""Reads a flight's orders beforehand, so that a refusal comes before anything flies."""

from narcp_ros.guidance.guidance import QUESTION
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.pilot import Pilot
from narcp_ros.scenes.plan import ScenePlan


def rehearse(pilot: Pilot, plan: ScenePlan) -> None:
    """Defaults that depend on the moment may differ in flight, where the orders are read again."""
    if plan.camera:  # what a description fits is known only in flight
        return
    names, standoff_m = list(plan.targets), float(plan.episodes.standoff_m(0.0)[0])
    pilot.reset()
    pilot.limits = plan.all_limits()
    if names:
        pilot.give(Order("follow", names[0], min(max(standoff_m, 0.5), 1000)))
    for cue in plan.orders:
        try:
            order = pilot.order(cue.words, names)
        except OrderRefused as refusal:
            if refusal.reason == QUESTION or cue.words in plan.may_refuse:
                continue
            raise OrderRefused(f"{cue.words!r:.80} is refused. {refusal}", refusal.reason) from None
        pilot.give(order.steps[-1])  # by the next order, it has come to its last step
    pilot.reset()
