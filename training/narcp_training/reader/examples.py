"""Makes examples from the phrasebook: fills slots, adds clauses, joins steps, makes slips."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from random import Random

from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.prompt import MAX_STEPS
from narcp_ros.orders.words import split
from narcp_ros.support.errors import NarcpError
from narcp_training.reader import slots
from narcp_training.reader.phrasebook import Phrase, Phrasebook, choose_alternatives
from narcp_training.reader.scenes import Scenes, Thing

# Under a standing order these words make a change, so their other phrases are drawn without one.
_COMPARING = re.compile(r"higher|lower|closer|nearer|f[au]rther|back (off|away)|room|space")
_PLAIN = re.compile(r"[a-zA-Z{][^.?!:;(\"=]*\.?")  # one sentence that can take a clause


@dataclass
class Example:
    words: str
    targets: list[str]
    standing: str | None
    meaning: str  # a target is the indices of those that its mention fits, as in target=#0#2
    step_of_word: list[int] = field(default_factory=list)  # known only where code joined the steps


class Examples:
    def __init__(self, book: Phrasebook, scenes: Scenes, spellings: Mapping[str, str]) -> None:
        self.book, self.scenes, self.spellings = book, scenes, spellings
        self._weights = list(accumulate(phrase.weight for phrase in book.orders))
        self._steps = [
            phrase
            for phrase in book.orders
            if not (";" in phrase.meaning or phrase.standing or "{T2}" in phrase.words)
            and not phrase.meaning.startswith(("change", "stop", "refuse no_order"))
            and (phrase.weight > 1 or (len(phrase.words) < 48 and "," not in phrase.words))
            and (phrase.weight > 1 or _PLAIN.fullmatch(phrase.words))
        ]
        self._step_weights = list(accumulate(map(_weight_as_step, self._steps)))

    def draw(self, rng: Random) -> Example:
        if (kind := rng.random()) > 0.14:
            return self.of([rng.choices(self.book.orders, cum_weights=self._weights)[0]], rng)
        count = 2 if kind < 0.012 else rng.choice([2] * 10 + [3] * 5 + [4, 4, 5, MAX_STEPS])
        phrases: list[Phrase] = []
        while len(phrases) < count:
            phrase = rng.choices(self._steps, cum_weights=self._step_weights)[0]
            endless = phrase.meaning.startswith(("follow", "orbit", "land"))
            if len(phrases) == count - 1 or not endless or rng.random() < 0.15:
                phrases.append(phrase)
        return self.of(phrases, rng, corrected=kind < 0.012)

    def of(self, phrases: list[Phrase], rng: Random, corrected: bool = False) -> Example:
        """The phrases as steps in turn, or with `corrected`, the last in place of the others."""
        needed = 2 if any("{T2}" in p.words for p in phrases) else 1
        named = any("{T" in p.words or "{U" in p.words for p in phrases)
        # Names cost tokens, and teach little where the words mention none.
        count = rng.choice([1, 2, 2, 2, 3, 3] if named else [0, 0, 1, 1, 2])
        things = self.scenes.draw(max(count, needed * named), rng)
        taken: set[float] = set()
        parts = [self._filled(self._with_clauses(p, rng), things, taken, rng) for p in phrases]
        texts, meanings = [text for text, _ in parts], [meaning for _, meaning in parts]
        for index in range(1, len(texts)):
            texts[index] = (
                f"{self._join('instead' if corrected else 'between', rng)} {texts[index]}"
            )
        if rng.random() < 0.16:
            texts[0] = f"{self._join('before', rng)} {texts[0]}"
        elif len(texts) > 1 and not corrected and rng.random() < 0.15:
            texts[0] = f"first {texts[0]}"
        if rng.random() < 0.1:
            texts[-1] += f"{rng.choice(['', ','])} {self._join('after', rng)}"
        if rng.random() < 0.25:  # as a speech recogniser writes
            texts = [re.sub(r"[,?!:]|\.(?!\d)", "", text) for text in texts]
        refusals = sorted(meaning for meaning in meanings if meaning.startswith("refuse"))
        meaning = refusals[0] if refusals else meanings[-1] if corrected else " ; ".join(meanings)
        steps = [i for i, text in enumerate(texts) for _ in split(f"{text} x", self.spellings)[1:]]
        return Example(
            " ".join(texts),
            [thing.name for thing in things],
            _standing(phrases[0], texts[0], rng),
            meaning,
            steps if meaning.count(";") == len(texts) - 1 else [],
        )

    def _join(self, kind: str, rng: Random) -> str:
        return choose_alternatives(rng.choice(self.book.joins[kind]), rng)

    def _with_clauses(self, phrase: Phrase, rng: Random) -> Phrase:
        words, meaning = choose_alternatives(phrase.words, rng), phrase.meaning
        clauses = self.book.clauses.get(meaning.split()[0])
        if clauses and ";" not in meaning and _PLAIN.fullmatch(words):
            aimed = "target" in meaning or not meaning.startswith(("land", "retreat"))
            chance = (0.55 if phrase.weight > 1 else 0.25) * (1 if len(clauses) > 3 else 0.2)
            while aimed and rng.random() < chance:
                clause = rng.choice(clauses)
                used = {*re.findall(r"(\w+)=", meaning), *slots.SLOT.findall(words)}
                wanted = {*re.findall(r"(\w+)=", clause.meaning), *slots.SLOT.findall(clause.words)}
                if used & wanted or "distance=0" in meaning:
                    chance *= 0.8
                    continue
                said = choose_alternatives(clause.words, rng)
                first = rng.random() < 0.12 and not said.startswith(("and", "but"))
                words = words.rstrip(".")
                words = f"{said}, {words}" if first else f"{words}{rng.choice(['', ','])} {said}"
                meaning = f"{meaning} {clause.meaning}".strip()
        return replace(phrase, words=words, meaning=meaning)

    def _filled(
        self, phrase: Phrase, things: list[Thing], taken: set[float], rng: Random
    ) -> tuple[str, str]:
        words, meaning = phrase.words, phrase.meaning
        if "target={T}" in meaning and "{T2}" not in words and rng.random() < 0.05:
            pronoun = rng.choice(["it", "it", "him", "her", "them", "the target"])
            unnamed = re.sub(r"the \{T\}(?!')", pronoun, words)
            if "{T}" not in unnamed and not meaning.startswith(("change", "land")):
                words, meaning = unnamed, meaning.replace(" target={T}", "")
        order = rng.sample(range(len(things)), len(things))
        for slot in dict.fromkeys(slots.SLOT.findall(words)):
            if slot == "U":
                said, meant = self.scenes.stranger(things, rng), "#"
            elif slot == "T" and "target={T}" in meaning and rng.random() < 0.13:
                said, fitting = self.scenes.unclear_mention(things, rng)
                meant = "#" + "#".join(map(str, fitting))
            elif slot in ("T", "T2"):
                index = order[slot == "T2"]
                said, meant = self.scenes.clear_mention(index, things, rng), f"#{index}"
            else:
                try:
                    said, meant = slots.fill(slot, taken, rng)
                except KeyError:
                    raise NarcpError(
                        f"{phrase.place}: {{{slot}}} is no slot; correct it."
                    ) from None
            if slot[0] in "TU":
                article = rng.choice(["the "] * 14 + [""] * 4 + ["that ", "my ", "this ", "our "])
                words = words.replace(f"the {{{slot}}}", f"{article}{{{slot}}}")
                if rng.random() < 0.05:
                    said += rng.choice(
                        [" over there", " ahead", " there", " you see", " nearby"]
                    ) * (f"{{{slot}}}'" not in words)
            words, meaning = (
                words.replace(f"{{{slot}}}", said),
                meaning.replace(f"{{{slot}}}", meant),
            )
        words = words.rstrip(".")
        return slots.with_slip(words, rng) if rng.random() < 0.13 else words, meaning


def _weight_as_step(phrase: Phrase) -> float:
    verb = phrase.meaning.split()[0]
    return math.pow(phrase.weight, 1.5) * {"refuse": 0.12, "move": 1.5, "turn": 1.5}.get(verb, 1)


def _standing(phrase: Phrase, words: str, rng: Random) -> str | None:
    meaning = phrase.meaning
    if phrase.standing:
        return None if (verb := rng.choice(phrase.standing)) == "none" else verb
    if meaning.startswith("change"):
        if "speed" in meaning or "direction" in meaning:
            return rng.choice(["orbit"] * 5 + ["follow"])
        return rng.choice(["follow", "follow", "orbit", "orbit", "approach"])
    unaimed = meaning.startswith(("retreat", "approach", "move")) and "target" not in meaning
    if unaimed and _COMPARING.search(words.lower()):
        return None
    return rng.choice([None, None, None, "follow", *HOLDING_VERBS])
