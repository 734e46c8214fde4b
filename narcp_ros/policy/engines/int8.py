"""8-bit weights and activations on our own kernel, int8.c. The structures mirror its own."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import c_float, c_int32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.int8_matrices import (
    ARRAYS,
    Matrices,
    Product,
    addresses,
    check_product,
    pointers,
)
from narcp_ros.inference.native import KERNELS, THIS_CPU, load_library
from narcp_ros.inference.tensors import Singles, TensorFile
from narcp_ros.policy.engines.compiled import INT8_WEIGHTS, Compiled
from narcp_ros.policy.engines.tail_engine import TailEngine

SOURCE = KERNELS / "int8.c"
_SIZES = ("layers", "width", "heads", "kv_heads", "head_width", "inner", "candidates", "prompts")
_HUGE_PAGE = 2 << 20
Context = tuple[Any, list[NDArray[Any]]]  # a pointer to a _Prefix, and the arrays that it names


class _Model(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in _SIZES),
        ("mixed", c_int32),
        ("norm_epsilon", c_float),
        *pointers(
            "tails",
            "groups",
            "matrices",
            "embedding",
            "final_norm",
            "word_rows",
            "tokens",
            "logits",
            "hidden",
        ),
    )


class _Prefix(ctypes.Structure):
    _fields_ = (*pointers("lengths", "keys", "values", "cos", "sin"), ("span", c_int32))


class Int8Engine(TailEngine[Context]):
    name = "int8"

    def __init__(self, compiled: Compiled, threads: int, options: Sequence[str] = THIS_CPU) -> None:
        super().__init__(compiled)
        shape, library = compiled.shape, load_library(SOURCE, options)
        self._embedding = compiled.weights.mapped("embedding")
        self._small = [compiled.weights.read(name) for name in ("final_norm", "word_rows")]
        self._tails = np.array(shape.tails, np.int32)
        fitted = compiled.manifest.format_version > 1
        self._groups = np.array(shape.groups, np.int32) * fitted
        self._tokens = np.zeros(sum(shape.tails), np.int32)
        self._logits = np.zeros((shape.prompts, shape.candidates), np.float32)
        self._hidden = np.zeros((shape.prompts, shape.width), np.float32)
        self._matrices = Matrices(self._load_matrices(), library)
        buffers = [self._embedding, *self._small, self._tokens, self._logits, self._hidden]
        self._model = _Model(
            *(getattr(shape, name) for name in _SIZES),
            fitted,
            shape.norm_epsilon,
            *addresses([self._tails, self._groups]),
            self._matrices.address,
            *addresses(buffers),
        )
        library.narcp_create.restype = c_void_p
        library.narcp_instructions.restype = ctypes.c_char_p
        library.narcp_decide.restype = None
        self.instructions: str = library.narcp_instructions().decode()
        if self.instructions == "portable C":
            self.shortfall = (
                "Engine int8 runs as plain C, several times slower than it could; use a CPU with "
                "AVX2 or a 64-bit system on ARM, or try engine onnx."
            )
        self._decide = library.narcp_decide
        self._handle = c_void_p(library.narcp_create(ctypes.byref(self._model), threads))
        # Not at exit, when another thread may still be deciding.
        weakref.finalize(self, library.narcp_destroy, self._handle).atexit = False

    def _load_matrices(self) -> list[Product]:
        """Weights go in one aligned block, which numpy asks the kernel to back with huge pages."""
        shape, file = self.compiled.shape, TensorFile(self.compiled.folder / INT8_WEIGHTS)
        block = np.empty(shape.weights + _HUGE_PAGE, np.int8)
        block = block[-block.ctypes.data % _HUGE_PAGE :]
        matrices, groups = [], int(self._groups.max()) + 1
        for layer in range(shape.layers):
            for name, (inner, outer) in shape.products.items():
                parts = [file.read(f"{layer}.{name}.{array}") for array in ARRAYS]
                check_product(parts, (inner, outer), file.path, groups)
                weights, block = block[: inner * outer], block[inner * outer :]
                weights[:] = parts[0].ravel()
                matrices.append([weights, *map(_aligned, parts[1:])])
        return matrices

    def _context(self, prefixes: list[list[int]]) -> Context:
        shape, prefix = self.compiled.shape, self._prefix(prefixes)
        span = -(-int((prefix.lengths + self._tails).max()) // 16) * 16
        sizes = (2, shape.layers, shape.prompts, shape.kv_heads, span, shape.head_width)
        both = np.zeros(sizes, np.float32)
        cached = np.split(np.stack([prefix.keys, prefix.values]), prefix.lengths.cumsum()[:-1], 3)
        for prompt, own in enumerate(cached):
            both[:, :, prompt, :, : own.shape[3]] = own
        parts = (prefix.lengths, both[0].swapaxes(3, 4), both[1], prefix.cos, prefix.sin)
        arrays = [_aligned(part) for part in parts]
        return ctypes.pointer(_Prefix(*addresses(arrays), span)), arrays

    def _run(self, tokens: list[int], context: Context) -> tuple[Singles, Singles]:
        self._tokens[:] = tokens
        self._decide(self._handle, context[0])
        return self._logits, self._hidden


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line."""
    block = np.empty(array.nbytes + 64, np.int8)
    copy = block[-block.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy
