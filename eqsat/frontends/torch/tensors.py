"""PyTorch's tensors as NumPy arrays."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch

from eqsat.errors import Error
from eqsat.frontends.torch.layouts import TORCH_TYPES, Layout
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, TensorType


class Crossing:
    """How the tensors of one layout enter and leave native code.

    `Tensor.numpy` would not do: it has no bf16, it forbids resizing the tensor ever after, and it
    counts as a write to a sealed weight.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._dtype = TORCH_TYPES[layout.type.dtype]
        self._is_permuted = layout.order != tuple(range(layout.type.rank))
        self._memory = ctypes.c_byte * layout.type.bytes

    def empty(self) -> Any:
        shape, strides = self._layout.type.shape, self._layout.dense_strides
        return torch.empty_strided(shape, strides, dtype=self._dtype, device="cpu")

    def dense(self, x: Any) -> Any:
        """The tensor with its elements side by side. It is copied only if they are not."""
        if x.shape != self._layout.type.shape or x.dtype is not self._dtype or not x.is_cpu:
            raise Error(f"PyTorch traced {self._layout.type}, and gave {x.dtype} of {x.shape}")
        return x if self._is_dense(x) else self.empty().copy_(x.detach())

    def writable(self, x: Any) -> Any:
        """`x` as the place of a result if its elements are side by side, or else a new tensor."""
        if not self._is_dense(x):
            return self.empty()
        x.data_ptr()  # ends copy-on-write
        return x

    def _is_dense(self, x: Any) -> bool:
        stored = x.permute(self._layout.order) if self._is_permuted else x
        return bool(stored.is_contiguous() and not (x.is_neg() or x._is_zerotensor()))

    def array(self, dense: Any) -> Array:
        """A view, with the axes in memory order, that is valid only while the tensor lives."""
        stored = self._layout.stored
        if not stored.size:
            return np.empty(stored.shape, stored.dtype.numpy)
        memory: Any = self._memory.from_address(dense.const_data_ptr())
        return np.ndarray(stored.shape, stored.dtype.numpy, memory)


def holds(x: Any, array: Array) -> bool:
    """Whether the tensor is dense and has just these bits. That is quicker than a digest."""
    if not x.is_contiguous() or x.is_neg() or x._is_zerotensor() or x.nbytes != array.nbytes:
        return False
    memory: Any = (ctypes.c_byte * x.nbytes).from_address(x.const_data_ptr())
    words = f"u{array.itemsize}"
    return np.array_equal(np.frombuffer(memory, words), array.reshape(-1).view(words))


def literal_of(x: Any, type: TensorType, digest: bytes | None = None) -> Literal:
    """A copy of the tensor's present value."""
    crossing = Crossing(Layout(type, (0,) * type.rank))
    dense = crossing.dense(x)
    return Literal(type, crossing.array(dense).copy(), digest)
