"""Reads the files of phrases and names. docs/reader.md describes their form."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile
from pathlib import Path
from random import Random

from narcp_ros.orders.marking.columns import STEP_FIELDS
from narcp_ros.support.errors import NarcpError

HERE = Path(__file__).parent
SYNONYMS = HERE / "names/synonyms.tsv"  # which only the lexicon holds, so they shape no weight
SECOND_ROUND = HERE / "phrases/second_round"
MAX_BYTES = 10_000_000
MAX_DEPTH = 12
MAX_WEIGHT_IN_LIST = 100
_INNERMOST = re.compile(r"\(([^()]*\|[^()]*)\)")
_LISTED = re.compile(r"\{@(\w+)\}")
_KEYED = re.compile(r"\{(\w+):([-+*]?)([a-z]+)\}")  # {H:-height} is {H}<height=-{H}>
_JOINED = re.compile(r"(?:[,;.]|\s(?:and|then)\b)(?:[,;.\s]|\b(?:and|then)\b)*(?=[^,;.\s])")
_HEADING = re.compile(
    r"(?P<meaning>[^@*]*?)\s*(@\s*(?P<when>[a-z_ ]+?))?\s*(\*\s*(?P<weight>\d+))?"
)
_OTHER_SEPARATOR = re.compile(rf"[,;]\"?({'|'.join(STEP_FIELDS['verb'])}|refuse)( \S+=\S+)*$")
_NAMES_HEADER = re.compile(r"names?", re.IGNORECASE)
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Phrase:
    words: str
    meaning: str
    place: str  # file and line, for errors
    standing: tuple[str, ...] = ()  # the standing verbs under which it means this; empty is any
    weight: int = 1


@dataclass(frozen=True)
class Name:
    text: str
    synonyms: tuple[str, ...]
    group: int
    general: tuple[str, ...]  # words for any name of its group


@dataclass
class Phrasebook:
    orders: list[Phrase] = field(default_factory=list)
    clauses: dict[str, list[Phrase]] = field(default_factory=lambda: defaultdict(list))  # by verb
    lists: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def worded(self, text: str, rng: Random) -> str:
        """`(a|b|)` becomes a, b or nothing, and `{@name}` a line of that list. They may nest."""
        for _ in range(MAX_DEPTH):
            count = 1
            while count:
                text, count = _INNERMOST.subn(lambda match: rng.choice(match[1].split("|")), text)
            text, count = _LISTED.subn(lambda match: rng.choice(self.lists[match[1]]), text)
            if not count:
                return " ".join(_KEYED.sub(r"{\1}<\3=\2{\1}>", text).split())
        raise NarcpError("its lists name each other without end")

    def vocabulary(self) -> tuple[list[str], set[str]]:
        """All its words, the commonest first, and those that only refused phrases have."""
        counts, placed = Counter[str](), set[str]()
        lines = [(phrase.words, phrase.meaning) for phrase in self.orders]
        lines += [(clause.words, "") for some in self.clauses.values() for clause in some]
        lines += [(line, name) for name, some in self.lists.items() for line in some]
        for words, meaning in dict.fromkeys(lines):
            words = re.sub(r"\{[^{}]*\}|<\w+=[^>]*>", " ", words.lower())
            counts.update(re.findall(r"[^\W\d_]+", words))
            if not meaning.startswith(("refuse", "odd")):
                placed.update(re.findall(r"[^\W\d_]+", re.sub(r"\[.*?\]", " ", words)))
        return [word for word, _ in counts.most_common()], counts.keys() - placed


def _lines(path: Path) -> Iterator[tuple[str, str, str]]:
    """The first two cells of each line that is no comment, and where it is."""
    if path.stat().st_size > MAX_BYTES:
        raise NarcpError(f"{path} is over 10 MB; split it, or check the path.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise NarcpError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    for number, line in enumerate(text.splitlines(), 1):
        if not line.lstrip().startswith("#"):
            first, second, *_ = map(_unquoted, re.split(r"\t+", f"{line.strip()}\t"))
            yield first, second, f"{path}, line {number}"


def _unquoted(cell: str) -> str:
    """A phrase may begin with a quoted word, whose quotes `csv` would drop."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def phrase_files(more: Sequence[str]) -> list[Path]:
    first, second = (sorted(folder.glob("*.tsv")) for folder in (HERE / "phrases", SECOND_ROUND))
    return [*first, *(Path(path).expanduser() for path in more), *second]


