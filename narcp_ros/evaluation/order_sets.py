"""A set of orders to score: a table of words, the targets' names, and what the words mean."""

import csv
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

from narcp_ros.orders.meaning import REFUSALS, parse_meaning
from narcp_ros.orders.order import Order, OrderRefused, check_names, find_target, name_token
from narcp_ros.support.errors import NarcpError, first_line

SHIPPED = {"test": Path(__file__).with_name("orders") / "test.tsv"}
COLUMNS = ("words", "targets", "standing", "meaning", "operator")
MAX_BYTES = 10_000_000
SEPARATORS = "\t,;"


@dataclass(frozen=True)
class Case:
    line: int
    words: str
    targets: tuple[str, ...]
    standing: Order | None
    meaning: Order | None  # None: it must be refused
    also: tuple[Order | None, ...] = ()  # other meanings that are as right
    operator: str | None = None

    def choose(self, which: str, description: str | None, in_use: str | None) -> str:
        """The targets are listed from the nearest on, and stand left and right by turns."""
        if which == "operator":
            if not self.operator:
                raise OrderRefused("No target is the operator; name one.", "unknown_target")
            return self.operator
        fitting = [name for name in self.targets if _words(description or "") <= _words(name)]
        chosen = {
            "nearest": fitting[:1],
            "farthest": fitting[-1:],
            "left": [name for name in fitting if name in self.targets[::2]],
            "right": [name for name in fitting if name in self.targets[1::2]],
            "other": [name for name in fitting if name != in_use],
        }.get(which, [])
        if len(chosen) != 1:
            asked = f"{which} {description or ''}".strip()
            raise OrderRefused(f"No target is called {asked!r:.70}; name one.", "unknown_target")
        return chosen[0]


def _words(name: str) -> set[str]:
    return set(filter(None, name_token(name).casefold().split("_")))


def read_cases(source: str | Path) -> list[Case]:
    """From a file, or from a shipped set by name."""
    path = Path(source) if Path(source).is_file() else SHIPPED.get(str(source), Path(source))
    with path.open("rb") as file:
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise NarcpError(f"{path} is over {MAX_BYTES // 10**6} MB; split it.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise NarcpError(f"{path} is not UTF-8 text; save it as that.") from None
    heading = next((line for line in text.lower().splitlines() if "meaning" in line), "")
    separator = max(SEPARATORS, key=heading.count)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    header: list[str] = []
    cases = []
    try:
        for cells in ([cell.strip() for cell in row] for row in rows):
            if any(cells) and header:
                cases.append(_case(rows.line_num, header, cells))
            elif {"words", "meaning"} <= {cell.lower() for cell in cells}:  # titles come before it
                header = _header(cells)
    except (csv.Error, NarcpError) as error:
        raise NarcpError(f"{path}, line {rows.line_num}: {first_line(error)}") from None
    if not header and text.strip():
        raise NarcpError(f"{path} has no header; add a row with the columns {', '.join(COLUMNS)}.")
    if not cases:
        raise NarcpError(f"{path} holds no orders; give it the columns {', '.join(COLUMNS)}.")
    return cases


def _header(cells: list[str]) -> list[str]:
    names = [cell.lower() for cell in cells]
    if any(names.count(name) > 1 for name in COLUMNS):
        raise NarcpError(f"The header must name the columns {', '.join(COLUMNS)}, once each.")
    return names


def _case(line: int, header: list[str], cells: list[str]) -> Case:
    if any(cells[len(header) :]):
        raise NarcpError("It has more cells than the header; put quotes round the words.")
    row = {**dict.fromkeys(COLUMNS, ""), **dict(zip(header, cells, strict=False))}
    targets = check_names([name.strip() for name in row["targets"].split("|") if name.strip()])
    standing = parse_meaning(row["standing"], targets).filled() if row["standing"] else None
    operator = find_target(row["operator"], targets) if row["operator"] else None
    case = Case(line, row["words"], tuple(targets), standing, None, (), operator)
    meaning, *also = (_meaning(text, case) for text in re.split(r"\s\|\s", row["meaning"]))
    return replace(case, meaning=meaning, also=tuple(also))


def _meaning(text: str, case: Case) -> Order | None:
    match text.lower().split():
        case []:
            raise NarcpError("It has no meaning; write one, or `refuse`.")
        case ["refuse", *reason] if len(reason) < 2 and set(reason) <= set(REFUSALS):
            return None
        case _ if not case.words:
            raise NarcpError("It has a meaning but no words; write what is said.")
    return parse_meaning(text, case.targets, case.standing and case.standing.flown, case.choose)
