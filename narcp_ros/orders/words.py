"""Splits text into words, and finds the numbers and their units. It knows nothing of orders."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

# `turns` is an angle that may also be no quantity, as in "do one circle of the tree".
Kind = Literal["bare", "length", "speed", "angle", "turns", "time", "other"]


@dataclass(frozen=True)
class Word:
    """A word, a mark of punctuation, or a whole number with its unit."""

    text: str
    kind: Kind | None = None
    value: float = math.nan  # in metres, m/s, degrees or s; NaN if it cannot be read
    scale: float = 1.0  # of the unit


_UNIT_NAMES: tuple[tuple[Kind, float, str], ...] = (
    ("length", 1, "m meter meters metre metres mtr mtrs mts"),
    ("length", 0.01, "cm cms centimeter centimeters centimetre centimetres"),
    ("length", 0.001, "mm millimeter millimeters millimetre millimetres"),
    ("length", 1000, "km kms kilometer kilometers kilometre kilometres klick klicks"),
    ("length", 0.3048, "ft foot feet feat '"),
    ("length", 0.9144, "yd yds yard yards"),
    ("length", 0.0254, "inch inches"),
    ("length", 1609.344, "mi mile miles"),
    ("speed", 1, "mps"),
    ("speed", 1 / 3.6, "kph kmh kmph"),
    ("speed", 0.44704, "mph"),
    ("speed", 0.3048, "fps"),
    ("speed", 0.514444, "kt kts knot knots"),
    ("angle", 1, "° deg degs degree degrees"),
    ("angle", 180 / math.pi, "rad rads radian radians"),
    ("turns", 360, "turn turns rotation rotations revolution revolutions circle circles spins"),
    ("time", 1, "s sec secs second seconds"),
    ("time", 60, "min mins minute minutes"),
    ("time", 3600, "hr hrs hour hours"),
    ("other", 1, "% percent"),
)
UNITS = {name: (kind, size) for kind, size, names in _UNIT_NAMES for name in names.split()}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "minute": 60, "min": 60, "h": 3600, "hr": 3600}
_SECONDS["hour"] = 3600
_LARGE_AND_SMALL = ((0.3048, 0.0254), (1, 0.01), (60, 1))
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELLED = dict(enumerate(_SMALL.split())) | {20 + 10 * i: w for i, w in enumerate(_TENS.split())}
_VALUES = {word: value for value, word in SPELLED.items()} | {"fourty": 40, "niner": 9}
_TIMES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}
_PARTS = {"half": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4, "eighth": 8}
_MISHEARD = {"to": 2, "too": 2, "for": 4, "fore": 4, "won": 1, "ate": 8}
_NO_SLIPS = ("tree", "free", "fine", "nice", "even", "height", "weight", "right", "light", "then")
_DETERMINERS = ("the", "that", "this", "my", "our", "your", "his", "her", "its", "their")
_AFTER_INCHES = ("", ",", ".", ";", "!", "?", "and", "then", "please", "up", "down", "to", "from")
_BEFORE_NUMBER = {"", "at", "by", "of", "to", "range", "distance", "up", "down", "forward", "back"}
_BEFORE_NUMBER |= {"altitude", "height", "radius"}
_VAGUE = ("few", "several", "some")
_ARTICLES = ("a", "an", "another")
_FIRST_WORDS = {*_VALUES, *_TIMES, *_ARTICLES, "half", "quarter", "couple", "pi", "point"}
_FIRST_WORDS |= {"minus", "negative", "meters", "metres", "degrees"}  # of a quantity
_PIECE = re.compile(
    r"(?:(?<![\w.])-)?(?:\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)(?:e[-+]?\d+)?"
    r"|(?<=[^\W\d])'(?:s|t|re|ll|ve|d|m)\b|(?<=\d)'|[^\W\d_]+|[,.;:?!=+/&%°<>≤≥]|->"
)
_PLAIN = str.maketrans("\u2019\u2044\u2212\u2013\u00ba\u2014", "'/--\u00b0,")
_DIGIT = f"(?:oh|niner|{'|'.join(_SMALL.split()[:10])})"
_REWRITES: tuple[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]], ...] = (
    (re.compile(r"\b(north|south)[- ](east|west)"), r"\1\2"),
    (re.compile(r"\b(\d)-(\d)-(\d)\b"), r"\1\2\3"),  # a heading, digit by digit
    (re.compile(r"(?<=\d)[.,] (?=met(er|re)|feet|yard|degree|seconds)"), " "),  # a pause
    (re.compile(r"(?<![\w\"'.=])(\d+(?:\.\d+)?)(?:\"|''|\u201d)(?=\s|$)"), r"\1 inches"),
    (re.compile(r"\b(point|zero|oh) oh?\b"), r"\1 zero"),
    (re.compile(rf"\b{_DIGIT} {_DIGIT} {_DIGIT}\b"), lambda run: run[0].replace("oh", "zero")),
    (re.compile(r"(?<=\d)-(?=\d+ ?(?:m\b|met|f[eo]*t|yard|deg|sec))"), " to "),  # a range
    (re.compile(rf"(\d|\b(?:{'|'.join(_VALUES)}))[- ]?ish\b"), r"\1"),
)

_Found = tuple[float, int]  # a value, and the index of the piece after it


def split(text: str, spellings: Mapping[str, str] | None = None) -> list[Word]:
    """The words in lower case. `spellings` gives another language's numbers and units."""
    text = re.sub(r"(?<=\d)(?=[¼-¾])", " ", text.translate(_PLAIN))
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold()
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    pieces = [(spellings or {}).get(piece, piece) for piece in _PIECE.findall(text)]
    pieces = [_respelled(pieces, at) for at in range(len(pieces))]
    words: list[Word] = []
    at = 0
    while at < len(pieces):
        word, at = _quantity(pieces, at) or (Word(pieces[at].replace("!", ".")), at + 1)
        if words and word.kind and (both := _sum(words[-1], word)):
            words[-1] = both
        elif word.kind or word.text.isalnum() or words[-1:] != [word]:
            words.append(word)
    while words and words[-1].text in (".", ","):
        words.pop()
    return words


