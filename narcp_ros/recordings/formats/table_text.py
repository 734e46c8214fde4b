"""Finding the table in a text file, and reading chosen columns as numbers."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from narcp_ros.core.state import Floats
from narcp_ros.recordings.formats import cells
from narcp_ros.recordings.formats.columns import (
    is_unit,
    names_a_flight,
    parse_heading,
    tidy_unit,
)
from narcp_ros.recordings.formats.programs import whole_headings
from narcp_ros.recordings.log import GrowingTable, Log, listing

LOOK_AHEAD_LINES = 1000  # for the header and the decimal mark
MAX_NOTE_LINES = 20  # of one quoted cell
COMMENT_MARKS = ("#", "%", "//")
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
TUM = ["t", "x", "y", "z", "qx", "qy", "qz", "qw"]
EUROC = ["t", "x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz", *[""] * 6]

Line = tuple[int, str]


@dataclass(frozen=True)
class _Layout:
    format: str
    headings: list[str]
    separator: str
    first_row: int  # among the lines that hold something
    unnamed: int = 0  # columns at the end whose headings are empty


class Table:
    """A header and the rows under it, which can be read once."""

    def __init__(self, log: Log, text: str) -> None:
        lines = cells.lines(log, text)
        start = list(islice(lines, LOOK_AHEAD_LINES))
        layout = _find_layout(log, [line for _, line in start])
        log.format, self.headings = layout.format, layout.headings
        self._log, self._separator, self._unnamed = log, layout.separator, layout.unnamed
        self._header = start[layout.first_row - 1][1] if layout.first_row else ""
        body = [line for line in start[layout.first_row :] if not _is_comment(line[1])]
        self._sample = [cells.split(line, layout.separator) for _, line in body]
        self.columns = {i: c for i, h in enumerate(self.headings) if (c := parse_heading(h))}
        if body and sum(map(is_unit, self._sample[0])) >= 3:  # a row of units under the names
            units = dict(enumerate(map(tidy_unit, self._sample.pop(0))))
            for i, column in self.columns.items():
                self.columns[i] = replace(column, unit=column.unit or units.get(i, ""))
            body = body[1:]
        self._dated = {
            i
            for i, column in self.columns.items()
            if column.quantity == "time" and any(map(cells.DATE.search, self.sample(i)))
        }
        self.columns |= {i: replace(self.columns[i], unit="s") for i in self._dated}
        self._lines = chain(body, lines)
        self.names: dict[str, int] = {}  # the number that stands for each vehicle's name

    def sample(self, index: int) -> list[str]:
        """The first cells of a column that hold something."""
        return [row[index] for row in self._sample if index < len(row) and row[index].strip()]

    def read(self, indices: list[int]) -> tuple[Floats, dict[int, Floats]]:
        """Each row's line number, and these columns as they are written."""
        log, self._used = self._log, indices
        self._named = {i for i in indices if self.columns[i].quantity == "name"}
        numeric = set(indices) - self._dated - self._named
        self._mark = _decimal_mark(log, [cell for i in numeric for cell in self.sample(i)])
        self._plain = self._mark == "." and len(numeric) == len(indices)
        rows = GrowingTable(log, 1 + len(indices))
        unread, first_problem, cut_line = 0, "", 0
        for line_number, row in self._rows():
            if cut_line:
                unread += 1
                first_problem = first_problem or f"line {cut_line} has too few cells"
            cut_line = line_number if len(row) < len(self.headings) else 0
            if not cut_line:
                try:
                    numbers = self._numbers(row)
                except ValueError as error:
                    unread += 1
                    first_problem = first_problem or f"line {line_number} has {error}"
                else:
                    rows.add([line_number, *numbers])
        if len(rows) < max(unread, 1):
            raise log.error(
                f"{first_problem}, and most rows are like it; each needs a number in each column."
                if unread
                else "it has a header but no whole row; check that the recorder ran."
            )
        log.drop("unreadable rows", unread + bool(cut_line))
        if unread:
            log.warnings.append(f"dropped {unread} unreadable row(s): {first_problem}")
        if cut_line:
            log.warnings.append(f"the file is cut in line {cut_line}: read {len(rows):,} rows")
        table = rows.table()
        return table[:, 0], dict(zip(indices, table[:, 1:].T, strict=True))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        width, needed = len(self.headings), max(self._used) + 1
        ahead: deque[Line] = deque()
        while found := ahead.popleft() if ahead else next(self._lines, None):
            line_number, line = found
            if _is_comment(line) or line == self._header:  # joined files repeat their header
                continue
            if line.count('"') % 2:
                ahead.extend(islice(self._lines, MAX_NOTE_LINES - len(ahead)))
                line = self._closed(line, ahead)
            row = cells.split(line[: cells.MAX_LINE_CHARACTERS], self._separator)
            if len(row) > width and len(_trimmed(row[width + self._unnamed :])):
                raise self._log.error(
                    f"line {line_number} has {len(row)} cells, not {width}; check its separators, "
                    "and write decimals with a point."
                )
            if self._separator != " " and len(row) > needed:
                row += [""] * (width - len(row))  # only unused cells are left off
            yield line_number, row

    def _closed(self, line: str, ahead: deque[Line]) -> str:
        """A quoted note may run over a few lines, but a stray quote never swallows a row."""
        for count, (_, more) in enumerate(ahead, 1):
            if self._is_row(more):
                break
            if more.count('"') % 2:
                return " ".join([line, *(ahead.popleft()[1] for _ in range(count))])
        whole = len(cells.split(line, self._separator)) == len(self.headings)
        return line if whole else line.replace('"', "")

    def _is_row(self, line: str) -> bool:
        try:
            return bool(self._numbers(cells.split(line.replace('"', ""), self._separator)))
        except (ValueError, IndexError):
            return False

    def _numbers(self, row: list[str]) -> list[float]:
        if self._plain:
            try:
                return [float(row[index] or "nan") for index in self._used]
            except ValueError:
                pass
        return [self._number(index, row[index]) for index in self._used]

    def _number(self, index: int, cell: str) -> float:
        if index in self._named:
            return self.names.setdefault(cell.strip(' "'), len(self.names))
        try:
            return cells.date_s(cell) if index in self._dated else cells.number(cell, self._mark)
        except ValueError as error:
            raise ValueError(f"{cell.strip()[:30]!r} under {self.headings[index]!r}") from error


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS) and not SHEET_ERROR.match(line)


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _numbers_in(line: str) -> tuple[str, list[str]] | None:
    """The separator and cells of a line that is all numbers."""
    for separator in cells.SEPARATORS:
        row = _trimmed(cells.split(line, separator))
        try:
            for cell in row:
                cells.number(cell, "," if "," in cell else ".")
        except ValueError:
            continue
        if len(row) >= 4:
            return separator, row
    return None


