"""An order as one line, such as `move direction=up distance=3 ; orbit target=red_van`.

The reader writes this form, sets of orders hold it, and people type it for a typed order.
"""

import re
from collections.abc import Iterable
from typing import Any

from narcp_ros.orders.fields import (
    COMPASS_DEG,
    FIELDS,
    HOLDING_VERBS,
    OVERHEAD_HEIGHT_M,
    RANGES,
    SHOTS,
    VERBS,
    key_of,
)
from narcp_ros.orders.order import (
    Choose,
    Order,
    OrderRefused,
    name_token,
)

MAX_TEXT_LENGTH = 500
MAX_LINE_LENGTH = 2000
STOP_WORDS = ("stop", "halt", "abort")
KEYS = {key_of(field): field for field in FIELDS}
WHOLE_ORDERS = ("resume", "home", *SHOTS)  # which need no key=value to count as typed
OPPOSITES = {"left": "right", "front": "behind", "cw": "ccw"}
OPPOSITES |= dict(zip(list(COMPASS_DEG)[:4], list(COMPASS_DEG)[4:], strict=True))
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
STEP_M = 2.0  # of "further" and "higher" with no number
SPEED_FACTOR = 1.5  # of "faster"
REFUSALS = {
    "no_order": "That is not an order.",
    "unsupported": "That is not an order that this drone can fly.",
    "unknown_target": "That target is not known.",
    "ambiguous": "That could mean more than one thing.",
    "harm": "The drone does not touch or harm anything.",
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)", re.ASCII)


def is_meaning(text: str) -> bool:
    """Whether text is in the one-line form, and so needs no reader: a verb and some key=value."""
    words = text.replace(";", " ").lower().split()
    verbs = (*VERBS, *SHOTS, "change")
    return (
        any("=" in word or word in WHOLE_ORDERS for word in words)
        and words[0] in verbs
        and all("=" in word or word in verbs for word in words)
    )


def read_without_model(
    text: str, targets: Iterable[str], standing: Order | None = None, choose: Choose | None = None
) -> Order | None:
    """A stop word, a typed line, or a refusal of what cannot be an order. None needs the reader."""
    if is_stop_word(text):
        return Order("stop")
    if is_meaning(text[: MAX_LINE_LENGTH + 1]):
        return parse_meaning(text, targets, standing, choose)
    if len(text) > MAX_TEXT_LENGTH:
        raise OrderRefused(f"An order may have {MAX_TEXT_LENGTH} characters; say it in fewer.")
    if not text.strip() or not "".join(text.split()).isprintable():
        raise OrderRefused("That is empty or not text; give the order in words.", "no_order")
    return None


def is_stop_word(text: str) -> bool:
    return len(text) <= MAX_TEXT_LENGTH and text.strip().rstrip(".! ").lower() in STOP_WORDS


def parse_meaning(
    line: str, targets: Iterable[str], standing: Order | None = None, choose: Choose | None = None
) -> Order:
    """The order that the line means, its targets named as in `targets`. Raises OrderRefused."""
    known = list(targets)
    return parse_steps(line, standing, known).addressed(known, standing, choose)


def parse_steps(line: str, standing: Order | None, known: Iterable[str] = ()) -> Order:
    """The same, with its targets as the line has them."""
    if len(line) > MAX_LINE_LENGTH:
        raise OrderRefused(f"A typed order may have {MAX_LINE_LENGTH} characters.")
    steps: list[Order] = []
    for verb, *pairs in filter(None, (part.split() for part in line.split(";"))):
        if verb.lower() == "refuse":
            raise refusal("".join(pairs[:1]), known)
        said = _pairs(pairs)
        if verb.lower() == "change":
            steps += _changed(steps[-1] if steps else standing, said).steps
        else:
            verb, usual = SHOTS.get(verb.lower(), (verb.lower(), {}))
            steps.append(Order(verb, **{k: _value(k, v) for k, v in (usual | said).items()}))
    if not steps:
        raise refusal("no_order", known)
    return Order.of(steps)


