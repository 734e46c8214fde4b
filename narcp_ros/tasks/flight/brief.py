"""The part of a scene that a task measures, with what guidance made of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from narcp_ros.core.place import Place
from narcp_ros.core.scene import ONLY_TARGET, Scene, Track
from narcp_ros.core.state import Floats, States
from narcp_ros.guidance.bounds import Bounds
from narcp_ros.guidance.guidance import Guidance

DEFAULT_COLOUR = "red"


@dataclass(frozen=True)
class Brief:
    """For N drones. It holds no order, and no target but the one in use."""

    own: States
    target: States  # the drone itself, when there is none
    standoff_m: Floats  # to keep from it while there is no order
    colours: tuple[str, ...] = (DEFAULT_COLOUR,)  # of the target: one for all, or N
    guided_place: Place | None = None
    ordered: bool = False
    departs: bool = False  # whether the place is other than the paper's, level at the stand-off
    limits: Bounds | None = None
    led: bool = False  # whether there is anything to find a way round
    anchored: bool = True  # whether the place moves with the target

    @staticmethod
    def guided(
        guidance: Guidance, scene: Scene, standoff_m: Floats, colours: tuple[str, ...], dt_s: float
    ) -> Brief | None:
        """Takes guidance one period further. None while the target that it needs is lost."""
        if (aim := guidance.aim(scene, standoff_m, dt_s)).lost:
            return None
        guided = aim.place, aim.ordered, aim.departs, guidance.limits_in_force, aim.led
        return Brief(scene.own, aim.target, standoff_m, colours, *guided, aim.anchored)

    @cached_property
    def place(self) -> Place:
        """Guidance's. In true or stored states, which have none, that of a flight with no order."""
        if self.guided_place:
            return self.guided_place
        return Guidance([None] * len(self.own)).aim(self.scene, self.standoff_m, 0.1).place

    @property
    def scene(self) -> Scene:
        return Scene(self.own, {ONLY_TARGET: Track(self.target)})
