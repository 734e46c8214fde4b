"""Words that hold the drone before they are read, and a net under a reader that misreads them."""

import re
from collections.abc import Iterable

from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.meaning import is_meaning
from narcp_ros.orders.order import Order, name_token

HOLD_WORDS = frozenset(("stop", "halt", "abort", "cancel", "wait", "no"))
MAX_SEARCHED = 4000  # characters; twice the longest order
# How people name what the drone is doing, when they forbid it.
VERB_WORDS = {
    "follow": r"follow|chas|track|trail|tail|pursu",
    "approach": r"approach|go|fl[yi]|com",
    "orbit": r"orbit|circl",
    "face": r"fac|look|watch",
    "pass": r"pass|overtak|go|fl[yi]",
    "home": r"return|go|fl[yi]|com",
    "retreat": r"retreat|back",
    "move": r"mov|go|fl[yi]|climb|descen|ris|sink",
    "turn": r"turn|spin|rotat",
    "land": r"land|touch|descen|go|com",
}
PAUSE = "0"  # stands for punctuation, which ends the reach of a "no"
_FORBIDDING = r"\b(?:don ?t|do not|never|not|quit|stop|halt|abort|cancel|no)(?: [a-z]+){0,2}? "
_NO_FURTHER = re.compile(r"(?:no|not)(?: any)? (?:closer|nearer|lower)(?: please)?")
_ENOUGH = re.compile(r"\b(?:no|not|never|dont|\w+n t|enough)\b(?! (?:stop|change))")
_NO_STOP = re.compile(r"\b(?:don ?t|do not|never) (?:stop|quit)\b")
_NOT_DOWN = re.compile(
    r"(?<!why )\b(?:don ?t|never|not|can ?t|cannot|mustn t|shouldn t|no|(?:abort|cancel) the)"
    r"(?: (?!but|and|just|then)[a-z]+){0,2}? (?:land|landing|touch down|descend)\b"
)
_OF_LANDING = re.compile(r"\b(?:land|landing|touch ?down|descent)\b")
_TOO_NEAR = re.compile(r"(?:(?:you re|you are|that s|way|much) )*too (?:low|close|near)")
_QUESTION = re.compile(  # one clause, on something that can be answered: any other may be a protest
    rf"(?=(?:how|what|whats|who|which|are you|is the|(?:can|do) you see)\b)(?!.* {PAUSE} [a-z])"
    r".*\b(?:far|distance|close|high|height|altitude|fast|speed|battery|charge|power|orders?"
    r"|status|up to|see|targets?|you [a-z]+ing)\b"
)
_WARY = re.compile(
    r"\b(?:not|\w+n t|away|back|wrong|clear|alone|your distance|too|(?:watch|look) out|careful)\b"
)
_PROHIBITION = re.compile(
    r"\b(?:(?:on|under|by|at|in) no [a-z]+|no way|never(?! mind)|last thing|refrain|forbid\w*"
    r"|prohibited|banned|off limits|(?:must|may|shall|should|are|re) ?(?:not|n t)|not allowed)\b"
)
_DO_NOT = re.compile(
    r"(?<!why )\b(?:don ?t|do not|can ?t|cannot)\b(?! (?:mind|stop|lose|you|forget))"
    r"|\b(?:less|too|not so) (?:close|near|low)\b"
)
_NEXT_CLAUSE = re.compile(rf"\b(?:{PAUSE}|and|but|just|instead|then|so)\b")


def prohibition(text: str, targets: Iterable[str]) -> str | None:
    """Words that forbid. A "don't" counts only if no other clause could say what to do instead."""
    words = _plain(text, targets)
    found = _PROHIBITION.search(words) or (not _NEXT_CLAUSE.search(words) and _DO_NOT.search(words))
    return found[0].replace("n t", "n't") if found else None


def forbids_landing(text: str, targets: Iterable[str]) -> bool:
    """A net under the model, which must never be the only thing between "don't" and a landing."""
    rest, count = _NOT_DOWN.subn("", _plain(text, targets))
    return bool(count) and not _OF_LANDING.search(rest)  # "don't land here, land by the van"


def calls_for_hold(
    text: str, targets: Iterable[str], standing: Order | None, closing: bool = False
) -> bool:
    """Whether the words hold a stop word, outside a target's name, or forbid what is flown.

    Args:
        closing: Whether the drone is still on its way to its place by a target.
    """
    words = _plain(text, targets)
    if not HOLD_WORDS.isdisjoint(words.split()) or _forbidden(words, standing):
        return True
    if not standing or is_meaning(text[:MAX_SEARCHED]) or _QUESTION.match(words):
        return False
    # Words that are refused on the way down may have been meant to end it.
    wary, approaching = bool(_WARY.search(words)), standing.verb == "approach"
    return _goes_down(standing) or sum((wary, approaching, closing)) > 1


def _goes_down(order: Order) -> bool:
    """Or may: an altitude can be below the drone."""
    steps = order.steps
    return any(s.verb == "land" or s.direction == "down" or s.altitude_m is not None for s in steps)


def is_called_off(standing: Order, rules: Order, in_place: bool) -> bool:
    """Whether new rules end what is under way: "mind the child" is a warning too."""
    avoided = {step.target for step in rules.steps if step.verb == "avoid"}
    closing = standing.target in avoided and (standing.verb == "approach" or not in_place)
    return bool(avoided) and (_goes_down(standing) or closing)


def despite_misreading(
    read: Order, text: str, targets: Iterable[str], standing: Order | None, in_place: bool
) -> Order:
    """What was read, unless it is the very thing that the words forbid.

    Args:
        in_place: Whether the standing order is keeping its place, and so goes no further.
    """
    words = _plain(text, targets)
    if _NO_FURTHER.fullmatch(words) or (read == standing and _ENOUGH.search(words)):
        return standing if standing and in_place else Order("stop")
    if standing and standing.verb in HOLDING_VERBS and not in_place and _TOO_NEAR.fullmatch(words):
        return Order("stop")  # the changed place may still be lower or nearer than the drone is
    forbidden = _forbidden(words, standing)
    goes_on = (_goes_on_with(step, before) for step in read.steps for before in forbidden)
    return Order("stop") if any(goes_on) else read


def _plain(text: str, targets: Iterable[str]) -> str:
    """Lower-case words with one space between them, and `name` for each target's."""
    words = _spaced(re.sub(r"[,;:!?]|\.(?!\d)", f" {PAUSE} ", text[:MAX_SEARCHED]))
    words = words.removesuffix(f" {PAUSE}")
    for name in sorted((_spaced(name_token(each)) for each in targets), key=len, reverse=True):
        if name and name != words:  # a target called "stop" must not hide a bare stop
            words = re.sub(rf"\b{re.escape(name)}\b", "name", words)
    return words


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _forbidden(words: str, standing: Order | None) -> list[Order]:
    words = _NO_STOP.sub("keep", words)
    return [
        step
        for step in (standing.steps if standing else ())
        if step.verb in VERB_WORDS
        and re.search(rf"{_FORBIDDING}(?:{VERB_WORDS[step.verb]})(?:e|s|t|d|\w?ing)?\b", words)
    ]


def _goes_on_with(step: Order, before: Order) -> bool:
    """ "Don't follow so close" and "no, land by the van" are changes, and no stops."""
    said, was = step.said, before.said
    backs_off = any(said[k] > was[k] for k in ("distance_m", "height_m") if k in said and k in was)
    other = any(k in said and said[k] != was.get(k) for k in ("target", "side", "direction"))
    return step.verb == before.verb and not (backs_off or other or step.has_end)
