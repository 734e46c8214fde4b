"""Words that describe a thing by what a camera can judge: its kind, its colours and its place."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from narcp_ros.core.sight import SEEN_KINDS
from narcp_ros.orders.order import OrderRefused

COLOURS = (
    *("red", "orange", "yellow", "green", "blue", "purple", "pink"),
    *("brown", "black", "grey", "white"),
)
CLEAR_RAD, CLEAR_SHARE = math.radians(3), 0.15  # by less, left or nearest would be chance

_RIDERS, _VEHICLES = ("cyclist", "motorcycle"), ("car", "truck", "bus")
_TAKEN_FOR: dict[tuple[str, ...], tuple[str, ...]] = {  # where none of the kind itself fits
    ("person",): _RIDERS,
    ("car",): ("truck",),  # from above, detectors mix these up
    ("truck",): ("car",),
}
_KINDS = {
    word: kinds
    for words, kinds in {
        "person people pedestrian walker someone somebody human": ("person",),
        "cyclist bicyclist bicycle cycle": ("cyclist",),
        "motorcycle motorbike motorcyclist": ("motorcycle",),
        "bike biker rider": _RIDERS,
        "car": ("car",),
        "truck lorry": ("truck",),
        "bus": ("bus",),
        "vehicle": _VEHICLES,
    }.items()
    for word in words.split()
}
_COLOURS = {colour: colour for colour in COLOURS} | {"gray": "grey", "violet": "purple"}
_PLACES = {
    **dict.fromkeys(("left", "leftmost"), "left"),
    **dict.fromkeys(("right", "rightmost"), "right"),
    **dict.fromkeys(("nearest", "closest", "nearer", "closer"), "nearest"),
    **dict.fromkeys(("farthest", "furthest", "farther", "further"), "farthest"),
    "other": "other",
}
_TOPS = "shirt tshirt top jacket coat jumper sweater hoodie jersey vest blouse dress clothes"
_GARMENTS = dict.fromkeys(_TOPS.split(), "colour")
_GARMENTS |= dict.fromkeys(("trousers", "pants", "jeans", "leggings"), "lower_colour")
_FILLERS = "the a an that this one in on with to at of and who is s t wearing dressed riding side"
_FILLERS += " coloured colored hand most away your"


class Candidate(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    left_rad: float  # of the middle of the view
    distance: float  # in any unit


@dataclass(frozen=True)
class Description:
    kinds: tuple[str, ...]  # none is any
    colours: Mapping[str, str]  # by the attribute that must hold it
    which: str

    @staticmethod
    def read(text: str, which: str = "") -> "Description":
        """Refuses any word that it cannot judge, as leaving one out could choose a stranger."""
        text = re.sub(r"far[\W_]+(?=left|right)", "", text.casefold())
        words = [w for w in re.findall(r"[^\W_]+", text) if w not in _FILLERS.split()]
        kinds: tuple[str, ...] = ()
        colours: dict[str, str] = {}
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            second = before in _COLOURS and bool({"person", *_RIDERS} & set(kinds))
            part = _GARMENTS.get(after, "lower_colour" if second else "colour")
            if word in _KINDS and kinds in ((), _KINDS[word]):
                kinds = _KINDS[word]
            elif _KINDS.get(word, ("",))[0] in _RIDERS and kinds == ("person",):
                if before in _COLOURS:  # the cycle's own colour is not seen
                    raise _unjudged(f"{before} {word}")
                kinds = _KINDS[word]
            elif word in _COLOURS and part not in colours and after not in ("bike", "bicycle"):
                colours[part] = _COLOURS[word]
            elif word in _PLACES and which in ("", _PLACES[word]):
                which = _PLACES[word]
            elif not (word in _GARMENTS and before in _COLOURS):
                raise _unjudged(word)
        dressed = any(word in _GARMENTS for word in words)
        return Description(kinds or ("person",) * dressed, colours, which)

    def pick(self, candidates: Sequence[Candidate], in_use: str | None = None) -> str:
        """The name of the one that fits, unless another might."""
        rivals = [each for each in candidates if self.which != "other" or each.name != in_use]
        possible = self._possible(rivals, self.kinds)
        if not possible and self.kinds in _TAKEN_FOR:
            possible = self._possible(rivals, _TAKEN_FOR[self.kinds])
        possible = self._placed(possible)
        if not possible:
            seen = ", ".join(map(_listed, candidates)) or "nothing"
            raise OrderRefused(f"Nothing in sight fits that; there is: {seen}.", "unknown_target")
        if len(possible) > 1:
            names = ", ".join(map(_listed, possible))
            raise OrderRefused(f"That could be any of: {names}; say which.", "ambiguous")
        if any(possible[0].attributes.get(part) != colour for part, colour in self.colours.items()):
            raise OrderRefused(
                f"That may be {_listed(possible[0])}, but its colour is not clear; choose by kind "
                "and place.",
                "ambiguous",
            )
        return possible[0].name

    def _possible(self, candidates: Sequence[Candidate], kinds: Sequence[str]) -> list[Candidate]:
        return [
            each
            for each in candidates
            if (not kinds or each.attributes.get("kind") in kinds)
            and all(_may_be(each.attributes, *wanted) for wanted in self.colours.items())
        ]

    def _placed(self, candidates: list[Candidate]) -> list[Candidate]:
        if self.which in ("left", "right"):
            sign = 1 if self.which == "left" else -1
            most = max((sign * each.left_rad for each in candidates), default=0.0)
            if len(candidates) == 1 and most < -CLEAR_RAD:
                return []
            return [each for each in candidates if sign * each.left_rad > most - CLEAR_RAD]
        if self.which in ("nearest", "farthest") and candidates:
            best = (min if self.which == "nearest" else max)(each.distance for each in candidates)
            return [each for each in candidates if abs(each.distance - best) <= CLEAR_SHARE * best]
        return candidates


def with_colours(name: str, attributes: Mapping[str, str]) -> str:
    """Such as "person 2 in red and blue"."""
    seen = [attributes[part] for part in ("colour", "lower_colour") if part in attributes]
    shown = dict.fromkeys(seen if "colour" in attributes else ())
    return f"{name} in {' and '.join(shown)}" if shown else name


def _listed(candidate: Candidate) -> str:
    return with_colours(candidate.name, candidate.attributes)


def _may_be(attributes: Mapping[str, str], part: str, colour: str) -> bool:
    known = f"{attributes.get(part, '')} {attributes.get(f'{part}_perhaps', '')}".split()
    return colour in known or not known


def _unjudged(words: str) -> OrderRefused:
    return OrderRefused(
        f"The camera cannot judge {words!r:.40}; describe it by kind ({', '.join(SEEN_KINDS)}), "
        "colour and place, as in: the person in the red shirt, on the left.",
        "ambiguous",
    )
