"""Aligned allocation for arenas, packed weights and results."""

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
_MOST_RECYCLED_BYTES = 1 << 20  # by one program, which is quicker than the pool of the process
_FEWEST_POOLED_BYTES, _MOST_IDLE_BYTES = 1 << 18, 1 << 28
_IDLE: dict[int, list[Array]] = {}  # the pool, by size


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
    if is_handed_over and _FEWEST_ALIGNED_BYTES <= size <= _MOST_RECYCLED_BYTES:
        return _Recycler(type).array
    if size < _FEWEST_POOLED_BYTES:
        return partial(np.empty, shape, dtype)
    return lambda: np.ndarray(shape, dtype, _pooled(size))


def _pooled(size: int) -> Any:
    """Memory that an earlier result has left, if any fits, since fresh pages cost a fault each.

    Sizes are rounded up by an eighth at most, so that a growing cache of keys finds its last one.
    """
    if size > _MOST_IDLE_BYTES:
        return aligned_bytes(size)
    size += -size % (1 << size.bit_length() - 4)
    try:
        memory = _IDLE[size].pop()
    except LookupError:
        memory = aligned_bytes(size)
    lease = (ctypes.c_char * size).from_buffer(memory.data)  # what every view keeps alive
    weakref.finalize(lease, _give_back, memory).atexit = False
    return lease


def _give_back(memory: Array) -> None:
    """It takes no lock, since the garbage collector may call it anywhere."""
    size = len(memory)
    alike = _IDLE.setdefault(size, [])
    if size + sum(each * len(kept) for each, kept in _IDLE.copy().items()) > _MOST_IDLE_BYTES:
        _IDLE.clear()
        _IDLE[size] = alike
    if size * (len(alike) + 1) <= _MOST_IDLE_BYTES:
        alike.append(memory)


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
