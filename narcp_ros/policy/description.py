"""What a pilot's prompts say of its vehicle. New words need a new start of the prompts."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.tasks.observation import Observation

Columns = Mapping[str, NDArray[Any]]


class VehicleWords:
    """One thread may `update` it while another decides.

    Args:
        prepare: Computes the start of the prompts for these labels, which takes milliseconds.
    """

    def __init__(self, prepare: Callable[[Mapping[str, str]], None]) -> None:
        self._prepare = prepare
        self._columns: Columns = {}
        self._preparing: threading.Thread | None = None

    def added_to(self, seen: Observation) -> Observation:
        if not (columns := self._columns):
            return seen
        if len(next(iter(columns.values()))) == len(seen):
            return seen.with_columns(**columns)
        rows = np.arange(len(seen))
        return seen.with_columns(**{name: each[rows % len(each)] for name, each in columns.items()})

    def update(self, columns: Columns, wait: bool) -> None:
        """Unless `wait`, the old words stay until a thread has prepared the new ones."""
        if columns is self._columns:
            return
        if wait:
            self._prepare(_labels(columns))
            self._columns = columns
        elif not (self._preparing and self._preparing.is_alive()):
            if _labels(columns) != _labels(self._columns):
                self._preparing = threading.Thread(target=self._take, args=[columns], daemon=True)
                self._preparing.start()
            else:
                self._columns = columns

    def _take(self, columns: Columns) -> None:
        try:
            self._prepare(_labels(columns))
        finally:  # if that failed, so will the next decision, and the loop tells of it
            self._columns = columns


def _labels(columns: Columns) -> dict[str, str]:
    return {name: each[0] for name, each in columns.items() if each.dtype == object}
