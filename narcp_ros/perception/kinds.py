"""What can be a target, and its usual size."""

from typing import NamedTuple


class Kind(NamedTuple):
    height_m: float
    radius_m: float  # of the upright barrel that looks most like it from any side
    reach_m: float  # from its middle to its furthest part, seen from above
    size_spread: float  # the standard deviation of its height in a picture, as a share
    acceleration_mps2: float  # usual, over a second
    speed_mps: float  # usual


KINDS = {
    "person": Kind(1.72, 0.3, 0.3, 0.08, 1.0, 1.5),
    "cyclist": Kind(1.75, 0.6, 0.9, 0.12, 1.5, 4.0),
    "motorcycle": Kind(1.6, 0.75, 1.1, 0.15, 2.5, 8.0),
    "car": Kind(1.55, 1.9, 2.3, 0.22, 2.5, 8.0),
    "truck": Kind(2.6, 2.6, 4.0, 0.4, 2.0, 8.0),
    "bus": Kind(3.1, 4.2, 6.0, 0.3, 1.5, 8.0),
}
PEOPLE = ("person", "cyclist", "motorcycle")  # a detector takes these for one another
VEHICLES = ("car", "truck", "bus")  # and these
DRESSED = ("person", "cyclist")  # whose upper and lower colours differ
UNSIZED = ("thing",)  # anything else, which can be followed through a video, but not placed


def family_of(kind: str) -> str:
    return "people" if kind in PEOPLE else "vehicles" if kind in VEHICLES else kind
