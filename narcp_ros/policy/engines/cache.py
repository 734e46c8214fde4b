"""Finds a bundle's compiled form: exported with it, or in the cache."""

import logging
import os
import shutil

from filelock import FileLock

from narcp_ros.policy.base_model import OVERRIDE
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.compile_main import compile_apart
from narcp_ros.policy.engines.compiled import Compiled, open_compiled
from narcp_ros.policy.engines.native import machine_digest
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import cache_dir

EXPORTED = "compiled"  # the folder that `narcp export` adds to a bundle
logger = logging.getLogger(__name__)


def compiled_policy(bundle: Bundle, threads: int = 2) -> Compiled:
    """The bundle's exported form, or the cached one, which is built if missing or damaged."""
    if (bundle.folder / EXPORTED).exists():
        if exported := open_compiled(bundle.folder / EXPORTED, bundle):
            return exported
        logger.warning(
            "%s is damaged or of another bundle: not using it.", bundle.folder / EXPORTED
        )
    other_base = f"-{machine_digest(os.environ[OVERRIDE])}" if os.environ.get(OVERRIDE) else ""
    folder = cache_dir() / "engines" / f"{bundle.digest[:24]}{other_base}"
    if cached := open_compiled(folder, bundle):
        return cached
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (cached := open_compiled(folder, bundle)):  # another process may have built it
            for stale in (folder, *folder.parent.glob(f".draft-*-{folder.name}")):
                shutil.rmtree(stale, ignore_errors=True)
            logger.info("Compiling %s for this machine, once.", bundle.folder)
            compile_apart(bundle, folder, threads)
            cached = open_compiled(folder, bundle)
    if not cached:
        raise NarcpError(f"{folder} is damaged right after compiling; check the disk.")
    return cached
