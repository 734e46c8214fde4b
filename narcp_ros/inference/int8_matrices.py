"""Hands 8-bit products to the kernels. `Matrix` mirrors the structure in kernels/."""

import ctypes
from collections.abc import Sequence
from ctypes import c_int32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.quantise import DEPTH, TILE

ARRAYS = ("weights", "before", "after")  # of a product, as quantise.py lays them out
Product = list[NDArray[Any]]


def pointers(*names: str) -> list[tuple[str, Any]]:
    """Fields of a ctypes structure."""
    return [(name, c_void_p) for name in names]


def addresses(arrays: Sequence[NDArray[Any]]) -> list[int]:
    return [array.ctypes.data for array in arrays]


class Matrix(ctypes.Structure):
    _fields_ = (*pointers(*ARRAYS, "largest"), ("inner", c_int32), ("outer", c_int32))


def check_product(product: Product, sizes: tuple[int, int], source: Path, groups: int = 1) -> None:
    """Refuse arrays that are not those of `sizes` (inputs, outputs), which C would read past."""
    inner, outer = sizes
    expected: list[object] = [
        ((outer // TILE, inner // DEPTH, TILE, DEPTH), np.int8),
        ((1 + groups, inner), np.float32),
        ((2 + groups, outer), np.float32),
    ]
    if [(array.shape, array.dtype) for array in product] != expected:
        raise Unavailable(f"{source} does not fit its model; export it again.")


class Matrices:
    """Products as the kernel `library` takes them, at `address`. Keep this while it runs."""

    def __init__(self, products: Sequence[Product], library: ctypes.CDLL) -> None:
        self.products = products
        self._largest = [np.empty(each[0].size // TILE, np.int8) for each in products]
        self.structures = (Matrix * len(products))(
            *(
                Matrix(*addresses([*each, largest]), each[1].shape[1], each[2].shape[1])
                for each, largest in zip(products, self._largest, strict=True)
            )
        )
        self.address = ctypes.addressof(self.structures)
        for matrix in self.structures:
            library.narcp_prepare(ctypes.byref(matrix))
