"""The typed order: what the drone was told, checked, with nothing left to interpret."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from narcp_ros.orders import readback
from narcp_ros.orders.fields import (
    FIELDS,
    OVERHEAD_HEIGHT_M,
    RANGES,
    RULE_VERBS,
    UNITS,
    VERBS,
    StepFields,
    key_of,
    words_for,
)
from narcp_ros.support.errors import NarcpError

MAX_STEPS = 16
MAX_TARGETS = 16
MAX_NAME_LENGTH = 64
TOUCHING_M = 0.5
PLACING = ("target", "which", "distance_m", "side")  # a `land` with one of these is by a target

Choose = Callable[[str, str | None, str | None], str]  # which, a description, the target in use


class OrderRefused(NarcpError):
    """An order that will not be flown. The message says why; `reason` says it in one word."""

    def __init__(self, message: str, reason: str = "unsupported") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Order(StepFields):
    """One step, and the steps that follow it in `then`. docs/orders.md has the meanings."""

    then: tuple[Order, ...] = ()

    def __post_init__(self) -> None:
        _check_word("verb", self.verb, VERBS)
        for name, value in self.said.items():
            if name not in VERBS[self.verb]:
                raise OrderRefused(f"An order to {self.verb} takes no {key_of(name)}.")
            if name in RANGES:
                object.__setattr__(self, name, _checked_number(name, value))
            elif words := words_for(self.verb, name):
                _check_word(name, value, words)
            else:
                check_names([value])
        _check_together(self)
        _check_move(self) if self.verb == "move" else _check_clearance(self)
        later = (self.then,) if isinstance(self.then, Order) else self.then
        if not isinstance(later, Sequence) or not all(isinstance(s, Order) for s in later):
            raise OrderRefused("`then` takes the Orders that come next.")
        object.__setattr__(self, "then", tuple(step for order in later for step in order.steps))
        if len(self.then) >= MAX_STEPS:
            raise OrderRefused(f"An order may have {MAX_STEPS} steps; give this one in parts.")

    @staticmethod
    def of(steps: Sequence[Order]) -> Order:
        """The orders, flown in turn."""
        return replace(steps[0], then=(*steps[0].then, *steps[1:]))

    @property
    def steps(self) -> tuple[Order, ...]:
        return (replace(self, then=()), *self.then) if self.then else (self,)

    @property
    def said(self) -> dict[str, Any]:
        """The first step's fields that are set, without the verb."""
        values = ((name, getattr(self, name)) for name in FIELDS)
        return {name: value for name, value in values if value is not None}

    @property
    def targets(self) -> list[str]:
        """The names in all its steps, each once."""
        return list(dict.fromkeys(step.target for step in self.steps if step.target))

    @property
    def needs_target(self) -> bool:
        """Whether the first step is about a target."""
        if self.verb == "land":
            return any(getattr(self, name) is not None for name in PLACING)
        if self.verb == "ask":
            return bool(self.target or self.which) or self.about == "distance"
        return "target" in VERBS[self.verb]

    @property
    def is_rule(self) -> bool:
        return self.verb in RULE_VERBS

    @property
    def has_end(self) -> bool:
        """Whether the first step was told when to end."""
        return bool(self.duration_s or self.until or self.laps)

    @property
    def flown(self) -> Order | None:
        """The order without its rules."""
        steps = [step for step in self.steps if not step.is_rule]
        return Order.of(steps) if steps else None

    def filled(self) -> Order:
        """The same order with the defaults written in."""
        steps = []
        for step in self.steps:
            defaults = dict(VERBS[step.verb])
            outright = step.altitude_m is not None or step.heading_deg is not None
            if step.verb == "orbit" and step.growth_m:
                defaults["laps"] = 1.0
            if outright or (step.verb == "land" and not step.needs_target):
                defaults = {}
            steps.append(Order(step.verb, **{**defaults, **step.said}))
        return Order.of(steps)

    def addressed(
        self, targets: Iterable[str], standing: Order | None = None, choose: Choose | None = None
    ) -> Order:
        """The same order with each target named as in `targets`.

        A step that names none means the one before's, the standing order's, or the only one.
        """
        known = check_names(targets)
        named = standing.targets if standing else []
        last = named[0] if named else known[0] if len(known) == 1 else None
        steps = []
        for step in self.steps:
            if step.needs_target:
                name = step.target or last
                if step.which and not choose:
                    raise OrderRefused("Only a flight can tell which target that is; name it.")
                described = step.target and not _spelt(step.target, known)
                if (step.which or described) and choose:
                    name = choose(step.which or "", step.target, last)
                step = replace(step, target=find_target(name, known), which=None)
                last = last if step.is_rule else step.target
            if step.until or step.when:
                step = replace(step, watched=_watched(step, last, known))
            steps.append(step)
        return Order.of(steps)

    @property
    def readback(self) -> str:
        """What will be flown, as a sentence."""
        return readback.sentence(self.filled().steps)

    def to_json(self) -> dict[str, Any]:
        later = {"then": [step.to_json() for step in self.then]} if self.then else {}
        return {"verb": self.verb, **self.said, **later}

    @staticmethod
    def from_json(data: object) -> Order:
        if not isinstance(data, Mapping) or "verb" not in data:
            raise OrderRefused('A typed order is an object with a verb, such as {"verb": "stop"}.')
        for name in data:
            _check_word("field", name, ("verb", *FIELDS, "then"))
        if not isinstance(later := data.get("then", []), list | tuple):
            raise OrderRefused("`then` takes a list of the orders that come next.")
        return Order(**{**data, "then": tuple(Order.from_json(step) for step in later)})


