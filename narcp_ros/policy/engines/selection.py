"""Opens an engine for a bundle: compiles it once, measures once, and trusts nothing unchecked."""

import json
import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from narcp_ros.policy.base_model import OVERRIDE
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.compiled import Compiled, open_compiled
from narcp_ros.policy.engines.int8 import Int8Engine
from narcp_ros.policy.engines.interface import Engine, Unavailable
from narcp_ros.policy.engines.native import machine_digest
from narcp_ros.policy.engines.onnx_engine import OnnxEngine
from narcp_ros.policy.language import Writer
from narcp_ros.support.errors import NarcpError, first_line, require
from narcp_ros.support.files import cache_dir, write_json
from narcp_ros.tasks.flight.scenarios import DEFAULT_COLOUR

EXPORTED = "compiled"  # the folder that `narcp export` adds to a bundle
MIN_AGREEMENT = 0.95
PROBE_TOLERANCE = {"onnx": 0.01, "int8": 0.25}  # the probes lie where the policy is least sure
COMPILED_ENGINES: dict[str, Callable[[Compiled, Writer, int], Engine]] = {
    "int8": Int8Engine,
    "onnx": OnnxEngine,
}
TIMED_DECISIONS = 20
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
    engine.prepare(DEFAULT_COLOUR)
    with suppress(Unavailable):  # only a compiled policy has PyTorch's choices on record
        if (share := agreement(engine, compiled_policy(bundle, threads))) < MIN_AGREEMENT:
            raise NarcpError(f"in bf16 it makes PyTorch's choice in only {share:.0%} of states")
    return engine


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
            _compile_apart(bundle, folder, threads)
            cached = open_compiled(folder, bundle)
    if not cached:
        raise NarcpError(f"{folder} is damaged right after compiling; check the disk.")
    return cached


def _compile_apart(bundle: Bundle, folder: Path, threads: int) -> None:
    """In a process of its own, so that a node does not carry torch through its flight."""
    command = [sys.executable, "-m", "narcp_ros.policy.engines.compile_main"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    arguments = [str(bundle.folder.resolve()), str(folder), str(threads), str(os.getpid())]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, env=environment)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        known = {2: NarcpError(reason), 3: Unavailable(reason)}
        raise known.get(
            done.returncode, NarcpError(f"Compiling failed ({reason}); try engine torch.")
        )


def agreement(engine: Engine, compiled: Compiled) -> float:
    """The share of a flight's states in which the engine makes all three of PyTorch's choices."""
    prompts = compiled.manifest.check_prompts
    chosen = [engine.read([three], [DEFAULT_COLOUR]).logits[0].argmax(axis=1) for three in prompts]
    return float((np.array(chosen) == compiled.manifest.check_choices).all(axis=1).mean())


def median_ms(engine: Engine, compiled: Compiled) -> float:
    times_s = []
    for three in compiled.manifest.check_prompts[:TIMED_DECISIONS]:
        started = time.perf_counter()
        engine.read([three], [DEFAULT_COLOUR])
        times_s.append(time.perf_counter() - started)
    return 1e3 * float(np.median(times_s))


def _compiled_engine(bundle: Bundle, compiled: Compiled, name: str, threads: int) -> Engine:
    writer = Writer(bundle.manifest.language)

    def start(chosen: str) -> Engine:
        engine, probes = COMPILED_ENGINES[chosen](compiled, writer, threads), bundle.probe_states()
        colours = [DEFAULT_COLOUR] * len(probes)
        reading = engine.read(writer.prompts(probes, colours), colours)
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
    best = _fastest_faithful(start, compiled)
    with suppress(OSError):  # a read-only machine measures at each start
        write_json(record, {"engine": best.name})
    return best


def _fastest_faithful(start: Callable[[str], Engine], compiled: Compiled) -> Engine:
    best, best_ms = None, np.inf
    for name in COMPILED_ENGINES:
        try:
            engine = start(name)
        except (Unavailable, OSError) as error:
            logger.warning("Leaving out engine %s: %s", name, error)
            continue
        if (took_ms := median_ms(engine, compiled)) >= best_ms:
            continue
        if (share := agreement(engine, compiled)) < MIN_AGREEMENT:
            logger.warning("Leaving out engine %s: it agrees in only %.1f%%.", name, 100 * share)
            continue
        best, best_ms = engine, took_ms
    if best is None:
        raise Unavailable("No compiled engine is faithful to this policy.")
    return best
