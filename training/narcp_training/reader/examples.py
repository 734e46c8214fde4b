"""Makes examples from the phrasebook: fills slots, adds clauses, joins steps, makes slips."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random

from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.marking.columns import EARLIER, NEXT, PLAIN, TARGET, UNPLACED, WATCHED, WHERE
from narcp_ros.orders.marking.prompt import PAUSES, STANDING
from narcp_ros.orders.words import Word, split
from narcp_ros.support.errors import NarcpError
from narcp_training.reader import slots
from narcp_training.reader.phrasebook import Name, Phrase, Phrasebook
from narcp_training.reader.scenes import Scenes, Thing

MOST_CLAUSES = 3
NO_CLAUSE = 130  # the weight of adding none, beside the weights of a verb's clauses
_ONE_SENTENCE = re.compile(r"[^.?!:;(\"=^]*\.?")
_SEVERAL_CLAUSES = re.compile(r",|\b(?:and|but|so|not|never)\b|n't")  # one "don't" cannot cover
_ADDED = re.compile(r"<(\w+)=([^>]*)>")
# Words that no text holds carry the roles through the splitter.
_OPENERS = {"qqtarget": TARGET, "qqwhere": WHERE, "qqwatched": WATCHED, "qqunplaced": UNPLACED}
_CLOSER = "qqend"
_HESITATIONS = (",", ",", ",", "uh", "um", "like", "er")
ALIKE_SHARE = 0.2  # of the words that have a list `@like_WORD`, which are swapped for its lines


@dataclass
class Part:
    """The words of one step, and what they mean."""

    text: str
    meaning: dict[str, str]  # with the verb, or a reason to refuse, under "verb"
    start: int = NEXT
    words: list[Word] = field(default_factory=list)
    roles: list[int] = field(default_factory=list)  # but for those of numbers


@dataclass
class Example:
    parts: list[Part]
    targets: list[str]
    standing: str
    phrases: list[int] = field(default_factory=list)  # those it was made of, in the book


class Examples:
    def __init__(self, book: Phrasebook, scenes: Scenes, spellings: Mapping[str, str]) -> None:
        self.book, self.scenes, self.spellings = book, scenes, spellings
        self._clause_weights = {
            verb: list(accumulate([NO_CLAUSE, *(clause.weight for clause in clauses)]))
            for verb, clauses in book.clauses.items()
        }
        self._as_step = [_weight_as_step(phrase) for phrase in book.orders]
        self.favour([1.0] * len(book.orders))

    def favour(self, factors: Sequence[float]) -> None:
        """Draw each phrase this many times as often as its weight says."""
        pairs = zip(self.book.orders, factors, strict=True)
        self._weights = list(accumulate(phrase.weight * factor for phrase, factor in pairs))
        self._step_weights = list(accumulate(self._as_step))

    def draw(self, rng: Random) -> Example:
        kind, indices = rng.random(), range(len(self._weights))
        if kind > 0.13 or not self._step_weights[-1]:
            chosen = rng.choices(indices, cum_weights=self._weights)
        else:
            count = 2 if kind < 0.022 else rng.choice([2] * 22 + [3] * 6 + [4, 4, 5])
            chosen = rng.choices(indices, cum_weights=self._step_weights, k=count)
        join = "instead" if kind < 0.012 else "earlier" if kind < 0.022 else "between"
        example = self.of([self.book.orders[index] for index in chosen], rng, join)
        example.phrases = chosen
        return example

    def of(self, phrases: Sequence[Phrase], rng: Random, join: str = "between") -> Example:
        things, taken = self.scenes.draw(rng), set[float]()
        parts: list[Part] = []
        for phrase in phrases:
            new = self._parts(phrase, len(phrases) > 1, rng)
            if parts and join == "instead":  # the words of the step that is taken back do nothing
                gone = parts.pop().text
                gone = re.sub(r"qq[a-z]+", "", gone)
                new[0].text = f"{gone} {self._listed(join, rng)} {new[0].text}"
            elif parts:
                opening, _, between = self._listed(join, rng).rpartition("...")
                if opening and len(parts) > 1:
                    opening, between = "", "then"
                parts[0].text = f"{opening} {parts[0].text}"
                new[0].text = f"{between} {new[0].text}"
                new[0].start = EARLIER if join == "earlier" else NEXT
            self._fill(new, things, taken, rng)
            parts += new
            things = things if rng.random() < 0.3 else [*things[1:], things[0]]
        if rng.random() < 0.25:
            parts[0].text = f"{self._filler('before', things, rng)} {parts[0].text}"
        if rng.random() < 0.16:
            parts[-1].text += f"{rng.choice(['', ','])} {self._filler('after', things, rng)}"
        self._split(parts, rng)
        names = [thing.name for thing in things]
        if rng.random() < 0.04:  # a target whose name is a word of the order
            words = [word.text for part in parts for word in part.words if len(word.text) > 3]
            names.append(rng.choice(words or ["stop"]) + rng.choice(["", " sign"]))
        standing = phrases[0].standing or (*STANDING, "none", "none", "follow", "follow", "orbit")
        return Example(parts, names, rng.choice(standing))

    def _listed(self, name: str, rng: Random) -> str:
        return self.book.worded(f"{{@{name}}}", rng)

    def _filler(self, name: str, things: list[Thing], rng: Random) -> str:
        part = Part(self._listed(name, rng), {})
        self._fill([part], things, set(), rng)
        return part.text

    def _parts(self, phrase: Phrase, is_one_of_several: bool, rng: Random) -> list[Part]:
        _, *pieces = re.split(r"(\^+)", f"^{self.book.worded(phrase.words, rng)}")
        meanings = phrase.meaning.split(";")
        if len(pieces) != 2 * len(meanings):
            raise NarcpError("its words need a ^ where each later step begins")
        parts = []
        for mark, text, line in zip(pieces[::2], pieces[1::2], meanings, strict=True):
            verb, *pairs = line.split() or [""]
            if verb == "refuse":
                verb, pairs = (pairs or ["unsupported"])[0], []
            meaning = {"verb": verb, **dict(pair.partition("=")[::2] for pair in pairs)}
            part = Part(_ADDED.sub("", text), meaning | dict(_ADDED.findall(text)))
            part.start = NEXT if mark == "^" else EARLIER
            if len(meanings) == 1 and _ONE_SENTENCE.fullmatch(part.text):
                part.text = part.text.rstrip(".")
                if not is_one_of_several or rng.random() < 0.35:
                    self._add_clauses(part, rng)
            parts.append(part)
        return parts

    def _add_clauses(self, part: Part, rng: Random) -> None:
        verb, meaning = part.meaning["verb"], part.meaning
        options = [None, *self.book.clauses.get(verb, ())]
        for _ in range(MOST_CLAUSES if len(options) > 1 else 0):
            if "forbidden" in meaning:
                return
            if not (clause := rng.choices(options, cum_weights=self._clause_weights[verb])[0]):
                return
            said = self.book.worded(clause.words, rng)
            adds = dict(p.partition("=")[::2] for p in clause.meaning.split())
            adds |= dict(_ADDED.findall(said))
            said = _ADDED.sub("", said)
            placing = {"distance", "side", "height"} & adds.keys()
            if (
                adds.keys() & meaning.keys()
                or (set(slots.SLOT.findall(said)) & set(slots.SLOT.findall(part.text))) - {"X"}
                or ("forbidden" in adds and _SEVERAL_CLAUSES.search(part.text))
                or (placing and meaning.get("distance") in ("0", "less"))
                or (placing and verb in ("land", "retreat") and "target" not in meaning)
            ):
                continue
            first = said.endswith("...") or (
                rng.random() < 0.1 and not said.startswith(("and", "but", "..."))
            )
            said, comma = said.strip(". "), rng.choice(["", ","])
            part.text = f"{said}{comma} {part.text}" if first else f"{part.text}{comma} {said}"
            meaning |= adds
            above = re.search(r"\{H\} (above|over)\b", said) and verb in HOLDING_VERBS[:2]
            if above and not meaning.keys() & {"distance", "side"}:
                meaning["distance"] = "0"

    def _fill(self, parts: list[Part], things: list[Thing], taken: set[float], rng: Random) -> None:
        filled: dict[str, tuple[str, str]] = {}
        for part in parts:
            aimed = part.meaning.get("target")
            if aimed == "{T}" and "which" not in part.meaning and "{T2}" not in part.text:
                self._vary_mention(part, len(parts) > 1, things, rng)
            text = re.sub(r"\[(.*?)\]", rf" qqunplaced \1 {_CLOSER} ", part.text)
            text = re.sub(r"~(.*?)~", rf" qqwhere \1 {_CLOSER} ", text)
            named = re.findall(r"``([^`{]*)``", text)
            things += [Thing(Name(name, (), 0, ())) for name in named]
            text = re.sub(r"`+(.*?)`+", rf" qqtarget \1 {_CLOSER} ", text)
            text = re.sub(r"\{X\}", lambda _: rng.choice(self.scenes.any_words), text)
            for slot in dict.fromkeys(slots.SLOT.findall(f"{text} {part.meaning}")):
                if slot not in filled:
                    filled[slot] = self._slot(slot, things, taken, rng)
                (said, meant), written = filled[slot], f"{{{slot}}}"
                if slot[0] in "TUWK":
                    if slot == "K" or written == aimed:
                        said = f" qqtarget {said} {_CLOSER}"
                    elif written == part.meaning.get("watched"):
                        said = f" qqwatched {said} {_CLOSER}"
                    article = rng.choice(["the"] * 16 + [""] * 4 + ["that", "my", "this", "our"])
                    text = text.replace(f"the {written}", f"{article} {written}")
                text = text.replace(written, said)
                part.meaning = {k: v.replace(written, meant) for k, v in part.meaning.items()}
            part.text = text

    def _vary_mention(self, part: Part, named: bool, things: list[Thing], rng: Random) -> None:
        """Puts "me", "the nearest one" or the like in place of a plain mention."""
        plain = list(re.finditer(r"\b(the|that) \{T\}(?!')", part.text))
        if len(plain) != 1 or named:
            return
        verb = part.meaning["verb"]
        sided = verb in ("follow", "pass", "land", "change", "orbit")
        mention = self._listed("mention", rng)
        if re.search(r"~(on|to) the \{?(lr2|left|right)", mention) and sided and "{K}" in mention:
            # After a noun that fits one target, "on the left" would be a side.
            things[0], things[1] = Thing(things[0].noun, "1"), Thing(things[0].noun, "2")
        adds = dict(_ADDED.findall(mention))
        if adds.get("which") == "it" and verb == "change":
            return
        if adds.get("which") == "it" and verb not in ("land", "ask"):
            adds = {}
        part.meaning |= adds
        start, end = plain[0].span()
        part.text = part.text[:start] + _ADDED.sub("", mention) + part.text[end:]

    def _slot(
        self, slot: str, things: list[Thing], taken: set[float], rng: Random
    ) -> tuple[str, str]:
        if slot in ("T", "T2", "W"):
            return self.scenes.mention(things[slot == "T2" or (slot == "W" and -1)], rng), "#"
        if slot in ("U", "K"):
            return self.scenes.thing(rng).name if slot == "U" else things[0].noun.text, "#"
        try:
            return slots.fill(slot, taken, rng)
        except KeyError:
            raise NarcpError(f"{{{slot}}} is no slot") from None

    def _split(self, parts: list[Part], rng: Random) -> None:
        """As people type and speak, and as a speech recogniser writes it down."""
        unpunctuated, halting, terse = (rng.random() < share for share in (0.35, 0.1, 0.06))
        for part in parts:
            open_roles = [PLAIN]
            for word in split(f"{part.text} {_CLOSER}", self.spellings)[:-1]:
                if word.text in _OPENERS:
                    open_roles.append(_OPENERS[word.text])
                    continue
                if word.text == _CLOSER:
                    open_roles = open_roles[:-1] or [PLAIN]
                    continue
                paused = not part.words or part.words[-1].text in PAUSES
                if word.text in PAUSES and (unpunctuated or (paused and part.words)):
                    continue
                if terse and word.text in ("the", "a") and len(part.text) > 12:
                    continue
                if halting and not paused and rng.random() < 0.2:
                    extra = rng.choice([*_HESITATIONS, word.text])
                    if extra != word.text or not word.kind:
                        part.words.append(Word(extra))
                        part.roles.append(open_roles[-1] if extra == word.text else PLAIN)
                said = self._varied(word, open_roles[-1] == PLAIN, rng)
                part.words += said
                part.roles += [PLAIN if word.text in PAUSES else open_roles[-1]] * len(said)
        while len(parts[-1].words) > 1 and parts[-1].words[-1].text in PAUSES:
            parts[-1].words.pop()
            parts[-1].roles.pop()

    def _varied(self, word: Word, is_plain: bool, rng: Random) -> list[Word]:
        alike = f"like_{word.text}"
        if is_plain and alike in self.book.lists and rng.random() < ALIKE_SHARE:
            return split(self._listed(alike, rng), self.spellings)
        if len(word.text) > 4 and word.text.isalpha() and rng.random() < 0.006:
            return [Word(slots.with_slip(word.text, rng))]
        return [word]


def _weight_as_step(phrase: Phrase) -> float:
    verb, *rest = phrase.meaning.split()
    if (
        ";" in phrase.meaning
        or phrase.standing
        or "{T2}" in phrase.words
        or "forbidden" in phrase.meaning
        or verb in ("change", "stop", "ask", "resume")
        or (verb == "refuse" and rest not in (["harm"], ["unsupported"], ["takeoff"]))
        or "," in phrase.words
        or not (phrase.weight > 1 or _ONE_SENTENCE.fullmatch(phrase.words))
    ):
        return 0.0
    factors = {"refuse": 0.15, "follow": 0.6, "move": 1.3, "turn": 1.3, "wait": 2.0, "lift": 0.3}
    return min(phrase.weight, 20) ** 1.3 * factors.get(verb, 1.0)  # type: ignore[no-any-return]
