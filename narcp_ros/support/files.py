"""Writing files so that a crash or a second writer never leaves half of one."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from narcp_ros.support.errors import NarcpError

_UMASK = os.umask(0o022)  # it can be read only by setting it
os.umask(_UMASK)
_READABLE = 0o444 & ~_UMASK


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write a file or folder under; it becomes `path` on success.

    A file replaces an existing one. A folder needs `path` to be absent or empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because some libraries choose their format by it.
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                file.chmod(file.stat().st_mode | _READABLE)  # safetensors writes for its owner only
                with file.open("rb") as handle:
                    os.fsync(handle.fileno())
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def check_unused(folder: Path, fix: str = "choose another --out") -> None:
    """Refuse an output folder that already holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NarcpError(f"{folder} already exists and is not an empty folder; {fix}.")


def cache_dir() -> Path:
    """Where compiled engines live. Everything in it can be rebuilt."""
    if chosen := os.environ.get("NARCP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "narcp"
