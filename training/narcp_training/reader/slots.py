"""Fills a phrase's slots with numbers and paired words, and makes slips of the finger."""

import re
from random import Random

from narcp_ros.orders.fields import COMPASS_DEG

SLOT = re.compile(r"\{(\w+)\}")
_PAIRED = {
    "lr": {"left": ["left"], "right": ["right"]},
    "ud": {"up": ["up"], "down": ["down"]},
    "side": {side: [side] for side in ("left", "right", "front", "behind")},
    "cp": {p: [p] * 7 + [p[0] + p[5] if p[5:] else p] for p in COMPASS_DEG},
    "rot": {
        "cw": ["clockwise"] * 5 + ["cw", "clock wise"],
        "ccw": ["anticlockwise", "counterclockwise"] * 2
        + ["anti-clockwise", "counter-clockwise", "counter clockwise", "ccw"],
    },
}
# Any number with a unit looks the same to the model, so only the kind of unit needs to vary.
_UNITS = {"D": " m", "H": " m", "S": " m/s", "A": " degrees", "E": " s", "N": "", "B": "", "L": ""}
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def fill(slot: str, taken: set[float], rng: Random) -> tuple[str, str]:
    """What the words say, and what the meaning says. No two numbers of an example are equal."""
    if paired := _PAIRED.get(slot.removesuffix("2")):
        options = list(paired)
        meant = rng.choice(options + options[::2] * slot.startswith("cp"))
        return rng.choice(paired[meant]), meant
    unit = _UNITS[slot.removesuffix("2")]
    value: float = rng.randint(300, 2000) / 100 + 0.003
    if slot == "B":
        value = rng.choice([10, 15, 20, 30, 45, 45, 60, 75, 90, 90, 90, 120, 180, 180, 270, 360])
    elif slot == "L":
        value = rng.choice([n for n in (1, 2, 2, 3, 3, 4, 5, 6, 10) if n not in taken] or [7])
    elif not unit and rng.random() < 0.85:
        value = rng.choice([n for n in (*range(1, 13), 15, 20, 30) if n not in taken] or [value])
    taken.add(value)
    return f"{value:g}{unit}", f"{value:g}"


def with_slip(word: str, rng: Random) -> str:
    """The word mistyped. It has four letters or more."""
    at = rng.randrange(1, len(word) - 1)
    row = next((row for row in _KEYS if word[at] in row), word[at] * 2)
    beside = row[max(row.index(word[at]) - 1, 0) :][:3]
    return rng.choice(
        [
            word[:at] + word[at + 1 :],
            word[:at] + word[at + 1] + word[at] + word[at + 2 :],
            word[:at] + word[at] + word[at:],
            word[:at] + rng.choice(beside) + word[at + 1 :],
        ]
    )
