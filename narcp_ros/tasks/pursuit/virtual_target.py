"""Orders for a pilot of the paper's task, which can turn, climb and fly along its nose.

It is shown a virtual target, set so that pursuing it leads to the order's place.
"""

from dataclasses import replace

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.state import States
from narcp_ros.guidance.bounds import MARGIN_M
from narcp_ros.orders.order import Order
from narcp_ros.tasks.flight.brief import Brief

AHEAD_M = 5.0  # from the place to the virtual target
STEERING_M = 2.0  # over this last stretch it gives up the line, and takes the place's heading


def needs_sideways(step: Order) -> bool:
    if step.verb == "move":
        return step.direction not in (None, "forward", "back", "up", "down")
    overhead = step.verb in ("follow", "approach") and step.distance_m == 0
    return overhead or step.side is not None or step.verb in ("orbit", "pass", "home")


def at_a_reachable_height(brief: Brief) -> Brief:
    """Else the pilot would trade distance for a height that it never gets."""
    if (limits := brief.limits) is None:
        return brief
    rows = brief.target.to_array()
    z = np.clip(rows[:, 2], limits.floor + MARGIN_M, limits.ceiling - MARGIN_M)
    rows[:, 5] *= z == rows[:, 2]
    rows[:, 2] = z
    return replace(brief, target=States.from_array(rows))


def with_virtual_target(brief: Brief, place: Place) -> Brief:
    nose = np.exp(1j * place.heading)
    east, north, up = (place.position - brief.own.position).T
    error = (east + 1j * north) / nose
    # Backing up, the nose must turn away from the line to reach it.
    steering = np.clip(error.real / STEERING_M, -1, 1)
    level = nose * (AHEAD_M + np.maximum(error.real, 0) + 1j * error.imag * steering)
    offset = np.column_stack([level.real, level.imag, up])
    swing = 1j * level * place.heading_rate
    velocity = place.velocity + np.column_stack([swing.real, swing.imag, 0 * up])
    target = States(brief.own.position + offset, velocity, place.heading, place.heading_rate)
    standoff_m = np.linalg.norm(offset, axis=1) - error.real
    return replace(brief, target=target, standoff_m=standoff_m)