def _find_layout(log: Log, lines: list[str]) -> _Layout:
    found = None
    for index, line in enumerate(lines):
        commented = _is_comment(line)
        if header := _header_in(line.lstrip(" #%/") if commented else line, index):
            if not commented:
                above = [cells.split(line, header.separator) for line in lines[:index]]
                if (whole := whole_headings(header.headings, above)) is None:
                    return header
                unnamed = len(cells.split(line, header.separator)) - len(whole)
                return replace(header, headings=whole, unnamed=unnamed)
            found = header
        elif not commented and (numbers := _numbers_in(line)):
            separator, row = numbers
            if found and len(found.headings) == len(row):
                # A comment may name the columns with other marks than the rows use.
                return replace(found, separator=separator, first_row=index)
            if found and separator == found.separator != " " and len(row) < len(found.headings):
                return found  # its last cells are empty
            _check_no_header(log, lines[:index], separator, len(row))
            return _nameless_layout(log, separator, row, index)
        elif found and not commented:
            return found
    if found:
        return found
    raise log.error(f"{cells.NOT_A_RECORDING}; a table needs a header such as time,x,y,z.")


def _header_in(line: str, index: int) -> _Layout | None:
    for separator in cells.SEPARATORS:
        headings = _trimmed(cells.split(line, separator))
        if names_a_flight([parse_heading(heading) for heading in headings]):
            tum = separator == " " and headings[-4:] == TUM[-4:]
            return _Layout("TUM" if tum else "CSV", headings, separator, index + 1)
    return None


def _check_no_header(log: Log, above: list[str], separator: str, width: int) -> None:
    """Numbers are only read by their order if no line above them could be naming them."""
    for line in above:
        text = line.lstrip(" #%/")
        if not any(len(_trimmed(cells.split(text, s))) == width for s in cells.SEPARATORS):
            if len(_trimmed(cells.split(text, separator))) < 4 or separator == " ":
                continue
        elif _is_comment(line) and len(re.findall(r"\b[a-z]{3,}\s", text)) > width / 2:
            log.warnings.append(f"took {line[:60]!r} for a comment, not for the header")
            continue
        raise log.error(
            f"the header {line.strip()[:80]!r} is not understood; name the columns as in "
            "time,x,y,z, or remove the line if it is no header."
        )


def _nameless_layout(log: Log, separator: str, row: list[str], index: int) -> _Layout:
    blanks = separator in " \t"
    nanoseconds = row[0].strip().isdigit() and len(row[0].strip()) > 16
    if len(row) == len(EUROC) or (len(row) == len(TUM) and nanoseconds and not blanks):
        layout = _Layout("EuRoC", EUROC[: len(row)], separator, index)
    elif len(row) == len(TUM):
        layout = _Layout("TUM", TUM, " " if blanks else separator, index)
    else:
        raise log.error(
            f"its rows have {len(row)} numbers, where TUM has 8 and EuRoC 17, and no header "
            "names them; add one such as time,x,y,z."
        )
    log.assumed.append(f"{layout.format}'s order of columns ({listing(layout.headings[:8])})")
    return layout


def _decimal_mark(log: Log, sample: list[str]) -> str:
    marks = cells.decimal_marks(sample)
    if len(marks) == 1:
        return marks.pop()
    if with_comma := next((cell for cell in sample if "," in cell), None):
        raise log.error(
            f"cannot tell whether the comma in {with_comma.strip()[:30]!r} marks decimals or "
            "thousands; save every number with a decimal point and no grouping."
        )
    return "."
