"""Arrays of weights, and the files that hold them."""

import json
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.support.errors import NarcpError

Singles = NDArray[np.float32]
_TYPES: dict[str, type[np.generic]] = {"F32": np.float32, "I8": np.int8}


def chances(scores: Singles) -> Singles:
    odds: Singles = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


class TensorFile:
    """Arrays of a safetensors file, read in place so that only what is used takes memory.

    It stays open, so a running model does not notice if the cache drops it.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("rb")
        weakref.finalize(self, self._file.close)
        size = int.from_bytes(self._file.read(8), "little")
        self._header: dict[str, Any] = json.loads(self._file.read(size))
        self._data_start = 8 + size

    def layout(self, name: str) -> tuple[int, tuple[int, ...], type[np.generic]]:
        """The array's offset in the file, its shape and its type."""
        entry = self._header[name]
        offset = self._data_start + entry["data_offsets"][0]
        return offset, tuple(entry["shape"]), _TYPES[entry["dtype"]]

    def read(self, name: str) -> NDArray[Any]:
        offset, shape, dtype = self.layout(name)
        array = np.empty(shape, dtype)
        if os.preadv(self._file.fileno(), [array.data], offset) != array.nbytes:
            raise NarcpError(f"{self.path} is cut short; delete its folder, or export it again.")
        return array

    def mapped(self, name: str) -> NDArray[Any]:
        offset, shape, dtype = self.layout(name)
        return np.asarray(np.memmap(self._file, dtype, "r", offset, shape))
