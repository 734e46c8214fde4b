"""The language of orders as data: verbs, their fields, and what each field may hold."""

from dataclasses import dataclass, fields
from typing import Any

MAX_DISTANCE_M = 1000.0
MAX_SPEED_MPS = 30.0
MAX_ANGLE_DEG = 3600.0
MAX_SECONDS = 3600.0
OVERHEAD_HEIGHT_M = 5.0  # the least, for a distance of 0 with no height


@dataclass(frozen=True)
class StepFields:
    """One that is None was not said. A distance to a target is level, and a height is above it."""

    verb: str
    target: str | None = None
    distance_m: float | None = None
    height_m: float | None = None
    side: str | None = None
    speed_mps: float | None = None
    direction: str | None = None
    beyond_m: float | None = None
    angle_deg: float | None = None
    slope_deg: float | None = None
    altitude_m: float | None = None
    heading_deg: float | None = None  # by the compass
    growth_m: float | None = None  # of both distance and height
    which: str | None = None  # chooses among the targets that `target` describes
    laps: float | None = None
    duration_s: float | None = None
    until: str | None = None
    when: str | None = None
    after_s: float | None = None
    watched: str | None = None  # the target of `until` or `when`, if not the step's own
    floor_m: float | None = None
    ceiling_m: float | None = None
    about: str | None = None


FIELDS = tuple(field.name for field in fields(StepFields))[1:]
_POINTS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")
COMPASS_DEG = {point: 45.0 * index for index, point in enumerate(_POINTS)}
SIDES = ("left", "right", "front", "behind")
EVENTS = ("stopped", "moving", "lost")

_STARTS = dict.fromkeys(("when", "after_s", "watched"))
_ENDS = dict.fromkeys(("duration_s", "until"))
_AIMED = dict.fromkeys(("target", "which"))
_TRAVELS = {"speed_mps": None, **_STARTS}
_ON_A_SIDE = {**_AIMED, "side": None, "angle_deg": None, **_TRAVELS}
# Each verb's fields, with what holds unless told. None is "any", "not needed" or, for a height,
# "as high above the target as the drone is".
VERBS: dict[str, dict[str, Any]] = {
    "follow": {"distance_m": 5.0, "height_m": None, **_ON_A_SIDE, **_ENDS},
    "approach": {"distance_m": 2.5, "height_m": None, **_ON_A_SIDE, **_ENDS},
    "orbit": {
        **{"distance_m": 5.0, "height_m": None, "speed_mps": 1.5, "direction": "ccw"},
        **{"laps": None, "growth_m": None, **_AIMED, **_STARTS, **_ENDS},
    },
    "face": {**_AIMED, **_STARTS, **_ENDS},
    "pass": {"side": "right", "distance_m": 3.0, "beyond_m": 3.0, **_AIMED, **_TRAVELS},
    "retreat": {"distance_m": 4.0, "growth_m": None, **_AIMED, **_TRAVELS},
    "move": {
        **{"distance_m": 2.0, **_TRAVELS},
        **dict.fromkeys(("direction", "angle_deg", "slope_deg", "altitude_m")),
    },
    "turn": {"direction": "left", "angle_deg": 90.0, "heading_deg": None, **_STARTS},
    "land": {"distance_m": 2.5, **_ON_A_SIDE},
    "stop": {},
    "wait": {"watched": None, **_ENDS},
    "home": _TRAVELS,
    "resume": {},
    "avoid": {"distance_m": 10.0, **_AIMED},
    "limit": {"floor_m": None, "ceiling_m": None},
    "lift": {"which": "all"},
    "ask": {"about": "order", **_AIMED},
}
HOLDING_VERBS = ("follow", "approach", "orbit")  # the ones that a change applies to
RULE_VERBS = ("avoid", "limit", "lift")  # which stand beside the order, and are not flown
# Shots are other names for a verb with some fields set.
SHOTS = {
    "spiral": ("orbit", {"growth_m": "10", "laps": "1"}),
    "dronie": ("retreat", {"distance_m": "10", "growth_m": "10", "speed_mps": "1.5"}),
    "flyover": ("pass", {"side": "above", "distance_m": "5", "beyond_m": "10"}),
}

# The words that a field takes: for one verb, or else for any.
WORDS: dict[tuple[str, str] | str, tuple[str, ...]] = {
    "side": (*SIDES, *COMPASS_DEG),
    ("pass", "side"): ("left", "right", "above"),
    ("orbit", "direction"): ("cw", "ccw"),
    ("move", "direction"): ("forward", "back", "left", "right", "up", "down", *COMPASS_DEG),
    ("turn", "direction"): ("left", "right"),
    "which": ("nearest", "farthest", "left", "right", "other", "operator"),
    ("lift", "which"): ("all", "last"),
    "until": EVENTS,
    "when": EVENTS,
    "about": ("order", "distance", "height", "speed", "battery", "targets"),
}
RANGES = {
    "distance_m": (0.0, MAX_DISTANCE_M),
    "height_m": (-MAX_DISTANCE_M, MAX_DISTANCE_M),
    "beyond_m": (0.0, MAX_DISTANCE_M),
    "altitude_m": (0.0, MAX_DISTANCE_M),
    "growth_m": (0.0, MAX_DISTANCE_M),
    "floor_m": (-MAX_DISTANCE_M, MAX_DISTANCE_M),
    "ceiling_m": (-MAX_DISTANCE_M, MAX_DISTANCE_M),
    "speed_mps": (0.05, MAX_SPEED_MPS),
    "angle_deg": (0.0, MAX_ANGLE_DEG),
    "slope_deg": (0.0, 90.0),
    "heading_deg": (0.0, 360.0),
    "laps": (0.1, 100.0),
    "duration_s": (0.1, MAX_SECONDS),
    "after_s": (0.1, MAX_SECONDS),
}
UNITS = {"m": "m", "mps": "m/s", "deg": "degrees", "s": "s", "": "laps"}


def key_of(field: str) -> str:
    """A field's name without its unit, as a typed line has it."""
    return field.partition("_")[0]


def words_for(verb: str, field: str) -> tuple[str, ...]:
    return WORDS.get((verb, field)) or WORDS.get(field, ())
