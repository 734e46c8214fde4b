"""The compiled form of a model that is used as it was fetched, with no adapter of ours."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from narcp_ros.inference.cache import ModelKind, compiled_model
from narcp_ros.inference.integrity import checksums
from narcp_ros.support.files import write_json

SEAL = "compiled.json"


@dataclass(frozen=True)
class SealedFormat:
    kind: ModelKind
    version: int
    source_files: tuple[str, ...]
    compiled_files: tuple[str, ...]

    def compiled(self, source: Path, build: Callable[[Path, Path], None]) -> Path:
        """Its folder. If that is missing or damaged, `build(source, folder)` makes and seals it."""
        # By place and date, as hashing the weights would take longer than running the model.
        files = [(source / each).resolve() for each in self.source_files]
        marks = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        digest = hashlib.sha256(repr((self.version, marks)).encode()).hexdigest()[:24]
        return compiled_model(
            self.kind, digest, source, self._whole, lambda into: build(source, into)
        )

    def seal(self, folder: Path) -> None:
        write_json(folder / SEAL, self._seal_of(folder))

    def _seal_of(self, folder: Path) -> dict[str, object]:
        return {"format_version": self.version, "sha256": checksums(folder, self.compiled_files)}

    def _whole(self, folder: Path) -> Path | None:
        try:
            written = json.loads((folder / SEAL).read_bytes())
            return folder if written == self._seal_of(folder) else None
        except (OSError, ValueError):
            return None
