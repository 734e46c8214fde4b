"""Finds a bundle's compiled form: exported with it, or in the cache."""

import logging
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from narcp_ros.inference.cache import compiled_model
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.compilable import compilable_shape
from narcp_ros.policy.engines.compile_main import compile_apart
from narcp_ros.policy.engines.compiled import FORMAT_VERSION, Compiled, open_compiled

logger = logging.getLogger(__name__)


def compiled_policy(bundle: Bundle, threads: int = 2) -> Compiled:
    """The bundle's exported form, or the cached one, which is built if missing or damaged."""

    def build(folder: Path) -> None:
        if find_spec("torch"):  # without it, the refusal is all that there is to say
            compilable_shape(bundle.manifest.base)  # refused here, it costs no start of PyTorch
            logger.info("Compiling %s for this machine, once.", bundle.folder)
        compile_apart(bundle, folder, threads)

    name = f"{bundle.digest[:24]}-v{FORMAT_VERSION}"
    opened = partial(open_compiled, bundle=bundle)
    return compiled_model("engines", name, bundle.folder, opened, build)
