"""Compiles our C sources for this very CPU, once, into the cache."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from narcp_ros.policy.bundle import sha256_of
from narcp_ros.policy.engines.interface import Unavailable
from narcp_ros.support.files import atomic_path, cache_dir, write_text

_FLAGS = ["-O3", "-std=gnu11", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math"]
THIS_CPU = (
    ("-march=native", "-mprefer-vector-width=512")
    if platform.machine() == "x86_64"
    else ("-mcpu=native",)
)


def cpu_description() -> tuple[str, list[str]]:
    """The CPU's name and features."""
    fields: dict[str, str] = {}
    if Path("/proc/cpuinfo").exists():
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            key, _, value = line.partition(":")
            fields.setdefault(key.strip(), value.strip())
    features = fields.get("flags", fields.get("Features", "")).split()
    return fields.get("model name", platform.machine()), features


def machine_digest(*more: object) -> str:
    return hashlib.sha256(repr((cpu_description(), more)).encode()).hexdigest()[:16]


def load_library(source: Path, options: Sequence[str] = THIS_CPU) -> ctypes.CDLL:
    """Build `source`, with the headers beside it, unless a whole build is in the cache."""
    texts = [path.read_text() for path in sorted(source.parent.glob("*.[ch]"))]
    library = cache_dir() / "native" / f"{source.stem}-{machine_digest(texts, _FLAGS, options)}.so"
    checksum = library.with_suffix(".sha256")
    library.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(library.with_suffix(".lock")):
        whole = library.exists() and checksum.exists()
        if not (whole and checksum.read_bytes() == sha256_of(library).encode()):
            with atomic_path(library) as draft:
                _compile([*_FLAGS, "-shared", "-fPIC", "-o", str(draft), str(source), *options])
            write_text(checksum, sha256_of(library))
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise Unavailable(f"Cannot load {library} ({error}); use engine onnx.") from None


def _compile(arguments: list[str]) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    try:
        subprocess.run(
            [*compiler, *arguments, "-pthread", "-lm"], capture_output=True, text=True, check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        lines = str(getattr(error, "stderr", None) or error).splitlines()
        reason = next((line for line in lines if "error" in line), lines[0])
        raise Unavailable(
            f"The C compiler {compiler[0]} did not work ({reason}); install gcc or clang, "
            "or use engine onnx."
        ) from None
