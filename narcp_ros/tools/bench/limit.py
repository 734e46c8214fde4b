"""How fast a decision could be on this machine: bound by arithmetic, or by reading the weights."""

import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from narcp_ros.policy.engines.compiled import Shape
from narcp_ros.policy.engines.native import load_library

STREAM_BYTES = 512 << 20  # far more than any cache
TRIES = 5


def _best_rate(work: Callable[[], float]) -> float:
    """The most that `work` gets done in a second; it returns how much it did."""
    rates = []
    for _ in range(TRIES):
        started = time.perf_counter()
        rates.append(work() / (time.perf_counter() - started))
    return max(rates)


def _torch_rate(multiply: Callable[[Any, Any], Any], dtype: torch.dtype, size: int = 1024) -> float:
    matrix = torch.ones(size, size, dtype=dtype)
    return _best_rate(lambda: 2.0 * size * multiply(matrix, matrix).numel())


def _int8_rate(threads: int) -> float:
    peak = load_library(Path(__file__).with_name("peak.c")).narcp_peak
    peak.restype = ctypes.c_double
    with ThreadPoolExecutor(threads) as pool:
        ours = _best_rate(lambda: float(sum(pool.map(peak, [50_000] * threads))))
    return max(ours, _torch_rate(torch._int_mm, torch.int8))


def _bandwidth(threads: int) -> float:
    block = np.ones(STREAM_BYTES // 4, np.float32)

    def read(part: Any) -> float:
        part.max()
        return float(part.nbytes)

    with ThreadPoolExecutor(threads) as pool:
        by_numpy = _best_rate(lambda: sum(pool.map(read, np.array_split(block, threads))))
    by_torch = _best_rate(lambda: torch.from_numpy(block).sum().numel() * STREAM_BYTES)
    return max(by_numpy, by_torch)


def limit_terms(shape: Shape, engine: str, threads: int) -> dict[str, Any]:
    """The terms of the limit for a compiled engine; `limit_ms` is the greater of the two times."""
    eight_bits = engine == "int8"
    rate = _int8_rate(threads) if eight_bits else _torch_rate(torch.mm, torch.float32)
    weight_bytes, bandwidth = shape.weights * (1 if eight_bits else 4), _bandwidth(threads)
    return {
        "number_type": "int8" if eight_bits else "fp32",
        "operations": shape.operations,
        "operations_per_s": rate,
        "compute_ms": 1e3 * shape.operations / rate,
        "weight_bytes": weight_bytes,
        "bytes_per_s": bandwidth,
        "memory_ms": 1e3 * weight_bytes / bandwidth,
    }
