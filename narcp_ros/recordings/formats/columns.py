"""What a table's column names mean, and their units."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from narcp_ros.recordings.formats.programs import PROGRAMS
from narcp_ros.recordings.source import SECONDS_PER

NANOSECONDS = ("nsec", "nsecs", "nanosec")  # the second half of a ROS stamp
_TIME = {
    **SECONDS_PER,
    **dict.fromkeys(("sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("usec", "µs", "μs", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys((*NANOSECONDS, "nanos", "nanosecond", "nanoseconds"), 1e-9),
}
_LENGTH = {"cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "feet": 0.3048}
_LENGTH |= dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0)
_LENGTH |= {
    f"{part}{word}": scale
    for part, scale in (("centi", 0.01), ("milli", 0.001))
    for word in ("meters", "metres")
}
_ANGLE = {"rad": 1.0, "radians": 1.0} | dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)


def _per_second(units: dict[str, float]) -> dict[str, float]:
    endings = ("/s", "_s", "ps", "_s_1", "/sec", "_per_s")
    return {f"{unit}{end}": scale for unit, scale in units.items() for end in endings}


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
# Exporters' spellings, which give way to those above and to earlier ones here.
_EXPORTED = {
    "time": "headerstamp timestampsample rosbagtimestamp timebootms sec secs nsec nsecs nanosec",
    "altitude": "altitudemsl altitudeabovesealevel heightabovetakeoff ascent height ele elevation",
    "date": "date",
    "north_south": "northsouth",  # a hemisphere's letter
    "east_west": "eastwest",
    "heading": "heading compassheading",
    "name": "vehiclename childframeid",  # tells whose row it is
    "down": "down pd",
    "x": "position0 position00 translationx pe",
    "y": "position1 position01 translationy pn",
    "z": "position2 position02 translationz",
    **{f"q{a}": f"transformrotation{a} q{i} q0{i}" for i, a in enumerate("wxyz")},
    **{key: key.replace("_", "") for p in PROGRAMS for key in (*p.flags, *p.counters)},
}
LETTERED = {"north_south": "latitude", "east_west": "longitude"}
_UNITS = {name: units for name, (units, _) in _QUANTITIES.items()}
_UNITS |= {"heading": _ANGLE, "down": _LENGTH}
_SPELLINGS = {word: (name, 0) for name, (_, words) in _QUANTITIES.items() for word in words.split()}
_SPELLINGS |= {
    word: (name, rank)
    for name, words in _EXPORTED.items()
    for rank, word in enumerate(words.split(), 1)
}
_IMPLIED_UNITS = {"timebootms": "ms", **{word: word for word in ("sec", "secs", *NANOSECONDS)}}
_OWNERS = {"": "", "own": "", "uav": "", "pursuer": "", "target": "target"}
_STRUCTURE = {
    "field",
    "pose",
    "position",
    "transform",
    "transforms0",
    "header",
    "stamp",
}  # of ROS messages
_ALL_UNITS = {unit for units in _UNITS.values() for unit in units}


@dataclass(frozen=True)
class Column:
    heading: str
    owner: str  # what comes before the quantity: a topic, "target", or nothing
    word: str  # the quantity, as spelt
    unit: str  # "" where the heading gives none

    @property
    def quantity(self) -> str:
        return _SPELLINGS[self.word][0]

    @property
    def rank(self) -> int:
        """Of two columns for one quantity, the lower counts."""
        return _SPELLINGS[self.word][1]

    @property
    def scale(self) -> float | None:
        """To SI, or None for a unit that is not known."""
        if frames := re.fullmatch(r"1/([1-9]\d*\.?\d*)_s", self.unit):
            return 1 / float(frames[1])
        return _UNITS.get(self.quantity, {}).get(self.unit) if self.unit else 1.0


def tidy_unit(text: str) -> str:
    return re.sub(r"[\s^_-]+", "_", text.strip(" []()-").lower())


def is_unit(text: str) -> bool:
    return tidy_unit(text) in _ALL_UNITS


def owner_of(topic: str) -> str:
    """Alike for `/odom`, `odom.pose.pose` and `/odom/header`."""
    words = re.findall(r"[^\W_]+", topic.lower())
    while words and words[-1] in _STRUCTURE:
        words.pop()
    return _OWNERS.get("".join(words), "/".join(words))


def parse_heading(heading: str) -> Column | None:
    """By its end, so `Target X (cm)`, `target_x_cm` and `/target/pose/position/x` read alike."""
    text = unicodedata.normalize("NFKC", heading.strip()[-200:]).lower()
    text = re.sub(r"(?<=[a-z])[ _]*[(\[]?(n/s|e/w)[)\]]?$", "", text)  # as in `Latitude N/S`
    if bracketed := re.fullmatch(r"([^(\[]*)[(\[](?!\d+\])([^)\]]*)[)\]]\W*", text):
        splits = [(bracketed[1], tidy_unit(bracketed[2]))]
    else:
        cuts = range(max(1, len(text) - 16), len(text))
        # `TimeUS` has no mark before its unit, but `xm` or `ts` could be anything.
        splits = [(text, "s" if text == "__time" else "")] + [
            (text[:i], unit)
            for i in cuts
            if (unit := tidy_unit(text[i:].lstrip("/. "))) in _ALL_UNITS
            and (i > 3 or not text[i - 1 : i + 1].isalpha())
        ]
    found = []
    for name, unit in splits:
        words = re.findall(r"[^\W_]+", name)
        ends = [("/".join(words[:i]), "".join(words[i:])) for i in range(len(words))]
        ends += [(owner, "".join(words).removeprefix(owner)) for owner in _OWNERS]
        found += [(len(word), owner, word, unit) for owner, word in ends if word in _SPELLINGS]
    if not found:
        return None
    _, owner, word, unit = max(found, key=lambda end: end[0])
    owner = owner_of(re.sub("^(motive|vicon)/", "", owner))
    return Column(heading.strip(), owner, word, unit or _IMPLIED_UNITS.get(word, ""))


def names_a_flight(columns: Sequence[Column | None]) -> bool:
    """Whether a line looks like the header, even one that lacks a column."""
    return len({column.quantity for column in columns if column} & _UNITS.keys()) >= 3
