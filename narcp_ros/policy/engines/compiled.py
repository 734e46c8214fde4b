"""A compiled policy: a folder of merged weights that the engines run without torch."""

from __future__ import annotations

import hashlib
import json
import os
import weakref
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import to_json
from tokenizers import Tokenizer

from narcp_ros.policy.bundle import Bundle, sha256_of
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict

# Version 1 has one mean for all of a product's rows, and mixes no inputs.
FORMAT_VERSION: Final = 2
MANIFEST = "compiled.json"
WEIGHTS = "weights.safetensors"
INT8_WEIGHTS = "int8.safetensors"
GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
FILES = (WEIGHTS, INT8_WEIGHTS, GRAPH, TOKENIZER)
MATRICES = ("qkv", "out", "gate_up", "down")  # of each layer; the first and third are fused
_TYPES: dict[str, type[np.generic]] = {"F32": np.float32, "I8": np.int8}


class Shape(Strict):
    """A Llama-style decoder, and the tokens that one decision sends through it."""

    layers: int
    width: int
    heads: int
    kv_heads: int
    head_width: int
    inner: int
    norm_epsilon: float
    candidates: int
    tails: tuple[int, ...]  # tokens of each prompt after its prefix

    @property
    def prompts(self) -> int:
        return len(self.tails)

    @property
    def groups(self) -> list[int]:
        """For each tail token, a number that it shares with those in its place in equal tails."""
        places = [(tail, place) for tail in self.tails for place in range(tail)]
        distinct = sorted(set(places))
        return [distinct.index(place) for place in places]

    @property
    def operations(self) -> int:
        """Matrix operations of a decision; the last layer finishes only the last tokens."""
        kv = 2 * self.kv_heads * self.head_width * self.width
        rest = (2 * self.heads * self.head_width + 3 * self.inner) * self.width
        return 2 * (sum(self.tails) * (self.layers * (kv + rest) - rest) + self.prompts * rest)

    @property
    def weights(self) -> int:
        return (
            self.layers
            * self.width
            * (2 * (self.heads + self.kv_heads) * self.head_width + 3 * self.inner)
        )


class CompiledManifest(Strict):
    format_version: Literal[1, 2] = 1
    bundle_digest: str
    shape: Shape
    check_prompts: tuple[tuple[str, ...], ...]  # states of a flight,
    check_choices: tuple[tuple[int, ...], ...]  # and what PyTorch chose in them
    sha256: dict[str, str]


class TensorFile:
    """Arrays of a safetensors file, read in place so that only what is used takes memory.

    It stays open, so a running pilot does not notice if the cache drops it.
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


class Compiled:
    def __init__(self, folder: Path, manifest: CompiledManifest) -> None:
        self.folder, self.manifest, self.shape = folder, manifest, manifest.shape
        self.weights = TensorFile(folder / WEIGHTS)
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))


def seal(written: str | bytes) -> str:
    """Covers the manifest's own content, so that a changed digit in it is noticed too.

    It hashes what was written, not today's model of it: a field added later must not make
    an exported bundle look foreign.
    """
    content = {key: value for key, value in json.loads(written).items() if key != "sha256"}
    return hashlib.sha256(to_json(content)).hexdigest()


def open_compiled(folder: Path, bundle: Bundle) -> Compiled | None:
    """None unless the folder is whole and was compiled from this very bundle."""
    try:
        written = (folder / MANIFEST).read_bytes()
        manifest = CompiledManifest.model_validate_json(written)
        if manifest.bundle_digest != bundle.digest:
            return None
        found = {MANIFEST: seal(written), **{name: sha256_of(folder / name) for name in FILES}}
    except (OSError, ValidationError):
        return None
    return Compiled(folder, manifest) if found == manifest.sha256 else None
