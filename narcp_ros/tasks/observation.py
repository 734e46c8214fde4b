"""What a pilot measures, as named columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.state import Rows, States
from narcp_ros.support.errors import NarcpError

Seen = TypeVar("Seen", bound="Observation")


class Observation:
    """N situations. Each column has N rows, of numbers in any shape or of text.

    Columns are stored and never recomputed, so they can hold an order or a memory.
    """

    def __init__(self, columns: Mapping[str, NDArray[Any]]) -> None:
        self.columns = columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            return self.columns[name]
        except KeyError:
            raise NarcpError(
                f"The task measures no {name!r}; add that column, or use one of: "
                f"{', '.join(self.columns)}."
            ) from None

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def states(self, name: str) -> States:
        """A column of shape (N, 8), as `States.to_array` makes it."""
        return States.from_array(self[name])

    def table(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Columns of single numbers side by side, shape (N, names)."""
        return (
            np.array([self[name] for name in names], dtype=float).reshape(len(names), len(self)).T
        )

    def take(self: Seen, rows: Rows) -> Seen:
        return type(self)({name: column[rows] for name, column in self.columns.items()})

    def with_columns(self: Seen, **columns: NDArray[Any]) -> Seen:
        return type(self)({**self.columns, **columns})

    def with_labels(self: Seen, **labels: str) -> Seen:
        """With columns of text that are the same in every row."""
        return self.with_columns(**{k: text_column([v], len(self)) for k, v in labels.items()})


def text_column(texts: Sequence[str], count: int) -> NDArray[Any]:
    """From `count` texts, or from one for all rows."""
    return np.array(list(texts) * count if len(texts) == 1 else texts, dtype=object)


def concatenate(parts: Sequence[Seen]) -> Seen:
    """The rows of all parts, with the columns that all have."""
    names = [name for name in parts[0].columns if all(name in part for part in parts)]
    return type(parts[0])({name: np.concatenate([part[name] for part in parts]) for name in names})
