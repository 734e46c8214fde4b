"""Finds a bundle's compiled form: exported with it, or in the cache."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

from narcp_ros.policy.base_model import OVERRIDE
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.compile_main import compile_apart
from narcp_ros.policy.engines.compiled import FORMAT_VERSION, Compiled, open_compiled
from narcp_ros.policy.engines.native import machine_digest
from narcp_ros.policy.engines.store import cached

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

    def build(folder: Path) -> None:
        if find_spec("torch"):  # without it, the refusal is all that there is to say
            logger.info("Compiling %s for this machine, once.", bundle.folder)
        compile_apart(bundle, folder, threads)

    other_base = f"-{machine_digest(os.environ[OVERRIDE])}" if os.environ.get(OVERRIDE) else ""
    name = f"{bundle.digest[:24]}-v{FORMAT_VERSION}{other_base}"
    return cached("engines", name, lambda folder: open_compiled(folder, bundle), build)
