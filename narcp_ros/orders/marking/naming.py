"""Finds the targets that a mention names. Every word of it must fit, and likeness is no fit."""

from collections.abc import Iterator, Mapping, Sequence

from narcp_ros.orders.marking.prompt import Prompter, one_slip_apart

Words = tuple[str, ...]
_AFTER_THE_NOUN = frozenset(("in", "with", "by", "on", "at", "of", "near", "wearing"))
_IN_PLACE_OF_A_NOUN = frozenset(("one", "ones", "thing", "number", "target"))
_IDLE = _AFTER_THE_NOUN | {"the", "a", "an", "that", "this", "my", "our", "'s", "who", "is"}


class Names:
    def __init__(
        self, prompter: Prompter, synonyms: Mapping[str, Sequence[str]], things: Sequence[str]
    ) -> None:
        """`synonyms` gives, for a thing or a quality, other words for that very one."""
        self._prompter, self._synonyms = prompter, synonyms
        self._things = frozenset(things)

    def fitting(self, mention: Sequence[str], targets: Sequence[str]) -> list[str]:
        """Those with just this name, or else with these words in theirs, or else by synonyms."""
        said = tuple(word for words in mention for word in words.split())
        names = {target: self._prompter.name_words(target) for target in targets}
        whole = [target for target, name in names.items() if "".join(name) == "".join(said)]
        for by_synonyms in (False, True):
            whole = whole or [
                target
                for target, name in names.items()
                if self._fits(said, name, by_synonyms, target[0].isupper())
            ]
        return whole

    def _fits(self, said: Words, name: Words, by_synonyms: bool, is_proper: bool) -> bool:
        ways = sorted(self._ways(name, by_synonyms), key=lambda way: (-len(way[0]), -len(way[1])))
        at, covered = 0, set[int]()
        while at < len(said):
            spans = ((n, span) for way, span in ways if (n := self._length(said[at:], way)))
            length, span = next(spans, (0, range(0)))
            stands_in = said[at] in _IN_PLACE_OF_A_NOUN or (said[at] == "1" and _is_pronoun(name))
            if not (length or stands_in or said[at] in _IDLE):
                return False
            at += length or 1
            covered.update(span)
        # "The bus" is not the bus stop, but "the red" is the red van.
        plain = [index for index, word in enumerate(name) if word not in _IDLE]
        noun = _noun_of(name)
        other_thing = any(name[i] in self._things for i in covered)
        pronoun = not {"1", *_IN_PLACE_OF_A_NOUN}.isdisjoint(said)
        return bool(covered.intersection(plain or covered)) and (
            noun in covered or is_proper or pronoun or not other_thing
        )

    def _ways(self, name: Words, by_synonyms: bool) -> Iterator[tuple[Words, range]]:
        """Words that may be said, and the part of the name that they stand for."""
        for start in range(len(name)):
            for end in range(start + 1, len(name) + 1):
                part = name[start:end]
                yield ("".join(part),), range(start, end)
                text = " ".join(part)
                others = self._synonyms.get(text) or self._synonyms.get(text.removesuffix("s"), ())
                for other in others if by_synonyms else ():
                    yield self._prompter.name_words(other), range(start, end)

    def _length(self, said: Words, way: Words) -> int:
        """How many of the first words say this. Words may be joined or split."""
        wanted = "".join(way)
        for count in range(1, min(len(said), len(way) + 1) + 1):
            text = "".join(said[:count])
            if text == wanted or (len(wanted) > 2 and wanted == f"{text}s"):
                return count
            unknown = count == 1 and text.isalpha() and not self._prompter.is_word(text)
            if unknown and min(len(text), len(wanted)) > 3 and one_slip_apart(text, wanted):
                return count
        return 0


def _is_pronoun(name: Words) -> bool:
    """Whether "one" stands for a noun: beside numbered names, it is a number."""
    return not any(word.isdigit() for word in name)


def _noun_of(name: Words) -> int:
    end = next((i for i, word in enumerate(name) if i and word in _AFTER_THE_NOUN), len(name))
    return max((i for i in range(end) if len(name[i]) > 1 and name[i].isalpha()), default=0)
