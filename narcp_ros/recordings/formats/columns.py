"""What a table's column names mean, and their units."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from narcp_ros.recordings.source import SECONDS_PER

_TIME = {
    **SECONDS_PER,
    **dict.fromkeys(("sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("usec", "µs", "μs", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("nsec", "nanos", "nanoseconds"), 1e-9),
}
_LENGTH = {"cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "feet": 0.3048}
_LENGTH |= dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0)
_ANGLE = {"rad": 1.0, "radians": 1.0} | dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)


def _per_second(units: dict[str, float]) -> dict[str, float]:
    ways = ("/s", "_s", "ps", "_s_1", "/sec", "_per_s")
    return {f"{unit}{way}": scale for unit, scale in units.items() for way in ways}


_SPEED = _per_second(_LENGTH) | {"ms": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "kph": 1 / 3.6}
_TURN = _per_second(_ANGLE) | {"dps": math.pi / 180}
_DEGREES = dict.fromkeys(("deg", "degrees", "°"), 1.0)

# Each quantity's units and spellings. Spellings are compared without their punctuation.
_QUANTITIES: dict[str, tuple[dict[str, float], str]] = {
    "time": (_TIME, "t time timestamp stamp datetime elapsed elapsedtime"),
    "yaw": (_ANGLE, "yaw psi"),
    "yaw_rate": (_TURN, "yawrate yawspeed"),
    "latitude": (_DEGREES, "lat latitude"),
    "longitude": (_DEGREES, "lon lng long longitude"),
    "altitude": (_LENGTH, "alt altitude"),
    "standoff": (_LENGTH, "standoff"),
    "cmd_yaw_rate": (_TURN, "cmdyawrate"),
    **{f"q{a}": ({}, f"q{a} quat{a} quaternion{a} orientation{a} qrs{a}") for a in "xyzw"},
    **{f"cmd_v{a}": (_SPEED, f"cmdv{a}") for a in "xyz"},
    **{f"v{a}": (_SPEED, f"v{a} vel{a} velocity{a} vrsr{a}") for a in "xyz"},
    **{
        a: (_LENGTH, f"{a} p{a} t{a} pos{a} position{a} {a}pos prsr{a} {way}")
        for a, way in zip("xyz", ("east", "north", "up"), strict=True)
    },
}
_SPELLINGS = {word: name for name, (_, words) in _QUANTITIES.items() for word in words.split()}
_PREFIXES = {"": "", "own": "", "uav": "", "pursuer": "", "target": "target_"}
_PREFIXES |= {"fieldposepose": "", "fieldpose": ""}  # from `rostopic echo -p`
_NAMES = {
    prefix + word: (vehicle, name)
    for prefix, vehicle in _PREFIXES.items()
    for word, name in _SPELLINGS.items()
}
_ALL_UNITS = {unit for units, _ in _QUANTITIES.values() for unit in units}


@dataclass(frozen=True)
class Column:
    heading: str
    vehicle: str  # "" or "target_"
    quantity: str
    unit: str  # "" where the heading gives none

    @property
    def key(self) -> str:
        return self.vehicle + self.quantity

    @property
    def scale(self) -> float | None:
        """To SI, or None for a unit that is not known."""
        return _QUANTITIES[self.quantity][0].get(self.unit) if self.unit else 1.0


def tidy_unit(text: str) -> str:
    return re.sub(r"[\s^_-]+", "_", text.strip(" []()-").lower())


def is_unit(text: str) -> bool:
    return tidy_unit(text) in _ALL_UNITS


def parse_heading(heading: str) -> Column | None:
    """Read `Target X (cm)`, `target.x [cm]` and `target_x_cm` alike."""
    text = heading.strip().lower()
    if bracketed := re.fullmatch(r"([^(\[]*)[(\[]([^)\]]*)[)\]]\W*", text):
        splits = [(bracketed[1], tidy_unit(bracketed[2]))]
    else:
        ends = [(text[:i], tidy_unit(text[i:].lstrip("/. "))) for i in range(1, min(len(text), 40))]
        # `TimeUS` has no mark before its unit, but `xm` or `ts` could be anything.
        splits = [(text, "")] + [
            (name, unit)
            for name, unit in ends
            if unit in _ALL_UNITS
            and (len(name) > 3 or not text[len(name) - 1 : len(name) + 1].isalpha())
        ]
    for name, unit in splits:
        if found := _NAMES.get(re.sub(r"[\W_]", "", name)):
            return Column(heading.strip(), *found, unit)
    return None


def names_a_flight(columns: Sequence[Column | None]) -> bool:
    """Whether a line looks like the header, even one that lacks a column."""
    return len({column.key for column in columns if column}) >= 3
