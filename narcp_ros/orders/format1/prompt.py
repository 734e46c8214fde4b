"""What the reader's model is shown: tokens, the marks added to them, and who sees whom.

The rows are the order's words, one row that asks for the first verb, each target's name, and
then each verb that has been written. A name sees the words and itself, and nothing sees a name,
so neither the number of targets nor their order changes how one of them is scored.
"""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.order import MAX_TARGETS
from narcp_ros.orders.words import SPELLED, Word, split

Ints = NDArray[np.int64]

MAX_STEPS = 6
MAX_WORD_TOKENS, MAX_NAME_TOKENS = 200, 24
MAX_ROWS = MAX_WORD_TOKENS + 1 + MAX_TARGETS * MAX_NAME_TOKENS + MAX_STEPS
STANDING = (None, *HOLDING_VERBS)
NEARNESS = (0.2, 0.28, 0.38, 0.52)  # cosines at which two words count as one level more alike
SPELLED_ALIKE, SAME = len(NEARNESS) + 1, len(NEARNESS) + 2
LEVELS = SAME + 1
# Marks are learned vectors. A word's and a name's tell how like the other side it is.
WORD_MARK, NAME_MARK, ASK_MARK = 0, LEVELS, 2 * LEVELS
STEP_MARK = ASK_MARK + len(STANDING)
MARKS = STEP_MARK + MAX_STEPS
# The model chooses what a number is for and never sees its size, so every size reads alike.
_SHOWN = {"length": "five meters", "speed": "five mph", "angle": "five degrees"}
_WORDS, _VERBS = -1, -2  # owners of rows; a name's is its index


@dataclass(frozen=True)
class Prompt:
    words: list[Word]
    tokens: Ints
    marks: Ints
    positions: Ints
    owners: Ints
    word_rows: Ints  # each word's last token
    name_rows: Ints  # each name's last token
    ask_row: int
    likeness: Singles  # (words, names, LEVELS), one-hot

    @property
    def numbers(self) -> list[int]:
        return [index for index, word in enumerate(self.words) if word.kind]

    def masks(self, steps: int) -> NDArray[np.bool_]:
        """Who sees whom, with `steps` verbs written: in the lower layers, and in the upper."""
        owners = np.concatenate([self.owners, np.full(steps, _VERBS)])
        earlier = np.tri(len(owners), dtype=bool)
        related = (owners[:, None] == owners) | (owners == _WORDS)
        return np.stack([related & earlier, related & (earlier | (owners != _VERBS))])


class Prompter:
    def __init__(
        self,
        tokenizer: Tokenizer,
        embedding: NDArray[Any],
        likeness: Mapping[str, NDArray[Any]],
        spellings: Mapping[str, str],
    ) -> None:
        """`likeness` holds the weights that turn embeddings into vectors for comparing words."""
        self._tokenizer, self._embedding = tokenizer, embedding
        self._likeness = {k: v.astype(np.float32) for k, v in likeness.items() if "likeness" in k}
        self.spellings = spellings
        self.encode = lru_cache(maxsize=1 << 14)(self._encode)
        self._vector = lru_cache(maxsize=1 << 12)(self._unit_vector)

    def _encode(self, text: str) -> list[int]:
        spaced = f" {text}" if text[0].isalnum() else text
        ids: list[int] = self._tokenizer.encode(spaced, add_special_tokens=False).ids
        return ids

    def mean_embedding(self, text: str) -> Singles:
        mean: Singles = self._embedding[self.encode(text)].astype(np.float32).mean(axis=0)
        return mean

    def _unit_vector(self, text: str) -> Singles:
        mean, down, up = (self._likeness[f"likeness.{part}"] for part in ("mean", "down", "up"))
        centred = self.mean_embedding(text) - mean
        vector: Singles = centred + centred @ down @ up
        return vector / np.float32(np.linalg.norm(vector) + 1e-9)

    def verb_row(self, prompt: Prompt, step: int, verb: str) -> tuple[int, int, int]:
        """The token, mark and position of a verb that has been written."""
        return self.encode(verb)[0], STEP_MARK + step, prompt.ask_row + 1 + step

    def write(
        self, words: list[Word], targets: Sequence[str], standing: str | None, sense: float = 1.0
    ) -> Prompt:
        """Training lowers `sense` at times: synonyms that it has not seen lie further apart."""
        names = [split(name, self.spellings) or [Word("?")] for name in targets]
        levels = [self._levels(words, name, sense) for name in names]
        best = np.array([level.max(axis=1) for level in levels], int).reshape(-1, len(words)).T
        rows: list[tuple[int, int, int, int]] = []
        word_rows, name_rows = [], []
        for word, level in zip(words, best.max(axis=1, initial=0), strict=True):
            for token in self.encode(_shown(word)):
                rows.append((token, WORD_MARK + level, len(rows), _WORDS))
            word_rows.append(len(rows) - 1)
        ask_row = len(rows)
        held = STANDING.index(standing) if standing in STANDING else 0
        rows.append((self.encode(":")[0], ASK_MARK + held, ask_row, _WORDS))
        for owner, (name, table) in enumerate(zip(names, levels, strict=True)):
            marked = [
                (token, NAME_MARK + level)
                for word, level in zip(name, table.max(axis=0), strict=True)
                for token in self.encode(_shown(word))
            ]
            rows += [
                (*two, ask_row + 1 + i, owner) for i, two in enumerate(marked[:MAX_NAME_TOKENS])
            ]
            name_rows.append(len(rows) - 1)
        tokens, marks, positions, owners = np.array(rows).T
        ends = np.array(word_rows), np.array(name_rows, int)
        likeness = np.eye(LEVELS, dtype=np.float32)[best]
        return Prompt(words, tokens, marks, positions, owners, *ends, ask_row, likeness)

    def _levels(self, words: list[Word], name: list[Word], sense: float) -> Ints:
        """How alike each word is to each word of the name."""
        said, named = (np.array([self._vector(w.text) for w in some]) for some in (words, name))
        levels = np.digitize(said @ named.T * sense, NEARNESS)
        for i, word in enumerate(words):
            for j, part in enumerate(name):
                if word.text == part.text:
                    levels[i, j] = SAME
                elif word.kind or part.kind:
                    levels[i, j] *= not (word.kind and part.kind)  # 2 is nothing like 3
                elif _spelled_alike(word.text, part.text):
                    levels[i, j] = SPELLED_ALIKE
        return levels


def _shown(word: Word) -> str:
    if word.kind != "bare":
        return _SHOWN.get(word.kind or "", word.text)
    if word.value in SPELLED:
        return SPELLED[int(word.value)]
    return word.text if word.value % 45 == 0 and abs(word.value) <= 720 else "five"


@lru_cache(maxsize=1 << 14)
def _spelled_alike(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if len(short) >= 3 and (long.startswith(short) or long.endswith(short)):
        return True
    if len(short) < 3 or len(long) - len(short) > 2 or len(set(short) ^ set(long)) > 3:
        return False
    return (
        sorted(short) == sorted(long) or difflib.SequenceMatcher(None, short, long).ratio() >= 0.75
    )
