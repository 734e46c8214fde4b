"""Reading chosen columns of a table as numbers."""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from narcp_ros.core.state import Floats
from narcp_ros.recordings.formats import cells
from narcp_ros.recordings.formats.columns import (
    LETTERED,
    Column,
    is_unit,
    parse_heading,
    tidy_unit,
)
from narcp_ros.recordings.formats.table_layout import find_layout, is_comment, trimmed
from narcp_ros.recordings.log import GrowingTable, Log

LOOK_AHEAD_LINES = 1000  # for the header and the decimal mark
MAX_NOTE_LINES = 20  # of one quoted cell
WORDY = ("name", "date", *LETTERED)  # columns that hold no numbers

Line = tuple[int, str]


class Table:
    """A header and the rows under it, which can be read once."""

    def __init__(self, log: Log, text: str) -> None:
        lines = cells.lines(log, text)
        start = list(islice(lines, LOOK_AHEAD_LINES))
        layout = find_layout(log, [line for _, line in start])
        log.format, self.headings = layout.format, layout.headings
        self._log, self._separator, self._unnamed = log, layout.separator, layout.unnamed
        self._header = start[layout.first_row - 1][1] if layout.first_row else ""
        body = [line for line in start[layout.first_row :] if not is_comment(line[1])]
        self._sample = [cells.split(line, layout.separator) for _, line in body]
        self.columns = {i: c for i, h in enumerate(self.headings) if (c := parse_heading(h))}
        if body and sum(map(is_unit, self._sample[0])) >= 3:  # a row of units under the names
            units = dict(enumerate(map(tidy_unit, self._sample.pop(0))))
            for i, column in self.columns.items():
                self.columns[i] = replace(column, unit=column.unit or units.get(i, ""))
            body = body[1:]
        self._find_stamps()
        self._find_hemispheres()
        self._lines = chain(body, lines)
        self.names: dict[str, int] = {}  # the number that stands for each vehicle's name

    def _find_stamps(self) -> None:
        """Notes the columns that hold dates or times of day, whose unit is then known."""
        dates = [i for i, column in self.columns.items() if column.quantity == "date"]
        self.clocks: set[int] = set()
        for i, column in list(self.columns.items()):
            if column.quantity not in ("time", "date"):
                continue
            sample = [cells.bare(cell) for cell in self.sample(i)]
            # Only beside a date is 101500 a time of day.
            packed = dates and i not in dates and not column.unit and sample
            if any(map(cells.STAMP.fullmatch, sample)) or (
                packed and all(map(cells.PACKED_CLOCK.fullmatch, sample))
            ):
                self.clocks.add(i)
                word = "datetime" if i in dates else column.word
                self.columns[i] = replace(column, word=word, unit="s")

    def _find_hemispheres(self) -> None:
        """A column of N and S beside a latitude gives its sign, whatever it is called."""
        for quantity, angle in LETTERED.items():
            for i, column in list(self.columns.items()):
                for beside in (i + 1, i - 1) if column.quantity == angle else ():
                    letters = {cells.letter(cell) for cell in self.sample(beside)}
                    named = 0 <= beside < len(self.headings)
                    if named and letters and letters <= cells.HEMISPHERES[angle].keys():
                        word = quantity.replace("_", "")
                        self.columns[beside] = Column(self.headings[beside], column.owner, word, "")
                        break

    def sample(self, index: int) -> list[str]:
        """The first cells of a column that hold something."""
        return [row[index] for row in self._sample if index < len(row) and row[index].strip()]

    def read(self, indices: list[int]) -> tuple[Floats, dict[int, Floats]]:
        """Each row's line number, and these columns as they are written."""
        log, self._used = self._log, indices
        numeric = {i for i in indices if self.columns[i].quantity not in WORDY} - self.clocks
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
            if is_comment(line) or line == self._header:  # joined files repeat their header
                continue
            if line.count('"') % 2:
                ahead.extend(islice(self._lines, MAX_NOTE_LINES - len(ahead)))
                line = self._closed(line, ahead)
            row = cells.split(line[: cells.MAX_LINE_CHARACTERS], self._separator)
            if len(row) > width and len(trimmed(row[width + self._unnamed :])):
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
        column = self.columns[index]
        try:
            if index in self.clocks:
                return cells.stamp_s(cell)
            match column.quantity:
                case "name":
                    return self.names.setdefault(cell.strip(' "'), len(self.names))
                case "date":
                    return cells.day_s(cell)
                case "latitude" | "longitude":
                    return cells.degrees(cell, self._mark, cells.HEMISPHERES[column.quantity])
                case "north_south" | "east_west":
                    signs = cells.HEMISPHERES[LETTERED[column.quantity]]
                    return signs.get(cells.letter(cell), math.nan)
                case "altitude" if column.scale == 1:  # a logger may write `45.2 M`
                    cell = re.sub(r"(?<=\d) ?[mM]\s*$", "", cell)
            return cells.number(cell, self._mark)
        except ValueError as error:
            raise ValueError(f"{cell.strip()[:30]!r} under {self.headings[index]!r}") from error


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
