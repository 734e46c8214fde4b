"""Chooses a bundle's engine: the fastest of those that make PyTorch's choices."""

import json
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.int8 import Int8Engine
from narcp_ros.policy.engines.interface import Engine, Unavailable
from narcp_ros.policy.engines.native import machine_digest
from narcp_ros.policy.engines.onnx_engine import OnnxEngine
from narcp_ros.policy.engines.trials import agreement, median_ms
from narcp_ros.support.errors import NarcpError, first_line, require
from narcp_ros.support.files import cache_dir, write_json
from narcp_ros.tasks.writer import Prefixes, Writer

MIN_AGREEMENT = 0.95
PROBE_TOLERANCE = {"onnx": 0.01, "int8": 0.25}  # the probes lie where the policy is least sure
COMPILED_ENGINES: dict[str, Callable[[Compiled, int], Engine]] = {
    "int8": Int8Engine,
    "onnx": OnnxEngine,
}
logger = logging.getLogger(__name__)


def open_engine(bundle: Bundle, name: str, threads: int, composite: bool = False) -> Engine:
    if name == "auto" and Path("/proc/driver/nvidia").exists():  # asking torch takes seconds
        try:
            return _checked_gpu(bundle, threads)
        except (NarcpError, RuntimeError) as error:
            logger.warning("Not using the GPU: %s", first_line(error))
    if name == "cuda":
        return _torch_engine("cuda", bundle, threads)
    if name == "torch" or (composite and name == "auto"):
        return _torch_engine("torch", bundle, threads)
    if composite:
        raise Unavailable(
            f"Engine {name} reads one-token actions only; for the composite view use auto."
        )
    try:
        return _compiled_engine(bundle, compiled_policy(bundle, threads), name, threads)
    except Unavailable as error:
        if name != "auto":
            raise
        logger.warning("Running on PyTorch, which is slower. %s", error)
        return _torch_engine("torch", bundle, threads)


def _torch_engine(name: str, bundle: Bundle, threads: int) -> Engine:
    module, kind = ("cuda", "CudaEngine") if name == "cuda" else ("torch_engine", "TorchEngine")
    make = getattr(require(f"narcp_ros.policy.engines.{module}", "torch"), kind)
    engine: Engine = make(bundle, threads)
    return engine


def _checked_gpu(bundle: Bundle, threads: int) -> Engine:
    engine = _torch_engine("cuda", bundle, threads)
    prefixes = Writer(bundle.manifest.language).prefixes_for()
    engine.prepare(prefixes)
    with suppress(Unavailable):  # only a compiled policy has PyTorch's choices on record
        if (share := agreement(engine, compiled_policy(bundle, threads), prefixes)) < MIN_AGREEMENT:
            raise NarcpError(f"in bf16 it makes PyTorch's choice in only {share:.0%} of states")
    return engine


def _compiled_engine(bundle: Bundle, compiled: Compiled, name: str, threads: int) -> Engine:
    writer = Writer(bundle.manifest.language)

    def start(chosen: str) -> Engine:
        engine, probes = COMPILED_ENGINES[chosen](compiled, threads), bundle.probe_states()
        reading = engine.read(writer.prompts(probes), writer.prefixes(probes))
        try:
            bundle.check_probes(reading.probabilities, PROBE_TOLERANCE[chosen])
        except NarcpError:
            raise Unavailable(
                f"Engine {chosen} fails the bundle's probes; use engine torch."
            ) from None
        return engine

    if name != "auto":
        return start(name)
    has_compiler = shutil.which((os.environ.get("CC") or "cc").split()[0]) is not None
    key = machine_digest(compiled.manifest.sha256, threads, has_compiler)
    record = cache_dir() / "choices" / f"{key}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):  # Unavailable is a ValueError
        return start(json.loads(record.read_text())["engine"])
    best = _fastest_faithful(start, compiled, writer.prefixes_for())
    with suppress(OSError):  # a read-only machine measures at each start
        write_json(record, {"engine": best.name})
    return best


def _fastest_faithful(
    start: Callable[[str], Engine], compiled: Compiled, prefixes: Prefixes
) -> Engine:
    best, best_ms = None, np.inf
    for name in COMPILED_ENGINES:
        try:
            engine = start(name)
        except (Unavailable, OSError) as error:
            logger.warning("Leaving out engine %s: %s", name, error)
            continue
        if (took_ms := median_ms(engine, compiled, prefixes)) >= best_ms:
            continue
        if (share := agreement(engine, compiled, prefixes)) < MIN_AGREEMENT:
            logger.warning("Leaving out engine %s: it agrees in only %.1f%%.", name, 100 * share)
            continue
        best, best_ms = engine, took_ms
    if best is None:
        raise Unavailable("No compiled engine is faithful to this policy.")
    return best