def write_meaning(order: Order) -> str:
    """The line that `parse_meaning` reads as this order."""
    return " ; ".join(
        " ".join([step.verb, *(_pair(field, value) for field, value in step.said.items())])
        for step in order.steps
    )


def refusal(reason: str, targets: Iterable[str] = ()) -> OrderRefused:
    """The error for one of REFUSALS."""
    reason = reason if reason in REFUSALS else "unsupported"
    names = ", ".join(targets) if reason in ("unknown_target", "ambiguous") else ""
    return OrderRefused(REFUSALS[reason] + (f" The targets are: {names}." if names else ""), reason)


def _pair(field: str, value: Any) -> str:
    text = f"{value:g}" if field in RANGES else name_token(value)
    return f"{key_of(field)}={text}"


def _pairs(pairs: list[str]) -> dict[str, str]:
    said: dict[str, str] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        field = KEYS.get(key.lower(), key.lower())
        if field not in FIELDS or not value:
            raise OrderRefused(
                f"Cannot read {pair!r:.70}; write key=value with: {', '.join(KEYS)}."
            )
        if field in said:
            raise OrderRefused(f"The {key} is given twice; remove one.")
        said[field] = value if field in ("target", "watched") else value.lower()
    return said


def _value(field: str, text: str) -> Any:
    """Text that is no number is left for the Order to refuse."""
    if field == "heading_deg" and text in COMPASS_DEG:
        return COMPASS_DEG[text]
    return float(text) if field in RANGES and _NUMBER.fullmatch(text) else text


def _changed(standing: Order | None, said: dict[str, str]) -> Order:
    """The first step that the change can apply to, changed, and the steps after it."""
    steps = standing.steps if standing else ()
    only_target = bool(said) and set(said) <= {"target", "which"}
    for index, step in enumerate(steps):
        if step.verb in HOLDING_VERBS or (only_target and step.target):
            usual_m = OVERHEAD_HEIGHT_M if step.distance_m == 0 else 0.0
            now = {"height_m": usual_m, **step.filled().said}
            values = {**step.said, **{k: _new_value(k, v, now.get(k)) for k, v in said.items()}}
            if "side" in said and "angle_deg" not in said and said["side"] != "other":
                values.pop("angle_deg", None)
            if values.get("distance_m") == 0 and "side" in values:  # the newer of the two counts
                del values["distance_m" if "side" in said else "side"]
            if values.get("distance_m") == 0 and not values.get("height_m"):
                values["height_m"] = 0.0 if "height_m" in said else None
            if step.distance_m == 0:
                values.setdefault("height_m", now["height_m"])
            other = name_token(said.get("target", "")).casefold()
            if "which" in said and "target" not in said:
                values.pop("target", None)
            if "which" in said or other not in ("", name_token(step.target or "").casefold()):
                # The same height above a lower target would take the drone down unsaid.
                values["height_m"] = values.get("height_m") if "height_m" in said else None
            return Order(step.verb, **values, then=steps[index + 1 :])
    raise OrderRefused("There is no standing order to follow or circle that this could change.")


def _new_value(field: str, text: str, now: Any) -> Any:
    if now is None:
        return _value(field, text)
    if (field, text) in (("direction", "reverse"), ("side", "other")):
        return OPPOSITES.get(now, text)
    if field in RANGES and text.startswith("x") and _NUMBER.fullmatch(text[1:]):
        return now * float(text[1:])
    if field in RANGES and text in ("more", "less"):
        sign = 1 if text == "more" else -1
        if field == "speed_mps":
            return now * SPEED_FACTOR**sign
        return max(now + sign * STEP_M, now / 2) if field == "distance_m" else now + sign * STEP_M
    value = _value(field, text)
    return now + value if isinstance(value, float) and text[0] in "+-" else value
