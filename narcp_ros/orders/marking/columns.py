"""All that the model can say. One linear head gives each word a score in each column."""

from collections.abc import Sequence
from itertools import accumulate

from narcp_ros.orders.fields import COMPASS_DEG, EVENTS, SHOTS, VERBS, words_for
from narcp_ros.orders.words import Kind, Word, measured

# What a step can be, besides a verb or "keep", which changes nothing.
# A warning is no order, but it stops what is under way.
REFUSED = ("no_order", "unsupported", "ambiguous", "harm", "takeoff", "warning")
_FACTORS = ("x2", "x0.5")
# What a step's words can say without a number. The first choice is that they do not say it.
STEP_FIELDS: dict[str, tuple[str, ...]] = {
    "verb": (*VERBS, *SHOTS, "change", "keep", *REFUSED),
    "forbidden": ("", "yes"),
    "side": ("", *words_for("follow", "side"), "above", "other"),
    "direction": ("", *words_for("move", "direction"), *words_for("orbit", "direction"), "reverse"),
    "distance": ("", "0", "more", "less", *_FACTORS),
    "height": ("", "0", "more", "less", *_FACTORS),
    "speed": ("", "slow", "fast", "more", "less", *_FACTORS),
    "angle": ("", "30", "45", "60", "90", "120", "135", "150", "180", "360", "720"),
    "slope": ("", "45"),
    "heading": ("", *COMPASS_DEG),
    "laps": ("", "0.5", "1", "2", "3"),
    "which": ("", *words_for("follow", "which"), *words_for("lift", "which"), "it"),
    "until": ("", *EVENTS),
    "when": ("", *EVENTS),
    "about": ("", *words_for("ask", "about")),
}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("distance", "height", "altitude", "beyond", "growth"), "length"),
    **dict.fromkeys(("floor", "ceiling"), "length"),
    **dict.fromkeys(("angle", "slope", "heading"), "angle"),
    **dict.fromkeys(("duration", "after"), "time"),
    "speed": "speed",
    "laps": "bare",
}
# A number's role is a field, and the sign that is written before the number.
NUMBER_ROLES = (
    *((key, "") for key in _KINDS),
    *((key, sign) for key in ("distance", "height", "speed") for sign in "+-x"),
)
# PLAIN words are read by their step: its verb, its fields' words, and filler. WHERE words tell
# where a target is.
PLAIN, TARGET, WHERE, WATCHED, UNPLACED, FIRST_NUMBER = range(6)
# A word goes on with its step, begins the next, or begins one that is flown before the last.
GOES_ON, NEXT, EARLIER = range(3)

_WIDTHS = {
    "role": FIRST_NUMBER + len(NUMBER_ROLES),
    "start": 3,
    **{field: len(words) for field, words in STEP_FIELDS.items()},
}
COLUMNS = sum(_WIDTHS.values())
AT = {
    name: slice(end - width, end)
    for (name, width), end in zip(_WIDTHS.items(), accumulate(_WIDTHS.values()), strict=True)
}


def number_for(words: Sequence[Word], index: int, key: str, sign: str) -> float | None:
    """A word's number in the field's unit. None if it has another kind of unit, or is no number."""
    word = words[index]
    if sign == "x":
        return word.value if word.kind == "bare" else None
    if key == "laps":
        in_degrees = word.kind in ("angle", "turns") or word.value in (180, 360, 720)
        return word.value / 360 if in_degrees else word.value if word.kind == "bare" else None
    if word.kind in ("bare", _KINDS[key]) or (word.kind, key) == ("turns", "angle"):
        return measured(words, index, _KINDS[key])
    return None
