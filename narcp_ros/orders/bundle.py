"""A reader's folder: `reader.json` beside its learned weights. Reading one needs no torch."""

import hashlib
import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from pydantic_core import to_json

from narcp_ros.inference.base_model import Base
from narcp_ros.inference.decoder import DecoderShape
from narcp_ros.inference.integrity import check_file, read_manifest
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import Strict, validate

MANIFEST = "reader.json"
ADAPTER = "adapter.safetensors"
LEXICON = "lexicon.json"
SUBFOLDER = "reader"  # of a training run, and of an exported policy
PROBE_SCORES = 16
CHOSEN = "NARCP_READER"
SHIPPED = Path(__file__).parent / "shipped"
RESTORE = "restore the reader from its source"
_RESTORE_OR_UPGRADE = f"{RESTORE}, or upgrade narcp_ros if the reader is newer"
# Exported readers are tied to a digest of the shape's fields in this order.
_DIGEST_ORDER = (
    *("layers", "causal_layers", "width", "heads", "kv_heads", "head_width", "inner"),
    "norm_epsilon",
)


class Shape(DecoderShape):
    layers: int = Field(ge=1, le=128)
    causal_layers: int = Field(ge=0)  # in those above, the order's words see each other
    width: int = Field(ge=32, le=8192, multiple_of=32)
    heads: int = Field(ge=1, le=128)
    kv_heads: int = Field(ge=1, le=128)
    head_width: int = Field(ge=16, le=256, multiple_of=16)
    inner: int = Field(ge=32, le=32768, multiple_of=32)
    norm_epsilon: float = Field(gt=0)


class EncoderShape(Strict):
    layers: int = Field(ge=1, le=48)
    frozen_layers: int = Field(ge=0)  # which have no LoRA; the marks are added after them
    width: int = Field(ge=1, le=4096)
    heads: int = Field(ge=1, le=128)
    norm_epsilon: float = Field(gt=0)


class Calibration(Strict):
    """Confidence is a logistic function of the log-odds that the model gives its reading."""

    slope: float = Field(default=1.0, gt=0)
    offset: float = 0.0
    threshold: float = Field(default=0.0, ge=0, le=1)  # the least confidence that is flown
    nearer_threshold: float = Field(default=0.0, ge=0, le=1)  # for going lower or nearer
    harm_limit: float = Field(default=1.0, ge=0, le=1)  # the most chance of harm that is flown


class Probe(Strict):
    """An order, and the scores that the trainer's network gave its first verb."""

    words: str = Field(pattern=r"[a-z]", max_length=100)
    scores: tuple[float, ...] = Field(min_length=PROBE_SCORES, max_length=PROBE_SCORES)


class _Manifest(Strict):
    base: Base
    spellings: dict[str, str]
    calibration: Calibration
    probes: tuple[Probe, ...] = Field(max_length=64)
    training: dict[str, Any]
    adapter_sha256: str


class Manifest(_Manifest):
    format_version: Literal[1] = 1
    shape: Shape


class MarkingManifest(_Manifest):
    format_version: Literal[2] = 2
    shape: EncoderShape
    lexicon_sha256: str


class Lexicon(Strict):
    vocabulary: tuple[str, ...]  # of the training text, the commonest word first
    synonyms: dict[str, tuple[str, ...]]  # for a thing or a quality, other words for it
    things: tuple[str, ...]


@dataclass(frozen=True)
class ReaderBundle:
    folder: Path
    manifest: Manifest | MarkingManifest

    @property
    def digest(self) -> str:
        """Changes when the compiled form would."""
        fields = self.manifest.model_dump()
        parts = {name: fields[name] for name in ("base", "shape", "adapter_sha256")}
        if isinstance(self.manifest, Manifest):
            parts["shape"] = {name: parts["shape"][name] for name in _DIGEST_ORDER}
        return hashlib.sha256(to_json(parts)).hexdigest()


def reader_for(policy: object) -> Path | None:
    """The reader that was exported with a policy, if any."""
    folder = Path(str(policy)).expanduser() / SUBFOLDER
    return folder if (folder / MANIFEST).is_file() and not os.environ.get(CHOSEN) else None


def open_reader(name: str | PathLike[str] | None = None) -> ReaderBundle:
    """Check a reader's folder, or one that holds it. None is $NARCP_READER, or the shipped one."""
    folder = Path(name or os.environ.get(CHOSEN) or SHIPPED).expanduser()
    if (folder / SUBFOLDER / MANIFEST).is_file():
        folder = folder / SUBFOLDER
    path = folder / MANIFEST
    if not path.is_file():
        raise NarcpError(f"No reader in {folder}: it lacks {MANIFEST}; name a reader's folder.")
    data = read_manifest(path, RESTORE)
    manifest: Manifest | MarkingManifest
    if isinstance(data, dict) and data.get("format_version", 1) == 1:
        manifest = validate(Manifest, data, path, _RESTORE_OR_UPGRADE)
    else:
        manifest = validate(MarkingManifest, data, path, _RESTORE_OR_UPGRADE)
        check_file(folder / LEXICON, manifest.lexicon_sha256, RESTORE)
    check_file(folder / ADAPTER, manifest.adapter_sha256, RESTORE)
    return ReaderBundle(folder, manifest)


def read_lexicon(bundle: ReaderBundle) -> Lexicon:
    path = bundle.folder / LEXICON
    return validate(Lexicon, read_manifest(path, RESTORE), path, _RESTORE_OR_UPGRADE)
