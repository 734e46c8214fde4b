"""The reader's decoder on our 8-bit kernel. The structure mirrors inference/kernels/decoder.c."""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_int32, c_void_p
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from narcp_ros.inference import native
from narcp_ros.inference.int8_matrices import (
    ARRAYS,
    Matrices,
    Product,
    addresses,
    check_product,
    pointers,
)
from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import Shape
from narcp_ros.orders.format1.compiled import layer_file
from narcp_ros.orders.format1.prompt import MAX_ROWS

_SIZES = ("layers", "causal_layers", "width", "heads", "kv_heads", "head_width", "inner")
_BUFFERS = ("keys", "values", "qkv", "attended", "gated", "numbers", "scales", "spare")


class Engine(Protocol):
    name: str

    def extend(self, x: Singles, cos: Singles, sin: Singles, masks: NDArray[np.bool_]) -> Singles:
        """The last hidden states of new rows, given their embeddings and rotations.

        `masks` is (2, rows, cached + rows). The cache keeps its first `cached` rows, which begin
        with the opening's, and takes the new ones after them.
        """


class _Decoder(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in (*_SIZES, "capacity")),
        ("norm_epsilon", c_float),
        *pointers("matrices", *_BUFFERS),
    )


def read_layer(folder: Path, number: int, shape: Shape) -> dict[str, Product]:
    arrays, products = load_file(folder / layer_file(number)), {}
    for name, sizes in shape.products.items():
        products[name] = [arrays[f"{name}.{array}"] for array in ARRAYS]
        check_product(products[name], sizes, folder)
    return products


class Int8Engine:
    name = "int8"

    def __init__(
        self,
        folder: Path,
        shape: Shape,
        opening: Sequence[Singles],
        threads: int,
        options: Sequence[str] = native.THIS_CPU,
    ) -> None:
        """`opening` is the keys and the values before every order. One thread does all."""
        library = native.load_library(native.KERNELS / "decoder.c", options)
        self._extend = library.narcp_extend
        self._extend.restype = None
        self._extend.argtypes = (c_void_p, c_void_p, c_int32, c_int32, *[c_void_p] * 3)
        layers = (read_layer(folder, number, shape) for number in range(shape.layers))
        self._matrices = Matrices([three for layer in layers for three in layer.values()], library)
        self._capacity = opening[0].shape[2] + MAX_ROWS
        longest = max(max(sizes) for sizes in shape.products.values())
        self._buffers = [
            *(np.pad(part, [(0, 0), (0, 0), (0, MAX_ROWS), (0, 0)]) for part in opening),
            *(np.zeros((self._capacity, longest), np.float32) for _ in _BUFFERS[2:]),
        ]
        self._decoder = _Decoder(
            *(getattr(shape, name) for name in _SIZES),
            self._capacity,
            shape.norm_epsilon,
            self._matrices.address,
            *addresses(self._buffers),
        )

    def extend(self, x: Singles, cos: Singles, sin: Singles, masks: NDArray[np.bool_]) -> Singles:
        _, rows, total = masks.shape
        if total > self._capacity:
            raise ValueError(f"{total} rows do not fit a cache of {self._capacity}")
        x, arrays = x.copy(), [np.ascontiguousarray(array) for array in (cos, sin, masks)]
        inputs = addresses(arrays)
        self._extend(ctypes.addressof(self._decoder), x.ctypes.data, rows, total - rows, *inputs)
        return x
