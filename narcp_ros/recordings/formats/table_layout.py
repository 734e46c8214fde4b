"""Finding the table in a text file: its header, its separator and its first row."""

import re
from dataclasses import dataclass, replace

from narcp_ros.recordings.formats import cells
from narcp_ros.recordings.formats.columns import (
    names_a_flight,
    parse_heading,
)
from narcp_ros.recordings.formats.programs import whole_headings
from narcp_ros.recordings.log import Log, listing

COMMENT_MARKS = ("#", "%", "//")
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
TUM = ["t", "x", "y", "z", "qx", "qy", "qz", "qw"]
EUROC = ["t", "x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz", *[""] * 6]
LABEL = re.compile(r"^[a-z ]+:\s+(?!.*:)", re.IGNORECASE)  # as in `# format: t x y z`


@dataclass(frozen=True)
class Layout:
    format: str
    headings: list[str]
    separator: str
    first_row: int  # among the lines that hold something
    unnamed: int = 0  # columns at the end whose headings are empty


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS) and not SHEET_ERROR.match(line)


def trimmed(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _numbers_in(line: str) -> tuple[str, list[str]] | None:
    """The separator and cells of a line that is all numbers."""
    for separator in cells.SEPARATORS:
        row = trimmed(cells.split(line, separator))
        try:
            for cell in row:
                cells.number(cell, "," if "," in cell else ".")
        except ValueError:
            continue
        if len(row) >= 4:
            return separator, row
    return None


def find_layout(log: Log, lines: list[str]) -> Layout:
    found = None
    for index, line in enumerate(lines):
        commented = is_comment(line)
        if header := _header_in(LABEL.sub("", line.lstrip(" #%/")) if commented else line, index):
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


def _header_in(line: str, index: int) -> Layout | None:
    for separator in cells.SEPARATORS:
        headings = trimmed(cells.split(line, separator))
        if names_a_flight([parse_heading(heading) for heading in headings]):
            tum = separator == " " and headings[4:8] == TUM[4:]
            return Layout("TUM" if tum else "CSV", headings, separator, index + 1)
    return None


def _check_no_header(log: Log, above: list[str], separator: str, width: int) -> None:
    """Numbers are only read by their order if no line above them could be naming them."""
    for line in above:
        text = line.lstrip(" #%/")
        if not any(len(trimmed(cells.split(text, s))) == width for s in cells.SEPARATORS):
            if len(trimmed(cells.split(text, separator))) < 4 or separator == " ":
                continue
        elif is_comment(line) and len(re.findall(r"\b[a-z]{3,}\s", text)) > width / 2:
            log.warnings.append(f"took {line[:60]!r} for a comment, not for the header")
            continue
        raise log.error(
            f"the header {line.strip()[:80]!r} is not understood; name the columns as in "
            "time,x,y,z, or remove the line if it is no header."
        )


def _nameless_layout(log: Log, separator: str, row: list[str], index: int) -> Layout:
    blanks = separator in " \t"
    nanoseconds = row[0].strip().isdigit() and len(row[0].strip()) > 16
    if len(row) == len(EUROC) or (len(row) == len(TUM) and nanoseconds and not blanks):
        layout = Layout("EuRoC", EUROC[: len(row)], separator, index)
    elif len(row) == len(TUM):
        layout = Layout("TUM", TUM, " " if blanks else separator, index)
    else:
        raise log.error(
            f"its rows have {len(row)} numbers, where TUM has 8 and EuRoC 17, and no header "
            "names them; add one such as time,x,y,z."
        )
    log.assumed.append(f"{layout.format}'s order of columns ({listing(layout.headings[:8])})")
    return layout
