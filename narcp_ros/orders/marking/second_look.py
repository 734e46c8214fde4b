"""The model can run a short clause into its neighbour, so it is asked again with the two apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from narcp_ros.orders.interpretation import Interpretation
from narcp_ros.orders.marking.context import STOP
from narcp_ros.orders.marking.prompt import MAX_TOKENS, PAUSES
from narcp_ros.orders.meaning import STOP_WORDS
from narcp_ros.orders.order import Order
from narcp_ros.orders.words import Word

APART_CHANCE = 0.93  # under it are idioms such as "go right ahead and climb"
MAX_WORDS = MAX_TOKENS // 5  # which leaves room for the added words
_JOINS = PAUSES | {"and", "but"}
Read = Callable[[Sequence[Word]], Interpretation]


def with_dropped_step(first: Interpretation, words: Sequence[Word], read: Read) -> Interpretation:
    """A move or turn before a bare "and", as in "climb and follow the car"."""
    apart: list[Word] = []
    for word, following in zip(words, [*words[1:], Word("then")], strict=True):
        apart += [word, Word("then")] if word.text == "and" and following.text != "then" else [word]
    before = first.outcome
    if len(apart) == len(words) or len(words) > MAX_WORDS or before == STOP:
        return first
    if not isinstance(before, Order) and before.reason != "unsupported":
        return first
    second = read(apart)
    if not isinstance(after := second.outcome, Order) or not after.then:
        return first
    if isinstance(before, Order) and (len(after.then) < len(before.then) or _is_shot(before)):
        return first
    is_sure = second.chance >= max(APART_CHANCE, first.chance)
    if is_sure and all(step.verb in ("move", "turn") for step in after.steps[:-1]):
        return replace(second, harm=max(first.harm, second.harm))
    return first


def _is_shot(order: Order) -> bool:
    """Its "and" is part of its name: "up and over", "back and up"."""
    return any(step.growth_m or step.side == "above" for step in order.steps)


def with_dropped_stop(
    first: Interpretation, words: Sequence[Word], read: Read, under_way: bool
) -> Interpretation:
    """A stop beside a rule, as in "abort, ceiling 20 m": the rule alone lets the drone go on."""
    rules = first.outcome
    if not isinstance(rules, Order) or rules.flown:
        return first
    clauses = [list(run) for joins, run in groupby(words, lambda w: w.text in _JOINS) if not joins]
    for clause in (clauses[0], clauses[-1]) if len(clauses) > 1 else ():
        # While it keeps its place, a "no" or a "wait" before a rule only asks to be heard.
        may_stop = under_way or any(word.text in STOP_WORDS for word in clause)
        if may_stop and read(clause).outcome == STOP:
            return replace(first, outcome=Order.of([STOP, rules]))
    return first
