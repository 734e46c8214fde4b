"""All that the reader can write, and the score of each choice.

One linear head turns each row's last hidden state into the columns below. The trainer calls
these functions on tensors and the reader on arrays, so they use only what both have.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from narcp_ros.orders.fields import COMPASS_DEG, SIDES, words_for
from narcp_ros.orders.format1.prompt import LEVELS, MAX_STEPS
from narcp_ros.orders.words import Kind

END = "end"
_PLACED = ("target", "distance", "height", "side")
# The part of the language that readers of this format have a column for, in the columns' order.
KEYS = {
    "follow": _PLACED,
    "approach": _PLACED,
    "orbit": ("target", "distance", "height", "speed", "direction"),
    "face": ("target",),
    "pass": ("target", "side", "distance", "beyond"),
    "retreat": ("target", "distance"),
    "move": ("direction", "distance", "angle", "slope", "altitude"),
    "turn": ("direction", "angle"),
    "land": ("target", "distance", "side"),
    "stop": (),
}
_MOVES = tuple(word for word in words_for("move", "direction") if word not in COMPASS_DEG)
STEP_VERBS = (*KEYS, "change")
NEXT = (*STEP_VERBS, END, "no_order", "unsupported", "ambiguous", "harm")
# What a field can hold without a number in the words. The first choice is that it is not said.
FIELD_WORDS: dict[str, tuple[str, ...]] = {
    "side": ("", *SIDES),
    "direction": ("", *_MOVES, *words_for("orbit", "direction"), "reverse"),
    "distance": ("", "0", "more", "less"),
    "height": ("", "0", "more", "less"),
    "speed": ("", "more", "less"),
    "angle": ("", "30", "45", "60", "90", "135", "180", "360", "720"),
    "slope": ("", "45"),
}
# What a number can be for: a field, and the sign that is written before it.
ROLES = (
    *((field, sign) for field in ("distance", "height", "speed") for sign in ("", "+", "-")),
    *((field, "") for field in ("angle", "slope", "altitude", "beyond")),
)
UNNAMED, UNKNOWN, FIRST_TARGET = range(3)
VOTE = 0.3  # a word's weight beside that of the step's own row
_KEY = 32

_WIDTHS = {
    "next": len(NEXT),
    **{field: len(words) for field, words in FIELD_WORDS.items()},
    "votes": len(NEXT) + sum(map(len, FIELD_WORDS.values())),  # for the columns above
    "step_of_word": MAX_STEPS + 1,
    "no_target": FIRST_TARGET,
    "role": len(ROLES),
    "role_in_step": len(ROLES),
    "gain": LEVELS,
    **dict.fromkeys(("idle", "named", "mention"), 1),
    **{f"{what}_{end}": _KEY for what in ("number", "name", "word") for end in ("query", "key")},
}
COLUMNS = sum(_WIDTHS.values())
AT = {
    name: slice(end - width, end)
    for (name, width), end in zip(_WIDTHS.items(), accumulate(_WIDTHS.values()), strict=True)
}


def kind_of(field: str) -> Kind:
    return "speed" if field == "speed" else "angle" if field in ("angle", "slope") else "length"


def fits(kind: Kind | None, field: str) -> bool:
    """Whether a number with this kind of unit can fill the field."""
    return kind in ("bare", kind_of(field)) or (kind, field) == ("turns", "angle")


def step_scores(rows: Any, words: Any) -> Any:
    """The columns of `next` or of FIELD_WORDS, for one row a step, the first step's first.

    Each word votes too, in the step that it takes itself to be part of.
    """
    scores = words[:, AT["step_of_word"]]
    odds = math.e ** (scores / (1 + abs(scores) / 30))
    shares = (odds / odds.sum(-1)[:, None])[:, : len(rows)]
    return rows[:, : AT["votes"].start] + VOTE * shares.T @ words[:, AT["votes"]]


def _affinity(what: str, steps: Any, rows: Any) -> Any:
    return rows[:, AT[f"{what}_key"]] @ steps[:, AT[f"{what}_query"]].T / _KEY


def role_scores(steps: Any, numbers: Any) -> Sequence[Any]:
    """For each number: the score of being for nothing, then (steps x ROLES) scores."""
    belongs = _affinity("number", steps, numbers) + numbers[:, AT["step_of_word"]][:, : len(steps)]
    roles = numbers[:, None, AT["role"]] + steps[None, :, AT["role_in_step"]]
    scores = (belongs[:, :, None] + roles).reshape(len(numbers), len(steps) * len(ROLES))
    return numbers[:, AT["idle"]], scores


def target_scores(steps: Any, words: Any, names: Any, likeness: Any) -> Sequence[Any]:
    """For each step: the scores of UNNAMED and UNKNOWN, then each name's.

    Besides a name's own score, the words that the step takes for its target's mention vote for
    the names that they are like.
    """
    mention = _affinity("word", steps, words) + words[:, AT["mention"]]
    mention = mention + words[:, AT["step_of_word"]][:, : len(steps)]
    weight = 0.5 + 0.5 * mention / (1 + abs(mention))
    votes = (likeness * words[:, None, AT["gain"]]).sum(-1)
    own = _affinity("name", steps, names) + names[:, AT["named"]]
    return steps[:, AT["no_target"]], own.T + weight.T @ votes


def overhead(verb: str, said: Mapping[str, str]) -> bool:
    """Whether a step is straight above its target unless it has a distance."""
    above = said.get("height", "0") != "0" and not said["height"].startswith("-")
    return verb in ("follow", "approach") and above and "side" not in said
