"""How fast a decision could be on this machine: bound by arithmetic, or by reading the weights."""

import ctypes
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from narcp_ros.inference.native import THIS_CPU, load_library
from narcp_ros.policy.engines.compiled import Shape

STREAM_BYTES = 512 << 20  # far more than any cache
TRIES = 5


def _best_rate(work: Callable[[], float]) -> float:
    """The most that `work` gets done in a second; it returns how much it did."""
    rates = []
    for _ in range(TRIES):
        started = time.perf_counter()
        rates.append(work() / (time.perf_counter() - started))
    return max(rates)


def _torch_rate(size: int = 1024) -> float:
    matrix = torch.ones(size, size, dtype=torch.int8)
    return _best_rate(lambda: 2.0 * size * torch._int_mm(matrix, matrix).numel())


def _int8_rate(threads: int, options: Sequence[str]) -> float:
    peak = load_library(Path(__file__).with_name("peak.c"), options).narcp_peak
    peak.restype = ctypes.c_double
    with ThreadPoolExecutor(threads) as pool:
        ours = _best_rate(lambda: float(sum(pool.map(peak, [50_000] * threads))))
    return max(ours, _torch_rate()) if options == THIS_CPU else ours


def _bandwidth(threads: int) -> float:
    block = np.ones(STREAM_BYTES // 4, np.float32)

    def read(part: Any) -> float:
        part.max()
        return float(part.nbytes)

    with ThreadPoolExecutor(threads) as pool:
        by_numpy = _best_rate(lambda: sum(pool.map(read, np.array_split(block, threads))))
    by_torch = _best_rate(lambda: torch.from_numpy(block).sum().numel() * STREAM_BYTES)
    return max(by_numpy, by_torch)


def limit_terms(shape: Shape, threads: int, options: Sequence[str]) -> dict[str, Any]:
    """In 8 bits, whichever engine was chosen. `limit_ms` is the greater of the two times."""
    rate, weight_bytes, bandwidth = _int8_rate(threads, options), shape.weights, _bandwidth(threads)
    return {
        "number_type": "int8",
        "operations": shape.operations,
        "operations_per_s": rate,
        "compute_ms": 1e3 * shape.operations / rate,
        "weight_bytes": weight_bytes,
        "bytes_per_s": bandwidth,
        "memory_ms": 1e3 * weight_bytes / bandwidth,
    }
