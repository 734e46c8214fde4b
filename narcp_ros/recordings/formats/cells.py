"""Lines and cells of text, as people, scripts and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.log import Log

MAX_LINE_CHARACTERS = 100_000
SEPARATORS = ("\t", ";", "|", ",", " ")
MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none"}
TRUTH = {"true": 1.0, "false": 0.0}
DAY_S = 86_400
STAMP = re.compile(
    r"(?:(?P<date>\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4})(?:[T/]|,? +))?"
    r"(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d):(?P<seconds>[0-6]\d([.,]\d+)?)"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d))?",
    re.IGNORECASE,
)
PACKED_CLOCK = re.compile(r"([01]?\d|2[0-3])([0-5]\d)([0-5]\d(?:\.\d+)?)")  # hhmmss
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
HEMISPHERES = {"latitude": {"N": 1.0, "S": -1.0}, "longitude": {"E": 1.0, "W": -1.0}}
NOT_A_RECORDING = "it is not a bag, an autopilot's log, a GPX track, NMEA or a table"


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


def bare(cell: str) -> str:
    """Without the wrapping and typography that spreadsheets add."""
    text = unicodedata.normalize("NFKC", cell).strip("\0").strip().lstrip("='").strip("\"'")
    if negative := re.fullmatch(r"\(([\d.,]+)\)|([\d.,]+)-", text):
        return f"-{negative[1] or negative[2]}"
    return text.replace("\u2212", "-")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal. `1,234` alone proves nothing."""
    marks = set()
    for cell in map(bare, cells):
        if last := re.fullmatch(r"[-+]?([\d.,\s']*)([.,])(\d*)([eE][-+]?\d+)?", cell):
            could_group = re.fullmatch(rf"[1-9]\d{{0,2}}(\{last[2]}\d{{3}})*", last[1])
            if not (could_group and len(last[3]) == 3 and not last[4]):
                marks.add(last[2])
    return marks


def number(cell: str, decimal_mark: str = ".") -> float:
    """NaN for a cell that is marked missing; ValueError for one that is not a number."""
    text = bare(cell)
    if text.lower() in MISSING or text.lower() in TRUTH:
        return TRUTH.get(text.lower(), math.nan)
    group = "," if decimal_mark == "." else "."
    if grouped := re.match(rf"[-+]?[1-9]\d{{0,2}}([\s'{group}]\d{{3}})+(?!\d)", text):
        text = re.sub(rf"[\s'{group}]", "", grouped[0]) + text[grouped.end() :]
    if group in text:
        raise ValueError(cell)
    return float(text.replace(",", "."))


def letter(cell: str) -> str:
    """`S` for `s` or `South`. Other text is only put in capitals."""
    return re.sub("(?<=^[NSEW])(ORTH|OUTH|AST|EST)$", "", bare(cell).upper())


def degrees(cell: str, decimal_mark: str, signs: dict[str, float]) -> float:
    """A latitude or longitude, as in `-33.85`, `33.85 S`, `S33 51.0` or `33°51'00"S`."""
    text = bare(cell).upper()
    parts = re.findall(r"[\d.,]+", text)
    letters = re.sub(r"[\d.,\s°O'\"\u2032:+-]", "", text)  # NFKC makes an o of º
    if not parts or (len(parts) == 1 and "°" not in text and letters not in signs):
        return number(cell, decimal_mark)
    whole, *sixtieths = (number(part, "," if "," in part else ".") for part in parts)
    if (letters and letters not in signs) or sixtieths[2:] or max(sixtieths, default=0) > 60:
        return number(cell, decimal_mark)
    size = whole + sum(part / 60**place for place, part in enumerate(sixtieths, 1))
    return size * signs.get(letters, -1.0 if text.startswith("-") else 1.0)


def day_s(cell: str) -> float:
    """The start of a day as Unix seconds, or 0 unless the year comes first: 01/02 is either."""
    parts = YEAR_FIRST.fullmatch(bare(cell))
    return (date(*map(int, parts.groups())) - date(1970, 1, 1)).days * DAY_S if parts else 0.0


def stamp_s(cell: str) -> float:
    """A time of day in seconds, with its date if it has one. Without a zone it is taken as UTC."""
    text = bare(cell)
    if packed := PACKED_CLOCK.fullmatch(text):
        text = ":".join(packed.groups())
    if not (parts := STAMP.fullmatch(text)):
        raise ValueError(cell)
    hours, minutes = int(parts["hours"]), int(parts["minutes"])
    if half := parts["half"]:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    if zone := parts["zone"]:
        hours, minutes = hours - int(zone), minutes - int(zone[0] + parts["zone_minutes"])
    clock_s = 3600 * hours + 60 * minutes + float(parts["seconds"].replace(",", "."))
    return day_s(parts["date"] or "") + clock_s


def past_midnight(clock_s: Floats) -> Floats:
    """Times of day that count on where the clock starts again."""
    days = np.cumsum(np.diff(clock_s, prepend=clock_s[:1]) < -DAY_S / 2)
    counted_s: Floats = clock_s + DAY_S * days
    return counted_s