def _sum(first: Word, second: Word) -> Word | None:
    """As in "5 feet 6 inches" and "1 minute 30 seconds"."""
    if first.kind != second.kind or (first.scale, second.scale) not in _LARGE_AND_SMALL:
        return None
    return replace(first, text=f"{first.text} {second.text}", value=first.value + second.value)


@lru_cache(maxsize=4096)
def _nearest(piece: str, known: tuple[str, ...], cutoff: float) -> str:
    swapped = [name for name in known if name[0] == piece[0] and sorted(name) == sorted(piece)]
    return (swapped or difflib.get_close_matches(piece, known, 1, cutoff) or [piece])[0]


_LONG_UNITS = tuple(n for n, (kind, _) in UNITS.items() if len(n) > 3 and kind != "turns")


def _unit_name(piece: str) -> str:
    return piece if piece in UNITS or len(piece) < 4 else _nearest(piece, _LONG_UNITS, 0.82)


def _respelled(pieces: Sequence[str], at: int) -> str:
    """A slip for a number before a unit, unless it may be a thing: "the tree meters above"."""
    before, piece, following = (_get(pieces, at + step) for step in (-1, 0, 1))
    if piece == "in" and _digits(before) is not None and following in _AFTER_INCHES:
        return "inches"
    if following not in ("meters", "metres", "feet", "yards", "degrees") or not piece.isalpha():
        return piece
    if before in _DETERMINERS or piece in _NO_SLIPS:
        return piece
    if piece in _MISHEARD:
        return SPELLED[_MISHEARD[piece]]
    return piece if piece in _VALUES else _nearest(piece, (*_VALUES, *_TIMES), 0.85)


def _get(pieces: Sequence[str], at: int) -> str:
    return pieces[at] if 0 <= at < len(pieces) else ""


def _skip(pieces: Sequence[str], at: int, *optional: str) -> int:
    while _get(pieces, at) in optional:
        at += 1
    return at


def _digits(piece: str) -> float | None:
    if not re.match(r"-?\.?\d", piece):
        return None
    thousands = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", piece)
    try:
        return float(piece.replace(",", "" if thousands else "."))
    except ValueError:
        return math.nan


def _below_100(pieces: Sequence[str], at: int) -> _Found | None:
    if (value := _VALUES.get(_get(pieces, at))) is None:
        return None
    ones = _VALUES.get(_get(pieces, at + 1), 0)
    return (value + ones, at + 2) if value >= 20 and 0 < ones < 10 else (value, at + 1)


def _spoken_digits(pieces: Sequence[str], at: int) -> str:
    digits = ""
    while (digit := _VALUES.get(_get(pieces, at + len(digits)), 10)) < 10:
        digits += str(digit)
    return digits


def _run_together(pieces: Sequence[str], at: int) -> _Found | None:
    """As in "one eighty" and "zero four five", but not "the red one five metres away"."""
    value, rest = _VALUES.get(_get(pieces, at), 0), _below_100(pieces, at + 1)
    if len(run := _spoken_digits(pieces, at)) > 1 and (len(run) > 2 or run[1] in "05"):
        found = float(run), at + len(run)
    elif 1 <= value <= 7 and rest and rest[0] >= 20:
        found = 100 * value + rest[0], rest[1]
    else:
        return None
    unit = _unit(pieces, found[1])
    is_length = unit and unit[0] == "length" and pieces[at + 1] != "zero"
    return None if is_length and _get(pieces, at - 1) not in _BEFORE_NUMBER else found


