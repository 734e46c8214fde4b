"""Compiles our C sources for this very CPU, once, into the cache."""

import ctypes
import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from narcp_ros.inference.cache import cached
from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.integrity import sha256_of
from narcp_ros.inference.machine import machine_digest
from narcp_ros.support.files import atomic_path

KERNELS = Path(__file__).with_name("kernels")
# The kernel says where it wants a fused multiply-add, so that its results do not vary by compiler.
FLAGS = (
    *("-O3", "-std=gnu11", "-fopenmp-simd", "-ffp-contract=off"),
    *("-fno-math-errno", "-fno-trapping-math"),
)
AVX2 = ("-mavx2", "-mfma", "-mtune=native")
NEON, NEON_DOT = ("-march=armv8-a",), ("-march=armv8.2-a+dotprod",)
_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20


def _options_for_this_cpu() -> tuple[str, ...]:
    if platform.machine() == "x86_64":
        return ("-march=native", "-mprefer-vector-width=512")
    if platform.machine() == "aarch64":
        # Ask Linux: a board's compiler may be older than its cores, and not know what they can do.
        return NEON_DOT if ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP else NEON
    return ()


THIS_CPU = _options_for_this_cpu()


def build_digest(source: Path, options: Sequence[str] = THIS_CPU) -> str:
    """Changes with this CPU, the options, `source` and our headers."""
    paths = [source, *sorted(KERNELS.glob("*.h"))]
    return machine_digest([path.read_text() for path in paths], FLAGS, tuple(options))


def load_library(source: Path, options: Sequence[str] = THIS_CPU) -> ctypes.CDLL:
    """Build `source`, unless a whole build is in the cache."""
    name = f"{source.stem}.so"

    def whole(folder: Path) -> Path | None:
        try:
            sealed = (folder / "sha256").read_bytes() == sha256_of(folder / name).encode()
        except OSError:
            return None
        return folder / name if sealed else None

    def build(folder: Path) -> None:
        with atomic_path(folder) as draft:
            draft.mkdir()
            _compile([*FLAGS, "-shared", "-fPIC", "-o", str(draft / name), str(source), *options])
            (draft / "sha256").write_text(sha256_of(draft / name))

    try:
        library = cached("native", f"{source.stem}-{build_digest(source, options)}", whole, build)
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise Unavailable(f"Cannot build and load {name} ({error}); use engine onnx.") from None


def _compile(arguments: list[str]) -> None:
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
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
