"""Reads steps from the model's scores: the likeliest way, and then the next likeliest ways."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from narcp_ros.inference.tensors import Singles, chances
from narcp_ros.orders.marking import columns
from narcp_ros.orders.marking.columns import AT, FIRST_NUMBER, NUMBER_ROLES, REFUSED, STEP_FIELDS
from narcp_ros.orders.marking.prompt import PAUSES, Prompt
from narcp_ros.orders.meaning import REFUSALS
from narcp_ros.orders.order import OrderRefused

MAX_READINGS, LEAST_CHANCE = 32, 0.002
_WHY = REFUSALS | {
    "takeoff": "Taking off, arming and disarming are the pilot's job.",
    "warning": "That is a warning, and no order; say stop, or what to keep clear of.",
}
_REASONS = {"takeoff": "unsupported"}
_MEASURES = ("length", "speed", "angle", "time")
Result = TypeVar("Result")


@dataclass
class MarkedStep:
    verb: str
    said: dict[str, str] = field(default_factory=dict)  # as a typed line has the fields
    words: dict[str, str] = field(default_factory=dict)  # those that said each field
    target: list[str] = field(default_factory=list)
    located: list[str] = field(default_factory=list)  # the same, with the words that say where
    watched: list[str] = field(default_factory=list)


class Picker:
    """Makes the given choices, and after them the likeliest."""

    def __init__(self, given: Sequence[int]) -> None:
        self._given = given
        self.picks: list[int] = []
        self.options: list[Singles] = []
        self.chance = 1.0

    def __call__(self, options: Singles) -> int:
        turn = len(self.picks)
        pick = self._given[turn] if turn < len(self._given) else int(options.argmax())
        self.picks.append(pick)
        self.options.append(options)
        self.chance *= float(options[pick])
        return pick


def likeliest(read: Callable[[Picker], Result]) -> Iterator[tuple[Result, float]]:
    """What `read` makes of each likely set of choices, with the chance of that set."""
    waiting: list[tuple[float, list[int]]] = [(-1.0, [])]
    for _ in range(MAX_READINGS):
        if not waiting:
            return
        given = heapq.heappop(waiting)[1]
        pick = Picker(given)
        yield read(pick), pick.chance
        for turn in range(len(given), len(pick.picks)):
            options, best = pick.options[turn], pick.picks[turn]
            others = pick.chance * options / options[best]
            for other in np.flatnonzero(others > LEAST_CHANCE).tolist():
                if other != best:
                    heapq.heappush(waiting, (-others[other], [*pick.picks[:turn], other]))


def no_place_for(words: str) -> OrderRefused:
    return OrderRefused(f"The order has no place for {words!r:.70}; say it another way.")


class Marks:
    """The model's scores for the words of one order."""

    def __init__(self, prompt: Prompt, out: Singles) -> None:
        self._words, self._out = prompt.words, out
        roles = out[:, AT["role"]].copy()
        roles[[not word.kind for word in prompt.words], FIRST_NUMBER:] = -np.inf
        self._roles, self._starts = chances(roles), chances(out[:, AT["start"]])

    def steps(self, pick: Picker) -> list[MarkedStep]:
        """In the order of flying. Raises OrderRefused for words that make no step."""
        spans = [[0]]
        current = spans[0]
        for index in range(1, len(self._words)):
            if start := pick(self._starts[index]):
                spans.insert(len(spans) - (start == columns.EARLIER), current := [])
            current.append(index)
        spans = [s for s in spans if any(self._words[i].text not in PAUSES for i in s)] or spans
        steps = [MarkedStep(self._choice("verb", span, pick)[0]) for span in spans]
        for reason in sorted(REFUSED, key=lambda reason: reason != "harm"):
            for step, span in zip(steps, spans, strict=True):
                if step.verb == reason:
                    raise self._refusal(reason, span)
        spare = []
        for step, span in zip(steps, spans, strict=True):
            spare += self._mark(step, span, pick)
            for key in list(STEP_FIELDS)[1:]:
                if key not in step.said:
                    value, saying = self._choice(key, span, pick)
                    if value:
                        step.said[key], step.words[key] = value, saying
        used = {word.kind for i, word in enumerate(self._words) if i not in spare}
        for word in (self._words[index] for index in spare):
            lost = word.kind in _MEASURES and word.kind not in used  # else it may be corrected
            if lost and not all(step.verb == "stop" or "forbidden" in step.said for step in steps):
                raise no_place_for(word.text)
        return steps

    def _choice(self, key: str, span: list[int], pick: Picker) -> tuple[str, str]:
        """A field's value, and the word that weighed most in it."""
        scores = self._out[span, AT[key]]
        odds = np.exp(scores - scores.max())
        choice = pick(odds.sum(axis=0) / odds.sum())
        return STEP_FIELDS[key][choice], self._words[span[odds[:, choice].argmax()]].text

    def _mark(self, step: MarkedStep, span: list[int], pick: Picker) -> list[int]:
        """Gives each word its role. Returns the numbers that have none."""
        spare = []
        for index in span:
            word, role = self._words[index], pick(self._roles[index])
            if role == columns.UNPLACED and step.verb != "stop":
                raise no_place_for(self._unplaced(span))
            if role >= FIRST_NUMBER:
                key, sign = NUMBER_ROLES[role - FIRST_NUMBER]
                number = columns.number_for(self._words, index, key, sign)
                if number is None or math.isnan(number) or key in step.said:
                    raise no_place_for(word.text)
                if number < 0 and sign in ("+", "x"):
                    raise no_place_for(word.text)
                size = max(min(abs(number) if sign else number, 1e9), -1e9)
                step.said[key], step.words[key] = f"{sign}{size:.3f}", word.text
            elif role == columns.WATCHED:
                step.watched.append(word.text)
            elif role in (columns.TARGET, columns.WHERE):
                step.located.append(word.text)
                step.target += [word.text] * (role == columns.TARGET)
            elif word.kind:
                spare.append(index)
        return spare

    def oddest_words(self) -> str:
        return self._unplaced(list(range(len(self._words))))

    def _unplaced(self, span: list[int]) -> str:
        """The word that is likeliest to have no place, with its like neighbours."""
        odd = self._roles[:, columns.UNPLACED]
        first = last = span[int(odd[span].argmax())]
        while first > span[0] and odd[first - 1] > 0.5:
            first -= 1
        while last < span[-1] and odd[last + 1] > 0.5:
            last += 1
        return " ".join(word.text for word in self._words[first : last + 1]).replace(" '", "'")

    def _refusal(self, reason: str, span: list[int]) -> OrderRefused:
        why = _WHY[reason]
        if reason in ("no_order", "unsupported", "ambiguous"):
            why = f"{why[:-1]}: it has no place for {self._unplaced(span)!r:.70}."
        return OrderRefused(why, _REASONS.get(reason, reason))
