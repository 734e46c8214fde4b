"""Tokenises the numbers of a prompt. The tokenizer itself would take a tenth of a decision."""

import re
from itertools import product

from tokenizers import Tokenizer

from narcp_ros.tasks.language import LETTERS

_PIECES = (" +", " -", ".", *"0123456789")
_PIECE = re.compile(r" [-+=A-Za-z]|\.+|.", re.DOTALL)


class TailTokeniser:
    """Looks signs, digits and letters up in a table, if the tokenizer never joins them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        alone = {piece: self._slowly(piece) for piece in _PIECES}
        self._table = {piece: tokens[0] for piece, tokens in alone.items() if len(tokens) == 1}
        digits = _PIECES[3:]
        numbers = "".join(
            f"{sign}{a}{point}{b}"
            for sign, a, point, b in product(_PIECES[:2], digits, ("", "."), digits)
        )
        if len(self._table) < len(_PIECES) or self.encode(numbers) != self._slowly(numbers):
            self._table = {}
        letters = [f" {letter}" for letter in LETTERS]
        if len(tokens := self._slowly("".join(letters))) == len(letters):
            self._table |= dict(zip(letters, tokens, strict=True))

    def _slowly(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return tokens

    def encode(self, text: str) -> list[int]:
        try:
            return [self._table[piece] for piece in _PIECE.findall(text)]
        except KeyError:  # words stand among its numbers
            return self._slowly(text)
