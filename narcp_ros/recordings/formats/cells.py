"""Lines and cells of text, as people, scripts and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone

from narcp_ros.recordings.log import Log

MAX_LINE_CHARACTERS = 100_000
SEPARATORS = ("\t", ";", "|", ",", " ")
MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none"}
TRUTH = {"true": 1.0, "false": 0.0}
DATE = re.compile(r"(\d{4}[-/]\d\d[-/]\d\d)[T /](\d\d:\d\d:\d\d)([.,]\d+)? ?(Z|UTC|[+-]\d\d:\d\d)?")
NOT_A_RECORDING = "it is not a bag, an autopilot's log, a GPX track or a table"


def lines(log: Log, text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    if "\0" in text[:4096].rstrip("\0"):
        raise log.error(
            f"{NOT_A_RECORDING}; if it is packed or a workbook, unpack it or save it as CSV."
        )
    for number, found in enumerate(re.finditer(r"([^\r\n]*)(\r\n?|\n|$)", text), 1):
        if (line := found[1]).strip(' \t,;|"\0\x1a\xa0'):
            if len(line) >= MAX_LINE_CHARACTERS:
                raise log.error(f"{NOT_A_RECORDING}: line {number} is too long.")
            yield number, line.strip("\0\x1a\ufeff")


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.partition(" #")[0].split()
    if '"' not in line:
        return line.split(separator)
    return next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True))


def _bare(cell: str) -> str:
    """Without the wrapping and typography that spreadsheets add."""
    text = unicodedata.normalize("NFKC", cell).strip().lstrip("='").strip("\"'")
    if negative := re.fullmatch(r"\(([\d.,]+)\)|([\d.,]+)-", text):
        return f"-{negative[1] or negative[2]}"
    return text.replace("\u2212", "-")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal. `1,234` alone proves nothing."""
    marks = set()
    for cell in map(_bare, cells):
        if last := re.fullmatch(r"[-+]?([\d.,\s']*)([.,])(\d*)([eE][-+]?\d+)?", cell):
            could_group = re.fullmatch(rf"[1-9]\d{{0,2}}(\{last[2]}\d{{3}})*", last[1])
            if not (could_group and len(last[3]) == 3 and not last[4]):
                marks.add(last[2])
    return marks


def number(cell: str, decimal_mark: str = ".") -> float:
    """NaN for a cell that is marked missing; ValueError for one that is not a number."""
    text = _bare(cell)
    if text.lower() in MISSING or text.lower() in TRUTH:
        return TRUTH.get(text.lower(), math.nan)
    group = "," if decimal_mark == "." else "."
    if grouped := re.match(rf"[-+]?[1-9]\d{{0,2}}([\s'{group}]\d{{3}})+(?!\d)", text):
        text = re.sub(rf"[\s'{group}]", "", grouped[0]) + text[grouped.end() :]
    if group in text:
        raise ValueError(cell)
    return float(text.replace(",", "."))


def date_s(cell: str) -> float:
    """An ISO 8601 time as Unix seconds. One without a zone is taken as UTC."""
    parts = DATE.fullmatch(_bare(cell))
    if not parts:
        raise ValueError(cell)
    day, clock, fraction, zone = parts.groups("")
    moment = datetime.fromisoformat(f"{day.replace('/', '-')}T{clock}{zone * (':' in zone)}")
    whole_s = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return whole_s + float("0." + fraction[1:])
