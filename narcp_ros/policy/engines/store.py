"""The cache's folders: each is built once, checked at every use, and dropped when room is short."""

import atexit
import logging
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import cache_dir

LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "NARCP_CACHE_GB", 4.0
Kind = Literal["engines", "readers", "native"]
Opened = TypeVar("Opened")
_OURS = re.compile(r"[0-9a-f]{24}")  # a model's name starts with its digest
logger = logging.getLogger(__name__)


def cached(
    kind: Kind, name: str, opened: Callable[[Path], Opened | None], build: Callable[[Path], None]
) -> Opened:
    """What `opened` makes of an entry. If that is None, `build` writes the entry anew, atomically.

    A whole entry is used without a lock, so the cache may be read-only.
    """
    limit_bytes, folder = _limit_bytes(), cache_dir() / kind / name
    if (found := opened(folder)) is not None:
        with suppress(OSError):
            os.utime(folder)  # its last use
        return found
    if not _is_writable(folder.parent):
        folder = _stand_in(cache_dir()) / f"{kind}-{name}"
    with FileLock(f"{folder}.lock"):
        if (found := opened(folder)) is None:  # another process may have built it
            for stale in (folder, *folder.parent.glob(f".draft-*-{folder.name}")):
                shutil.rmtree(stale, ignore_errors=True)
            build(folder)
            found = opened(folder)
    if found is None:
        raise NarcpError(f"{folder} is damaged right after compiling; check the disk.")
    if kind != "native":
        with suppress(OSError):  # another process may be trimming too
            _trim(limit_bytes, folder)
    return found


def _limit_bytes() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 < float(text) <= math.inf:
            return 1e9 * float(text)
    raise NarcpError(f"{LIMIT_VARIABLE} is {text[:40]!r}; set it to a number of gigabytes, as 4.")


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK) and folder.is_dir()


@cache
def _stand_in(unwritable: Path) -> Path:
    logger.warning(
        "Cannot write to %s, so compiling at every start; set NARCP_CACHE to another folder.",
        unwritable,
    )
    folder = tempfile.mkdtemp(prefix="narcp-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _trim(limit_bytes: float, newest: Path) -> None:
    """Drop the models that were used longest ago. Kernels are tiny, and stay."""
    models = [
        path
        for kind in ("engines", "readers")
        for path in (cache_dir() / kind).glob("*")
        if _OURS.match(path.name) and path.is_dir()
    ]
    sizes = {model: sum(file.stat().st_size for file in model.iterdir()) for model in models}
    excess = sum(sizes.values()) - limit_bytes
    for model in sorted(models, key=lambda path: path.stat().st_mtime):
        if excess > 0 and model != newest:
            excess -= sizes[model]
            shutil.rmtree(model)
