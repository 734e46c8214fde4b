"""What a camera tells of the world: the things that it sees, and where it can see."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from narcp_ros.core.state import Vector

SEEN_KINDS = ("person", "cyclist", "motorcycle", "car", "truck", "bus")


def is_seen_name(name: str) -> bool:
    """Such as "person 2"."""
    return bool(re.fullmatch(rf"(seen )?({'|'.join(SEEN_KINDS)}) \d[\d-]*", name))


class CameraView(NamedTuple):
    """The top and the bottom of the picture, in radians below a level drone's horizon."""

    top_rad: float
    bottom_rad: float
    range_m: float  # at which a person is still found


class Sighting(NamedTuple):
    """One thing, as it was when it was last seen."""

    name: str
    attributes: Mapping[str, str]
    seen_s: float
    position: Vector  # of its middle
    velocity: Vector
    uncertainty_m: float  # the truth is this near, 19 times in 20
    reach_m: float  # from its middle to its furthest part, on the level
    lost: bool


class Sightings(NamedTuple):
    stamp_s: float
    frame: str
    things: tuple[Sighting, ...] = ()
    view: CameraView | None = None
    fault: str = ""  # its cause and its fix
    run: int = 0  # a name means one thing only within a run of the camera's node
