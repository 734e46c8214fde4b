"""Tensor descriptors. Like the real ones, they do not keep their tensor alive."""

import weakref

import torch


class Tensor:
    def __init__(self, tensor):
        self._tensor = weakref.ref(tensor)

    def read(self, dtype, shape):
        tensor = self._tensor()
        if tensor is None:
            raise RuntimeError("the tensor behind this descriptor has been freed")
        if tensor.dtype != getattr(torch, dtype):
            raise TypeError(f"expected {dtype}, got {tensor.dtype}")
        if tuple(tensor.shape) != shape:
            raise ValueError(f"expected shape {shape}, got {tuple(tensor.shape)}")
        if not torch.isfinite(tensor).all():
            raise ValueError("the tensor is not finite")
        return tensor.numpy().copy()


def wrap_tensor(descriptor):
    if not isinstance(descriptor, Tensor):
        raise TypeError("wrap_tensor takes a tensor descriptor")
    return descriptor._tensor()


def unwrap_tensor(tensor):
    if not isinstance(tensor, torch.Tensor) or not tensor.is_contiguous():
        raise TypeError("unwrap_tensor takes a contiguous torch tensor")
    return Tensor(tensor)
