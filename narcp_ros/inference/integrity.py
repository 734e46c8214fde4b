"""Checksums and manifests, by which a model's folder is known to be whole."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from narcp_ros.support.errors import NarcpError

MAX_MANIFEST_BYTES = 1_000_000


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: sha256_of(folder / name) for name in names}


def check_file(path: Path, sha256: str | None, fix: str) -> None:
    if not path.is_file() or sha256_of(path) != sha256:
        raise NarcpError(f"{path} is missing or damaged; {fix}.")


def read_manifest(path: Path, fix: str) -> Any:
    """The JSON in a manifest, not yet validated."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise NarcpError(f"{path} is over 1 MB, too large for a manifest; {fix}.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NarcpError(f"{path} is not valid JSON ({error}); {fix}.") from None