def all_files(phrases: Sequence[str], names: Sequence[str]) -> list[list[Path]]:
    """Of phrases, of things and of qualities: the shipped ones, and the user's."""
    things = [HERE / "names/things.tsv", *(Path(path).expanduser() for path in names)]
    return [phrase_files(phrases), things, [HERE / "names/qualities.tsv"]]


def digest(files: Sequence[Sequence[Path]]) -> str:
    text = b"".join(path.read_bytes() for some in files for path in some)
    return hashlib.sha256(text).hexdigest()


def read_phrases(paths: Sequence[Path]) -> Phrasebook:
    book = Phrasebook()
    for path in paths:
        heading, lines = "", [line for line in _lines(path) if line[0] or line[1]]
        if not lines:
            raise NarcpError(f"{path} holds no phrases; check the file.")
        for words, own, place in lines:
            if words.startswith("="):
                heading = words[1:].strip()
                continue
            if not own and _OTHER_SEPARATOR.search(words):
                raise NarcpError(f"{place} has no tab before its meaning; save it with tabs.")
            parts = _HEADING.fullmatch((own.strip() or heading).lower())
            if not parts or not (parts["meaning"] or parts["when"]):
                raise NarcpError(
                    f"{place} has no meaning; put one after a tab, or `= meaning` above it."
                )
            meaning = re.sub(r"\{[tudhnabselw]2?\}", lambda slot: slot[0].upper(), parts["meaning"])
            verbs, plus, added = f"{meaning} ".partition(" + ")
            weight = int(parts["weight"] or 1)
            if not meaning:
                book.lists[parts["when"]] += [words] * min(weight, MAX_WEIGHT_IN_LIST)
            elif plus:
                for verb in verbs.split():
                    book.clauses[verb].append(Phrase(words, added.strip(), place, (), weight))
            else:
                standing = tuple((parts["when"] or "").split())
                words = _with_steps_marked(words.strip(), meaning.count(";"))
                book.orders.append(Phrase(words, meaning, place, standing, weight))
    return book


def _with_steps_marked(words: str, count: int) -> str:
    """With a `^` before each comma, "and" or "then", if there is just one for each later step."""
    joins = _JOINED.findall(words)
    if "^" in words or len(joins) != count or re.search(r"\b(before|after|first|once)\b", words):
        return words
    return _JOINED.sub(lambda join: f" ^ {join[0]}", words)


def read_names(paths: Sequence[Path]) -> list[Name]:
    names, group = [], 0
    for path in paths:
        general: tuple[str, ...] = ()
        group += 1
        for text, synonyms, place in _name_lines(path):
            if text.startswith("="):
                group, general = group + 1, _options(text[1:])
            elif set(text) & set(',;|"`') or not text.isprintable():
                raise NarcpError(f"{place} is not one name; put a tab before its synonyms.")
            else:
                names.append(Name(text.strip().lower(), _options(synonyms), group, general))
    return names


def _name_lines(path: Path) -> list[tuple[str, str, str]]:
    """Without a header and what stands above it, or a title that an empty line sets apart."""
    lines = list(dropwhile(lambda line: not line[0], _lines(path)))
    above = list(takewhile(lambda line: not (line[1] or line[0].startswith("=")), lines))
    first = [text.strip() for text, _, _ in lines[: len(above) + 1]]
    if headers := [row for row, text in enumerate(first) if _NAMES_HEADER.fullmatch(text)]:
        lines = lines[headers[0] + 1 :]
    elif len(above) > 1 and not first[1] and any(text for text, _, _ in lines[1:]):
        title, _, place = lines.pop(0)
        logger.warning("%s: took %r for a title, as an empty line follows it.", place, title[:60])
    return [line for line in lines if line[0]]


def _options(text: str) -> tuple[str, ...]:
    return tuple(option.strip().lower() for option in text.split("|") if option.strip())
