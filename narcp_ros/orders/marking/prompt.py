"""What the model is shown: the order's tokens, with marks in place of the targets' names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from tokenizers import Tokenizer

from narcp_ros.orders.words import SPELLED, Word, split

MAX_TOKENS = 200
STANDING = ("none", "follow", "approach", "orbit", "land", "other")
# Marks are learned vectors. A word is a number, in one name, in several, or a whole name.
UNMARKED, NUMBER, IN_A_NAME, IN_NAMES, NAME, STANDING_MARK = range(6)
MARKS = STANDING_MARK + len(STANDING)
PAUSES = frozenset(",.;:?")
# The model chooses what a number is for and never sees its size, so every size reads alike.
_SHOWN = {"length": "5 meters", "speed": "5 mph", "angle": "5 degrees", "time": "5 seconds"}
_A_NAME = "object"  # for a name of several words, so that "land rover" holds no verb
_ENDINGS = ("s", "ed", "ing", "ly")
_FORBIDDING = ("never", "dont", "not", "cant", "stop")
_DRAWN_OUT = re.compile(r"(.)\1{2,}")


@dataclass(frozen=True)
class Prompt:
    words: list[Word]  # a name of several words is one
    sources: list[int]  # where each begins in the words that were given
    word_marks: list[int]
    word_rows: list[int]  # each word's first token
    tokens: list[int]
    marks: list[int]
    standing_mark: int  # which every token gets as well


class Prompter:
    def __init__(
        self, tokenizer: Tokenizer, vocabulary: Sequence[str], spellings: Mapping[str, str]
    ) -> None:
        """`vocabulary` has the words of the training text, the commonest first."""
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._tokenizer, self.spellings = tokenizer, spellings
        self._vocabulary = dict.fromkeys(vocabulary)
        self._first, self._last = tokenizer.encode("").ids
        self._encode = lru_cache(maxsize=1 << 14)(self._tokens_of)
        self.name_words = lru_cache(maxsize=1 << 10)(self._name_words)

    def is_word(self, text: str) -> bool:
        """Whether the base model or the training text knows it, so that it is no slip."""
        stems = {text, *(text.removesuffix(end) for end in _ENDINGS if len(text) > len(end) + 3)}
        return text in self._vocabulary or any(map(self._tokenizer.token_to_id, stems))

    def _mended(self, text: str, known: Iterable[str]) -> str:
        """The first known word that this could be a slip for, or a drawn-out form of."""
        if len(text) < 3 or not text.isalpha() or self.is_word(text):
            return text
        if (forbidding := _forbidding_word(text)) or len(text) < 4:
            return forbidding or text
        shorter = {_DRAWN_OUT.sub(kept, text) for kept in (r"\1", r"\1\1")}
        return next((w for w in known if w in shorter or one_slip_apart(text, w)), text)

    def _tokens_of(self, text: str, mended: bool) -> list[int]:
        text = self._mended(text, self._vocabulary) if mended else text
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids or [self._last]

    def _name_words(self, name: str) -> tuple[str, ...]:
        return tuple(word.text for word in split(name, self.spellings) if word.text not in PAUSES)

    def write(self, said: Sequence[Word], targets: Sequence[str], standing: str) -> Prompt:
        names = sorted(filter(None, map(self.name_words, targets)), key=len, reverse=True)
        # A numbered name is one of a kind, though the others may be out of sight.
        counts = Counter(w for name in names for w in [*set(name)] * (1 + name[-1].isdigit()))
        in_names = [word for word in counts if len(word) > 3]
        said = [
            word if word.text in counts else replace(word, text=self._mended(word.text, in_names))
            for word in said
        ]
        texts = tuple(word.text for word in said)
        held = STANDING_MARK + STANDING.index(standing if standing in STANDING else "other")
        prompt, at = Prompt([], [], [], [], [self._first], [UNMARKED], held), 0
        while at < len(said):
            name = next((name for name in names if texts[at : at + len(name)] == name), ())
            word = Word(" ".join(name)) if len(name) > 1 else said[at]
            count = min(counts[word.text], 2)
            mark = NAME if name else NUMBER + count if count or word.kind else UNMARKED
            tokens = self._encode(_A_NAME if len(name) > 1 else _shown(word), mark == UNMARKED)
            prompt.words.append(word)
            prompt.sources.append(at)
            prompt.word_marks.append(mark)
            prompt.word_rows.append(len(prompt.tokens))
            prompt.tokens.extend(tokens)
            prompt.marks.extend([mark] * len(tokens))
            at += len(name) or 1
        prompt.tokens.append(self._last)
        prompt.marks.append(UNMARKED)
        return prompt


def _forbidding_word(slip: str) -> str | None:
    """The one that this lacks a letter of, or has two swapped in: "nver" is not "over"."""
    near = (word for word in _FORBIDDING if one_slip_apart(slip, word))
    return next((word for word in near if Counter(slip) <= Counter(word)), None)


def _shown(word: Word) -> str:
    if word.kind != "bare":
        return "," if word.text in PAUSES else _SHOWN.get(word.kind or "", word.text)
    if word.value in range(13):
        return SPELLED[int(word.value)]
    return word.text if word.value in (45, 90, 180, 270, 360) else "twenty"


def one_slip_apart(first: str, second: str) -> bool:
    """By a letter that is added, left out or changed, or by two that are swapped."""
    if abs(len(first) - len(second)) > 1 or (first[0] != second[0] and first[-1] != second[-1]):
        return False
    pairs = enumerate(zip(first, second, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))
    a, b = first[same:], second[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
