"""Draws the targets of an example, and the nouns by which an order may mention things.

The model only marks a mention, so it does not matter here whether that fits a target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from narcp_training.reader.phrasebook import Name

PROPER = "@name"
_AFTER_NOUN = ("in", "with", "by", "on")
_COMMON = ("car", "person", "van", "cyclist", "truck", "tree", "child", "dog", "drone", "tower")


@dataclass(frozen=True)
class Thing:
    noun: Name
    quality: str = ""

    @property
    def name(self) -> str:
        return _joined(self.quality, self.noun.text)


def _joined(quality: str, noun: str) -> str:
    after = quality and (len(quality) < 3 or quality.split()[0] in _AFTER_NOUN)
    return (f"{noun} {quality}" if after else f"{quality} {noun}").strip()


class Scenes:
    def __init__(
        self, nouns: Sequence[Name], qualities: Sequence[Name], any_words: Sequence[str]
    ) -> None:
        """`any_words` are the base model's own, so that no list of nouns can be learned."""
        self.any_words = any_words
        self._nouns = [*nouns, *[noun for noun in nouns if noun.text in _COMMON] * 8]
        colours = [quality.text for quality in qualities if quality.group == qualities[0].group]
        numbers = [*map(str, range(1, 13)), *"1234" * 3, *"bcx"]
        self._qualities = [*(quality.text for quality in qualities), *colours * 3, *numbers]

    def thing(self, rng: Random) -> Thing:
        noun, draw = rng.choice(self._nouns), rng.random()
        if draw < 0.06:  # a name that no dictionary holds
            sounds = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
            noun = Name("".join(sounds)[: rng.randint(4, 6)], (), 0, (PROPER,))
        elif draw < 0.16:
            noun = Name(rng.choice(self.any_words), (), 0, ())
        if rng.random() < (0.9 if PROPER in noun.general else 0.6):
            return Thing(noun)
        return Thing(noun, rng.choice(self.any_words if rng.random() < 0.1 else self._qualities))

    def draw(self, rng: Random) -> list[Thing]:
        things = [self.thing(rng) for _ in range(rng.choice([2, 2, 3]))]
        if things[0].quality and rng.random() < 0.3:
            things[-1] = Thing(things[0].noun, rng.choice(self._qualities))
        return things

    def mention(self, thing: Thing, rng: Random) -> str:
        if (draw := rng.random()) < 0.55:
            return thing.name
        if draw < 0.72:
            return self.thing(rng).name
        noun = thing.noun.text
        others = [word for word in (*thing.noun.synonyms, *thing.noun.general) if word != PROPER]
        noun = rng.choice([*others, noun, noun.split()[-1]])
        if (draw := rng.random()) < 0.2:
            return _joined(rng.choice(self._qualities), rng.choice([noun, thing.name]))
        if not thing.quality or draw < 0.45:
            return noun
        if draw < 0.7:
            return _joined(thing.quality, noun)
        return _joined(thing.quality, "number" if len(thing.quality) < 3 else "one")
