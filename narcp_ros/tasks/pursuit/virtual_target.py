"""Orders for a pilot of the paper's task, which can turn, climb and fly along its nose.

It is shown a stand-in target, set so that pursuing it leads to the order's place.
"""

from dataclasses import replace

import numpy as np

from narcp_ros.core.place import Place
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.state import States
from narcp_ros.guidance.bounds import MARGIN_M
from narcp_ros.guidance.navigator import Navigator
from narcp_ros.orders.order import Order
from narcp_ros.tasks.flight.task import Observer
from narcp_ros.tasks.observation import Observation

AHEAD_M = 5.0  # from the place to the stand-in
STEERING_M = 2.0  # over this last stretch it gives up the line, and takes the place's heading


def needs_sideways(step: Order) -> bool:
    if step.verb == "move":
        return step.direction in ("left", "right")
    overhead = step.verb in ("follow", "approach") and step.distance_m == 0
    return overhead or step.side is not None or step.verb in ("orbit", "pass")


class StandInObserver(Observer):
    """Wraps the pursuit's own observer, for one flight."""

    def __init__(self, pursuit: Observer, navigator: Navigator) -> None:
        self._pursuit, self.navigator = pursuit, navigator

    def observe(self, scene: Scene, dt_s: float) -> Observation:
        place = self.navigator.place(scene, dt_s)
        if self.navigator.ordered():
            return self._pursuit.measure(_stand_in(scene, place))
        return self._pursuit.observe(self._at_a_reachable_height(scene), dt_s)

    def _at_a_reachable_height(self, scene: Scene) -> Scene:
        """Else the pilot would trade distance for a height that it never gets."""
        if (limits := self.navigator.limits) is None:
            return scene
        rows = scene.target.to_array()
        z = np.clip(rows[:, 2], limits.floor + MARGIN_M, limits.ceiling - MARGIN_M)
        rows[:, 5] *= z == rows[:, 2]
        rows[:, 2] = z
        return replace(scene, targets={ONLY_TARGET: States.from_array(rows)})


def _stand_in(scene: Scene, place: Place) -> Scene:
    nose = np.exp(1j * place.heading)
    east, north, up = (place.position - scene.own.position).T
    error = (east + 1j * north) / nose
    # Backing up, the nose must turn away from the line to reach it.
    steering = np.clip(error.real / STEERING_M, -1, 1)
    level = nose * (AHEAD_M + np.maximum(error.real, 0) + 1j * error.imag * steering)
    offset = np.column_stack([level.real, level.imag, up])
    swing = 1j * level * place.heading_rate
    velocity = place.velocity + np.column_stack([swing.real, swing.imag, 0 * up])
    target = States(scene.own.position + offset, velocity, place.heading, place.heading_rate)
    standoff_m = np.linalg.norm(offset, axis=1) - error.real
    return replace(scene, targets={ONLY_TARGET: target}, standoff_m=standoff_m)