def name_token(name: str) -> str:
    """A target's name as one word, as a topic or a one-line meaning holds it."""
    return re.sub(r"[\s;=_]+", "_", name.strip())


def check_names(targets: Iterable[str]) -> list[str]:
    """The targets' names, if there are not too many and no two are alike."""
    if isinstance(targets, str):
        raise OrderRefused(f"The targets are a list of names; write [{targets[:64]!r}].")
    names = list(targets)
    if len(names) > MAX_TARGETS:
        raise OrderRefused(f"There are {len(names)} targets; name at most {MAX_TARGETS}.")
    for name in names:
        if not (isinstance(name, str) and name.isprintable() and name_token(name).strip("_")):
            raise OrderRefused(f"{name!r:.70} cannot name a target; use printable text.")
        if len(name) > MAX_NAME_LENGTH:
            raise OrderRefused(f"A target's name may have {MAX_NAME_LENGTH} characters.")
    if len({name_token(name).casefold() for name in names}) < len(names):
        raise OrderRefused(f"Two targets have one name; rename one of: {', '.join(names)}.")
    return names


def find_target(name: str | None, known: Sequence[str]) -> str:
    """The known name that `name` spells, whatever its case and underscores."""
    if not known:
        raise OrderRefused("That order needs a target, and none is known.", "unknown_target")
    if name is None:
        raise OrderRefused(f"Say which target: {', '.join(known)}.", "ambiguous")
    if found := _spelt(name, known):
        return found
    raise OrderRefused(
        f"No target is called {name!r:.70}; the targets are: {', '.join(known)}.", "unknown_target"
    )


def _spelt(name: str, known: Sequence[str]) -> str | None:
    wanted = name_token(name).casefold()
    return next((each for each in known if name_token(each).casefold() == wanted), None)


def _watched(step: Order, last: str | None, known: Sequence[str]) -> str | None:
    name = find_target(step.watched or last, known)
    return None if name == step.target and not step.when else name


def _check_together(step: Order) -> None:
    said = step.said.keys()
    for wrong, why in (
        (
            step.heading_deg is not None and said & {"direction", "angle_deg"},
            "A turn to a heading takes no direction or angle.",
        ),
        (
            step.angle_deg is not None
            and "side" in VERBS[step.verb]
            and (step.side not in ("left", "right") or step.angle_deg > 180),
            "An angle from a target's front, of up to 180, needs the side left or right.",
        ),
        (step.watched and not (step.until or step.when), "Say what to watch for: until or when."),
        (step.verb == "wait" and not step.has_end, "A wait needs a duration or an until."),
        (step.verb == "limit" and not said, "A limit needs a floor or a ceiling."),
        (
            len(said & {"laps", "duration_s", "until"}) > 1,
            "A step takes one end: laps, duration or until.",
        ),
        (step.growth_m and said & {"duration_s", "until"}, "A spiral ends after its laps."),
        (step.when and step.after_s, "A step takes one condition: when or after."),
    ):
        if wrong:
            raise OrderRefused(why)


def _check_word(kind: str, value: object, known: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise OrderRefused(f"Unknown {kind} {value!r:.70}; choose one of: {', '.join(known)}.")


def _checked_number(name: str, value: Any) -> float:
    low, high = RANGES[name]
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        unit = UNITS[name.partition("_")[2]]
        raise OrderRefused(
            f"The {key_of(name)} is {value!r:.30}; give a number from {low:g} to {high:g} {unit}."
        )
    return round(float(value), 2) + 0.0  # as it is read back, and never -0


def _check_move(step: Order) -> None:
    if step.altitude_m is not None:
        if step.said.keys() & {"direction", "distance_m", "angle_deg", "slope_deg"}:
            raise OrderRefused(
                "A move to an altitude takes no direction or distance; give it as two steps."
            )
    elif step.direction is None:
        raise OrderRefused("A move needs a direction or an altitude.")
    elif step.angle_deg is not None and step.direction not in ("left", "right"):
        raise OrderRefused("An angle off the nose is to the left or to the right.")
    elif step.slope_deg is not None and step.direction not in ("up", "down"):
        raise OrderRefused("A slope goes up or down.")


def _check_clearance(step: Order) -> None:
    if step.distance_m is None or step.verb in ("retreat", "avoid"):
        return
    level_only = step.verb in ("orbit", "pass", "land")
    height_m = OVERHEAD_HEIGHT_M if step.height_m is None and not step.distance_m else step.height_m
    if math.hypot(step.distance_m, 0.0 if level_only else height_m or 0.0) < TOUCHING_M:
        raise OrderRefused(f"That could touch the target; keep {TOUCHING_M} m or more.", "harm")
    if step.distance_m == 0 and step.side is not None:
        raise OrderRefused("Straight above a target has no side; give a distance too.")
