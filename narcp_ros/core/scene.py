"""All that a pilot is told of the world."""

from collections.abc import Mapping
from dataclasses import dataclass

from narcp_ros.core.state import Floats, States

ONLY_TARGET = "target"  # the name of one that the user has not named
DEFAULT_COLOUR = "red"


@dataclass(frozen=True)
class Scene:
    """N drones, each with its own copy of the named targets."""

    own: States
    targets: Mapping[str, States]
    standoff_m: Floats  # to keep from the first target
    colours: tuple[str, ...] = (DEFAULT_COLOUR,)  # of the first target: one for all, or N

    @property
    def target(self) -> States:
        """The first target."""
        return next(iter(self.targets.values()))
