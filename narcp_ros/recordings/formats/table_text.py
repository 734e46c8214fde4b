"""Finding the table in a text file, and reading its known columns as numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from narcp_ros.core.state import Floats
from narcp_ros.recordings.formats import cells
from narcp_ros.recordings.formats.columns import (
    Column,
    is_unit,
    names_a_flight,
    parse_heading,
    tidy_unit,
)
from narcp_ros.recordings.log import GrowingTable, Log, listing

LOOK_AHEAD_LINES = 1000  # for the header and the decimal mark
COMMENT_MARKS = ("#", "%", "//")
TUM = ["t", "x", "y", "z", "qx", "qy", "qz", "qw"]
EUROC = ["t_ns", "x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz", *["bias"] * 6]

Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    values: dict[str, Floats]  # as written, not yet in SI
    line_numbers: Floats


@dataclass(frozen=True)
class _Layout:
    format: str
    headings: list[str]
    separator: str
    first_row: int  # among the lines that hold something


def parse_table(log: Log) -> Table:
    lines = cells.lines(log)
    start = list(islice(lines, LOOK_AHEAD_LINES))
    layout = _find_layout(log, [line for _, line in start])
    log.format = layout.format
    columns = _known_columns(log, layout.headings)
    body = [line for line in start[layout.first_row :] if not _is_comment(line[1])]
    sample = [cells.split(line, layout.separator) for _, line in body]
    if sample and sum(map(is_unit, sample[0])) >= 3:  # a row of units under the names
        units = dict(enumerate(map(tidy_unit, sample.pop(0))))
        columns = {i: replace(c, unit=c.unit or units.get(i, "")) for i, c in columns.items()}
        body = body[1:]
    dated = {
        i
        for i, column in columns.items()
        if column.key == "time"
        and any(cells.DATE.search("".join(row[i : i + 1])) for row in sample)
    }
    columns |= {i: replace(columns[i], unit="s") for i in dated}
    numeric = [row[i] for row in sample for i in columns.keys() - dated if i < len(row)]
    reader = _RowReader(log, layout, columns, dated, _decimal_mark(log, numeric))
    table = reader.read(chain(body, lines))
    keys = [column.key for column in columns.values()]
    return Table(
        dict(zip(keys, columns.values(), strict=True)),
        dict(zip(keys, table[:, 1:].T, strict=True)),
        table[:, 0],
    )


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS) and not line.startswith("#N/A")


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
                return header
            found = header
        elif not commented and (numbers := _numbers_in(line)):
            separator, row = numbers
            if found and len(found.headings) == len(row):
                # A comment may name the columns with other marks than the rows use.
                return replace(found, separator=separator, first_row=index)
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
            if any("p_rs_r" in heading.lower() for heading in headings):
                return _Layout("EuRoC", headings, separator, index + 1)
            tum = separator == " " and headings[-4:] == TUM[-4:]
            return _Layout("TUM" if tum else "CSV", headings, separator, index + 1)
    return None


def _nameless_layout(log: Log, separator: str, row: list[str], index: int) -> _Layout:
    blanks = separator in " \t"
    nanoseconds = row[0].strip().isdigit() and len(row[0].strip()) > 16
    if len(row) == len(EUROC) or (len(row) == len(TUM) and nanoseconds and not blanks):
        return _Layout("EuRoC", EUROC[: len(row)], separator, index)
    if len(row) == len(TUM):
        return _Layout("TUM", TUM, " " if blanks else separator, index)
    raise log.error(
        f"its rows have {len(row)} numbers, where TUM has 8 and EuRoC 17, and no header names "
        "them; add one such as time,x,y,z."
    )


def _known_columns(log: Log, headings: list[str]) -> dict[int, Column]:
    parsed = [parse_heading(heading) for heading in headings]
    columns = {index: column for index, column in enumerate(parsed) if column}
    seen: dict[str, Column] = {}
    for column in columns.values():
        if (other := seen.setdefault(column.key, column)) is not column:
            raise log.error(
                f"the columns {other.heading!r} and {column.heading!r} both give {column.key}; "
                "rename or remove one."
            )
    ignored = [h.strip() for h, c in zip(headings, parsed, strict=True) if h.strip() and not c]
    if ignored and log.format != "EuRoC":
        log.notes.append(f"ignored the columns {listing(ignored)}")
    return columns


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


@dataclass
class _RowReader:
    log: Log
    layout: _Layout
    columns: dict[int, Column]
    dated: set[int]
    decimal_mark: str

    def read(self, lines: Iterable[Line]) -> Floats:
        """Each row's line number, then its known columns."""
        rows = GrowingTable(self.log, 1 + len(self.columns))
        unread, first_problem, cut_line = 0, "", 0
        for line_number, row in self._rows(lines):
            if cut_line:
                unread += 1
                first_problem = first_problem or f"line {cut_line} has too few cells"
            cut_line = line_number if len(row) < len(self.layout.headings) else 0
            if not cut_line:
                try:
                    rows.add([line_number, *self._numbers(row)])
                except ValueError as error:
                    if error.__cause__ is None:  # the size limit, not a cell
                        raise
                    unread += 1
                    first_problem = first_problem or f"line {line_number} has {error}"
        if len(rows) < max(unread, 1):
            raise self.log.error(
                f"{first_problem}, and most rows are like it; each needs a number in each column."
                if unread
                else "it has a header but no whole row; check that the recorder ran."
            )
        self.log.drop("unreadable rows", unread + bool(cut_line))
        if unread:
            self.log.warnings.append(f"dropped {unread} unreadable row(s): {first_problem}")
        if cut_line:
            self.log.warnings.append(f"the file is cut in line {cut_line}: read {len(rows):,} rows")
        return rows.table()

    def _rows(self, lines: Iterable[Line]) -> Iterator[tuple[int, list[str]]]:
        width = len(self.layout.headings)
        pending = iter(lines)
        for line_number, line in pending:
            if _is_comment(line):
                continue
            if line.count('"') % 2:  # a quoted note may run over a few lines
                for _, more in islice(pending, 20):
                    line += f" {more}"
                    if line.count('"') % 2 == 0:
                        break
            row = cells.split(line[: cells.MAX_LINE_CHARACTERS], self.layout.separator)
            if len(row) > width and len(_trimmed(row[width:])):
                raise self.log.error(
                    f"line {line_number} has {len(row)} cells, not {width}; check its separators, "
                    "and write decimals with a point."
                )
            if self.layout.separator != " " and len(row) > max(self.columns) + 1:
                row += [""] * (width - len(row))  # only unused cells are left off
            if row[:width] != self.layout.headings:  # joined files repeat their header
                yield line_number, row

    def _numbers(self, row: list[str]) -> list[float]:
        if self.decimal_mark == "." and not self.dated:
            try:
                return [float(row[index]) for index in self.columns]
            except ValueError:
                pass
        numbers = []
        for index, column in self.columns.items():
            cell = row[index]
            try:
                numbers.append(
                    cells.date_s(cell)
                    if index in self.dated
                    else cells.number(cell, self.decimal_mark)
                )
            except ValueError as error:
                raise ValueError(f"{cell.strip()[:30]!r} under {column.heading!r}") from error
        return numbers
