"""Chooses a bundle's engine: int8, or a faster GPU, if it makes PyTorch's choices."""

import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.machine import machine_digest
from narcp_ros.inference.native import build_digest
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines import int8
from narcp_ros.policy.engines.cache import compiled_policy
from narcp_ros.policy.engines.compiled import Compiled
from narcp_ros.policy.engines.contest import Contest, OneAtATime
from narcp_ros.policy.engines.interface import PolicyEngine
from narcp_ros.policy.engines.onnx_engine import OnnxEngine
from narcp_ros.policy.engines.trials import EngineCheck, flown_check
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.tasks.writer import Writer

UNCOMPILED_CHECK_STATES = 128  # fewer than a compiled policy's: such a model may be huge
PROBE_TOLERANCE = {"onnx": 0.01, "int8": 0.25}  # the probes lie where the policy is least sure
COMPILED_ENGINES: dict[str, Callable[[Compiled, int], PolicyEngine]] = {
    "int8": int8.Int8Engine,
    "onnx": OnnxEngine,
}
logger = logging.getLogger(__name__)


def open_engine(bundle: Bundle, name: str, threads: int, composite: bool = False) -> PolicyEngine:
    if name == "auto":
        return _choose(bundle, threads, composite)
    if name in ("torch", "cuda"):
        return _torch_engine(name, bundle, threads)
    if composite:
        raise Unavailable(
            f"Engine {name} reads one-token actions only; for the composite view use auto."
        )
    return _compiled_engine(name, bundle, compiled_policy(bundle, threads), threads)


def _torch_engine(name: str, bundle: Bundle, threads: int) -> PolicyEngine:
    module, kind = ("cuda", "CudaEngine") if name == "cuda" else ("torch_engine", "TorchEngine")
    make = getattr(require(f"narcp_ros.policy.engines.{module}", "torch"), kind)
    engine: PolicyEngine = make(bundle, threads)
    return engine


def _compiled_engine(name: str, bundle: Bundle, compiled: Compiled, threads: int) -> PolicyEngine:
    engine, probes = COMPILED_ENGINES[name](compiled, threads), bundle.probe_states()
    writer = Writer(bundle.manifest.language)
    reading = engine.read(writer.prompts(probes), writer.prefixes(probes))
    try:
        bundle.check_probes(reading.probabilities, PROBE_TOLERANCE[name])
    except NarcpError:
        raise Unavailable(f"Engine {name} fails the bundle's probes; use engine torch.") from None
    return engine


def _gpu() -> str:
    """Names the GPUs and the PyTorch that could use them, if any. Asking torch takes seconds."""
    with suppress(OSError, metadata.PackageNotFoundError):
        places = sorted(path.name for path in Path("/proc/driver/nvidia/gpus").iterdir())
        if not (version := metadata.version("torch")).endswith("+cpu"):
            return f"{places} {version}"
    return ""


def _choose(bundle: Bundle, threads: int, composite: bool) -> PolicyEngine:
    compiled, gpu = None, _gpu()
    left_out: dict[str, str] = {}
    try:
        compiled = None if composite else compiled_policy(bundle, threads)
    except Unavailable as error:
        left_out["int8"] = str(error)

    @OneAtATime
    def engines(name: str) -> PolicyEngine:
        if compiled and name in COMPILED_ENGINES:
            return _compiled_engine(name, bundle, compiled, threads)
        return _torch_engine(name, bundle, threads)

    def check() -> EngineCheck:
        if compiled:
            return EngineCheck.of(compiled)
        return flown_check(bundle, engines("torch"), UNCOMPILED_CHECK_STATES)

    tried = compiled.manifest.sha256 if compiled else bundle.digest
    key = machine_digest(tried, threads, gpu, build_digest(int8.SOURCE))
    contest = Contest(engines, check, Writer(bundle.manifest.language).prefixes_for(), key)
    # ONNX Runtime is not even timed beside a working int8: on some boards it aborts the process.
    chosen = (contest.first_faithful(["int8", "onnx"]) if compiled else None) or "torch"
    if gpu:
        chosen = contest.first_faithful(contest.by_speed([chosen, "cuda"])) or chosen
    left_out |= contest.left_out
    for name, why in left_out.items():
        logger.warning("Leaving out engine %s: %s", name, why)
    engine = engines(chosen)
    if engine.name in ("onnx", "torch") and left_out:
        name = "int8" if "int8" in left_out else next(iter(left_out))
        why = left_out[name]
        engine.shortfall = f"Running on engine {engine.name}, which is slower than {name}. {why}"
    return engine
