"""Where native code arrives in Python when it reaches a `callback` op."""

from __future__ import annotations

import ctypes

import numpy as np

from eqsat.ir.types import Array, TensorType


def run_callback(slot: int, table: int) -> None:
    """`table` is the address of the pointers to the operands and then to the results."""
    from eqsat.ir.ops.callback import bound_callback  # a saved program loads without the ops

    callback = bound_callback(slot)
    types, count = callback.operands + callback.results, len(callback.operands)
    arrays = list(map(_array_at, (ctypes.c_size_t * len(types)).from_address(table), types))
    # The program reuses its memory, and the function may keep its operands.
    results = callback.function(*(operand.copy() for operand in arrays[:count]))
    for target, result in zip(arrays[count:], results, strict=True):
        target[...] = result


def _array_at(address: int, type: TensorType) -> Array:
    memory = (ctypes.c_byte * type.bytes).from_address(address)
    return np.ndarray(type.shape, type.dtype.numpy, memoryview(memory))
