"""Fills a phrase's slots with numbers and paired words, and makes slips of the finger."""

import re
from random import Random

from narcp_ros.orders.words import split

SLOT = re.compile(r"\{(\w+)\}")
_PAIRED = {
    "lr": {"left": ["left"], "right": ["right"]},
    "ud": {"up": ["up"], "down": ["down"]},
    "side": {side: [side] for side in ("left", "right", "front", "behind")},
    "rot": {
        "cw": ["clockwise"] * 5 + ["cw", "clock wise"],
        "ccw": ["anticlockwise", "counterclockwise"] * 2
        + ["anti-clockwise", "counter-clockwise", "counter clockwise", "ccw"],
    },
}
# Any number with a unit looks the same to the model, so only the kind of unit needs to vary.
_UNITS = {"D": " m", "H": " m", "S": " m/s", "A": " degrees", "N": "", "B": ""}
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def fill(slot: str, taken: set[float], rng: Random) -> tuple[str, str]:
    """What the words say, and what the meaning says. No two numbers of an example are equal."""
    if slot in _PAIRED:
        meant = rng.choice(list(_PAIRED[slot]))
        return rng.choice(_PAIRED[slot][meant]), meant
    unit = _UNITS[slot.removesuffix("2")]
    value: float = rng.randint(300, 2000) / 100 + 0.003
    if slot == "B":
        value = rng.choice([10, 15, 20, 30, 45, 45, 60, 75, 90, 90, 90, 120, 180, 180, 270, 360])
    elif not unit and rng.random() < 0.85:
        value = rng.choice([n for n in (*range(1, 13), 15, 20, 30) if n not in taken] or [value])
    taken.add(value)
    return f"{value:g}{unit}", f"{value:g}"


def with_slip(text: str, rng: Random) -> str:
    """One word mistyped, or stumbled over. Numbers stay as they are."""
    words = text.split()
    places = [i for i, word in enumerate(words) if word.isalpha() and len(word) > 3]
    if not places:
        return text
    word = words[place := rng.choice(places)]
    at = rng.randrange(1, len(word) - 1)
    row = next((row for row in _KEYS if word[at] in row), word[at] * 2)
    beside = row[max(row.index(word[at]) - 1, 0) :][:3]
    words[place] = rng.choice(
        [
            word[:at] + word[at + 1 :],
            word[:at] + word[at + 1] + word[at] + word[at + 2 :],
            word[:at] + word[at + 1] + word[at] + word[at + 2 :],
            word[:at] + word[at] + word[at:],
            word[:at] + rng.choice(beside) + word[at + 1 :],
            rng.choice(["uh ", "um ", "like ", f"{word} "]) + word,
        ]
    )
    slipped = " ".join(words)
    before, after = ([(w.kind, w.text) for w in split(t) if w.kind] for t in (text, slipped))
    return slipped if before == after else text
