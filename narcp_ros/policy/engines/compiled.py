"""A compiled policy: a folder of merged weights that the engines run without torch."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Final, Literal

from pydantic import ValidationError
from pydantic_core import to_json
from tokenizers import Tokenizer

from narcp_ros.inference.decoder import DecoderShape
from narcp_ros.inference.integrity import checksums
from narcp_ros.inference.tensors import TensorFile
from narcp_ros.policy.bundle import Bundle
from narcp_ros.support.schema import Strict

# Version 1 has one mean for all of a product's rows, and mixes no inputs.
FORMAT_VERSION: Final = 2
MANIFEST = "compiled.json"
WEIGHTS = "weights.safetensors"
INT8_WEIGHTS = "int8.safetensors"
GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
FILES = (WEIGHTS, INT8_WEIGHTS, GRAPH, TOKENIZER)


class Shape(DecoderShape):
    """A decoder, and the tokens that one decision sends through it."""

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


class CompiledManifest(Strict):
    format_version: Literal[1, 2] = 1
    bundle_digest: str
    shape: Shape
    check_prompts: tuple[tuple[str, ...], ...]  # states of a flight,
    check_choices: tuple[tuple[int, ...], ...]  # and what PyTorch chose in them
    sha256: dict[str, str]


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
        found = {MANIFEST: seal(written), **checksums(folder, FILES)}
    except (OSError, ValidationError):
        return None
    return Compiled(folder, manifest) if found == manifest.sha256 else None
