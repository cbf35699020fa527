"""Aligned allocation for arenas and packed weights."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from eqsat.ir.types import Array, TensorType

ALIGNMENT = 64
_FEWEST_ALIGNED_BYTES = 1 << 17  # below that, JAX's copy costs less than aligning
_MOST_RECYCLED_BYTES = 1 << 20


@cache
def physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def aligned_bytes(size: int) -> Array:
    """Allocated by NumPy, which asks the system for huge pages."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]


def allocator(type: TensorType, is_handed_over: bool) -> Callable[[], Array]:
    """Makes a program's results. JAX takes an aligned one over without a copy."""
    shape, dtype, size = type.shape, type.dtype.numpy, type.bytes
    if not is_handed_over or size < _FEWEST_ALIGNED_BYTES:
        return partial(np.empty, shape, dtype)
    if size > _MOST_RECYCLED_BYTES:
        return lambda: np.ndarray(shape, dtype, aligned_bytes(size))
    return _Recycler(type).array


class _Recycler:
    """Gives the memory of the last result but one again, if that array and its views are gone."""

    def __init__(self, type: TensorType) -> None:
        self._shape, self._dtype, self._size = type.shape, type.dtype.numpy, type.bytes
        self._earlier = deque[tuple[Any, Callable[[], object]]]([(None, object)] * 2, maxlen=2)

    def array(self) -> Array:
        try:
            memory, user = self._earlier.popleft()
        except IndexError:  # other threads hold both
            memory = None
        if memory is None or user() is not None:
            # Were this an ndarray, views would refer to it and not to the result.
            memory = (ctypes.c_char * self._size).from_buffer(aligned_bytes(self._size).data)
        array = np.ndarray(self._shape, self._dtype, memory)
        self._earlier.append((memory, weakref.ref(array)))
        return array