def _whole(pieces: Sequence[str], at: int) -> _Found | None:
    value: float | None
    if (value := _digits(_get(pieces, at))) is not None:
        at += 1
    elif found := _run_together(pieces, at):
        return found
    elif found := _below_100(pieces, at):
        value, at = found
    elif _get(pieces, at := _skip(pieces, at, *_ARTICLES)) in _TIMES:
        value = 1
    else:
        return None
    thousands = 0.0
    while times := _TIMES.get(_get(pieces, at)):
        value, at = value * times, at + 1
        if times >= 1000:
            thousands, value = thousands + value, 0
        if rest := _below_100(pieces, _skip(pieces, at, "and")):
            value, at = value + rest[0], rest[1]
    return thousands + value, at


def _fraction(pieces: Sequence[str], at: int) -> _Found | None:
    first, second = _get(pieces, at), _get(pieces, at + 1)
    if first in ("half", "quarter"):
        return 1 / _PARTS[first], at + 1
    count = 1 if first in _ARTICLES else _VALUES.get(first) or _digits(first)
    if count and second in _PARTS:
        return count / _PARTS[second], at + 2
    if count and second == "/" and (below := _digits(_get(pieces, at + 2))) and count < below:
        return count / below, at + 3
    return None


def _number(pieces: Sequence[str], at: int) -> _Found | None:
    if fraction := _fraction(pieces, at):
        return fraction
    if _get(pieces, after := _skip(pieces, at, *_ARTICLES)) == "couple":
        return 2, _skip(pieces, after + 1, "of", "more")
    if _get(pieces, at) == "pi":
        below = _number(pieces, at + 2) if _get(pieces, at + 1) in ("/", "over") else None
        return (math.pi / below[0], below[1]) if below and below[0] else (math.pi, at + 1)
    bare_point = _get(pieces, at) == "point" and _get(pieces, at - 1) not in ("a", "the")
    if not (found := (0, at) if bare_point else _whole(pieces, at)):
        return None
    value, end = found
    if _get(pieces, end) in ("point", "comma", "decimal", "dot"):
        decimals = _spoken_digits(pieces, end + 1)
        if decimals or _get(pieces, end + 1).isdecimal():
            return value + float(f"0.{decimals or pieces[end + 1]}"), end + 1 + (len(decimals) or 1)
    if end > at and (part := _fraction(pieces, _skip(pieces, end, "and"))):
        return value + part[0], part[1]
    return (value, end) if end > at else None


def _unit(pieces: Sequence[str], at: int) -> tuple[Kind, float, int] | None:
    if (name := _unit_name(_get(pieces, at))) not in UNITS or _get(pieces, at + 1) == "=":
        return None
    kind, size = UNITS[name]
    if _get(pieces, at + 1) in ("/", "per", "a", "an") and _get(pieces, at + 2) in _SECONDS:
        return "speed" if kind == "length" else "other", size / _SECONDS[pieces[at + 2]], at + 3
    return kind, size, at + 1


def _quantity(pieces: Sequence[str], at: int) -> tuple[Word, int] | None:
    if pieces[at].isalpha() and pieces[at] not in _FIRST_WORDS:
        return None
    if pieces[at] in ("minus", "negative") and _number(pieces, at + 1):
        word, end = _quantity(pieces, at + 1) or (Word(""), at + 1)
        return replace(word, text=f"-{word.text}", value=-word.value), end
    if not (found := _number(pieces, at)):
        kind, size = UNITS.get(_get(pieces, at + 1), ("other", 1))
        if pieces[at] in _ARTICLES and (kind == "length" or size in (60, 3600)):
            found = 1, at + 1
        elif pieces[at] in ("meters", "metres", "degrees") and _get(pieces, at - 1) not in _VAGUE:
            found = math.nan, at  # a unit whose number is garbled must not pass for no number
        else:
            return None
    value, end = found
    between = ("of", "a", "an", "full") if value < 1 else ("full", "whole", "complete", "more")
    unit = _unit(pieces, _skip(pieces, end, *between))
    if not unit or (
        unit[0] == "turns" and (value > 10 or pieces[unit[2] - 1] == "turn") and value > 1
    ):
        return Word(f"{value:g}", "bare", value), end
    kind, size, end = unit
    part = _fraction(pieces, end + 1) if _get(pieces, end) == "and" else None
    if part and not _unit(pieces, _skip(pieces, part[1], *between, "a")):  # "a metre and a half"
        value, end = value + part[0], part[1]
    return Word(" ".join(pieces[at:end]), kind, value * size, size), end


def measured(words: Sequence[Word], index: int, kind: Kind) -> float:
    """The number's value as a `kind`. A bare one takes the unit of the nearest of that kind."""
    word = words[index]
    others = [i for i, other in enumerate(words) if other.kind == kind]
    if word.kind == "bare" and others:
        word = replace(
            word, value=word.value * words[min(others, key=lambda i: abs(i - index))].scale
        )
    return word.value
