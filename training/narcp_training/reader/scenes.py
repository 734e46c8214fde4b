"""Draws the targets of an example, and the ways in which an order may mention them."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from narcp_ros.orders.words import SPELLED
from narcp_training.reader.phrasebook import Name

PROPER = "@name"
_AFTER_NOUN = ("in", "with", "by", "on")
_NUMBERED = -1  # the group of the numbers and letters that follow a noun


@dataclass(frozen=True)
class Thing:
    noun: Name
    quality: Name | None = None

    @property
    def name(self) -> str:
        return _joined(self.quality.text if self.quality else "", self.noun.text, self.quality)

    @property
    def nouns(self) -> set[str]:
        noun = self.noun
        return {noun.text, *noun.text.split(), *noun.synonyms, *noun.general} - {PROPER}


@dataclass(frozen=True)
class Mention:
    text: str
    noun: str | None
    quality: Name | None

    def fitting(self, things: Sequence[Thing]) -> list[int]:
        """A whole name means that target, whichever others it is a part of."""
        return [i for i, thing in enumerate(things) if thing.name == self.text] or [
            i
            for i, thing in enumerate(things)
            if (self.noun is None or self.noun in thing.nouns)
            and self.quality in (None, thing.quality)
        ]


def _joined(said: str, noun: str, quality: Name | None) -> str:
    after = quality and (quality.group == _NUMBERED or quality.text.split()[0] in _AFTER_NOUN)
    return (f"{noun} {said}" if after else f"{said} {noun}").strip()


class Scenes:
    def __init__(self, nouns: Sequence[Name], qualities: Sequence[Name]) -> None:
        self.nouns = nouns
        numbers = [Name(str(n), (SPELLED[n], f"number {n}"), _NUMBERED, ()) for n in range(1, 13)]
        letters = [Name(letter, (), _NUMBERED, ()) for letter in "bcx"]
        colours = [quality for quality in qualities if quality.group == qualities[0].group]
        self.qualities = [*qualities, *colours * 3, *numbers, *numbers[:4] * 2, *letters]

    def thing(self, rng: Random) -> Thing:
        noun = rng.choice(self.nouns)
        if rng.random() < 0.06:  # a name that no dictionary holds
            sounds = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
            noun = Name("".join(sounds)[: rng.randint(4, 6)], (), 0, (PROPER,))
        plain = rng.random() < (0.9 if PROPER in noun.general else 0.58)
        return Thing(noun, None if plain else rng.choice(self.qualities))

    def rival(self, thing: Thing, rng: Random) -> Thing:
        """Something that is easy to take for `thing`."""
        draw, quality = rng.random(), thing.quality
        if quality and draw < 0.6:
            others = [q for q in self.qualities if q.group == quality.group and q != quality]
            return Thing(thing.noun, rng.choice(others))
        kin = [noun for noun in self.nouns if noun.group == thing.noun.group]
        return Thing(rng.choice(kin if kin and draw > 0.75 else self.nouns), quality)

    def draw(self, count: int, rng: Random) -> list[Thing]:
        things: list[Thing] = []
        while len(things) < count:
            close = things and rng.random() < 0.55
            thing = self.rival(rng.choice(things), rng) if close else self.thing(rng)
            if all(thing.name != other.name for other in things):
                things.append(thing)
        return things

    def mention(self, thing: Thing, rng: Random) -> Mention:
        noun, quality, draw = thing.noun.text, thing.quality, rng.random()
        general = [word for word in thing.noun.general if word != PROPER]
        if draw < 0.27 and thing.noun.synonyms:
            noun = rng.choice(thing.noun.synonyms)
        elif draw < 0.31 and general:
            noun = rng.choice(general)
        elif draw < 0.55 and " " in noun:
            noun = rng.choice([*noun.split(), noun.split()[-1]])
        draw = rng.random()
        if not quality or draw < 0.22:
            return Mention(noun, noun, None)
        said = quality.text
        if quality.synonyms and rng.random() < 0.2:
            said = rng.choice(quality.synonyms)
        if draw > 0.45:
            return Mention(_joined(said, noun, quality), noun, quality)
        if quality.group == _NUMBERED:
            return Mention(f"number {quality.text}", None, quality)
        pronoun = rng.choice(["one", "one", "one", "thing", ""])
        return Mention(_joined(said, pronoun, quality), None, quality)

    def clear_mention(self, index: int, things: Sequence[Thing], rng: Random) -> str:
        for _ in range(4):
            if (mention := self.mention(things[index], rng)).fitting(things) == [index]:
                return mention.text
        return things[index].name

    def unclear_mention(self, things: Sequence[Thing], rng: Random) -> tuple[str, list[int]]:
        """One that fits several targets, or none."""
        for _ in range(3):
            mention = self.mention(rng.choice(things), rng)
            if len(fitting := mention.fitting(things)) > 1:
                return mention.text, fitting
        return self.stranger(things, rng), []

    def stranger(self, things: Sequence[Thing], rng: Random) -> str:
        while True:
            other = self.rival(rng.choice(things), rng) if rng.random() < 0.5 else self.thing(rng)
            mention = self.mention(other, rng)
            # "The red car" may well be the target that is only called "car".
            vague = any(not t.quality and mention.noun in t.nouns for t in things)
            if not vague and not mention.fitting(things):
                return mention.text
