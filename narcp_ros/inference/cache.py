"""The one cache. Each folder is built once, checked at every use, and dropped for room."""

import atexit
import fcntl
import logging
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar, get_args

from filelock import FileLock

from narcp_ros.inference.base_model import OVERRIDE
from narcp_ros.inference.machine import machine_digest
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import cache_dir

LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "NARCP_CACHE_GB", 4.0
EXPORTED = "compiled"  # the folder that `narcp export` adds to a model's own
_TEMPORARY = "narcp-temporary-cache-"
# The folders that count towards the limit.
ModelKind = Literal["engines", "readers", "speech", "detectors"]
Kind = Literal[ModelKind, "native"]
Opened = TypeVar("Opened")
_OURS = re.compile(r"[0-9a-f]{24}")  # a model's name starts with its digest
logger = logging.getLogger(__name__)


def compiled_model(
    kind: ModelKind,
    name: str,
    source: Path,
    opened: Callable[[Path], Opened | None],
    build: Callable[[Path], None],
) -> Opened:
    """The compiled form of the model in the folder `source`: exported with it, or else cached.

    `name` starts with 24 hexadecimal digits of a digest of the model. The rest is as for `cached`.
    """
    if (exported := source / EXPORTED).exists():
        if (found := opened(exported)) is not None:
            return found
        logger.warning("%s is damaged or of another model: not using it.", exported)
    if other_base := os.environ.get(OVERRIDE):
        name += f"-{machine_digest(other_base)}"
    try:
        return cached(kind, name, opened, build)
    except OSError as error:
        raise NarcpError(
            f"Cannot compile {source} into {cache_dir()} ({first_line(error)}); make room there, "
            "or set NARCP_CACHE to another folder."
        ) from None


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
        folder = _temporary_cache(cache_dir()) / f"{kind}-{name}"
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
def _temporary_cache(unwritable: Path) -> Path:
    logger.warning(
        "Cannot write to %s, so compiling at every start; set NARCP_CACHE to another folder.",
        unwritable,
    )
    # A process that is killed leaves its folder behind, but not its lock. An empty one may be new.
    for other in Path(tempfile.gettempdir()).glob(f"{_TEMPORARY}*"):
        with suppress(OSError), _locked(other):
            if any(other.iterdir()):
                shutil.rmtree(other)
    folder = tempfile.mkdtemp(prefix=_TEMPORARY)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)  # until this process ends
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if another process holds it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _trim(limit_bytes: float, newest: Path) -> None:
    """Drop the models that were used longest ago. Kernels are tiny, and stay."""
    models = [
        path
        for kind in get_args(ModelKind)
        for path in (cache_dir() / kind).glob("*")
        if _OURS.match(path.name) and path.is_dir()
    ]
    sizes = {model: sum(file.stat().st_size for file in model.iterdir()) for model in models}
    excess = sum(sizes.values()) - limit_bytes
    for model in sorted(models, key=lambda path: path.stat().st_mtime):
        if excess > 0 and model != newest:
            excess -= sizes[model]
            shutil.rmtree(model)
