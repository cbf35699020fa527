"""Random arguments, for running a program whose user gives none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from eqsat.ir.types import Array, DType, Kind, TensorType


def random_arguments(types: Sequence[TensorType], seed: int) -> list[Array]:
    """Standard normal floats, and integers small enough to serve as trip counts."""
    generator = np.random.default_rng(seed)

    def sample(type: TensorType) -> Array:
        shape, dtype = type.shape, type.dtype
        if dtype.kind in Kind.BITS:
            return generator.integers(0, 2 if dtype is DType.i1 else 10, shape, dtype.numpy)
        parts = dtype.real.accumulator.numpy
        values = generator.standard_normal(shape, parts)
        if dtype.is_complex:
            values = values + 1j * generator.standard_normal(shape, parts)
        return np.asarray(values, dtype.numpy)

    return list(map(sample, types))


def tamed(array: Array) -> Array:
    """A float array made positive, and so small that products shrink. Other types are unchanged."""
    if not DType.of(array).is_float:
        return array
    return np.asarray(np.abs(array).astype(np.float64) / max((1, *array.shape)), array.dtype)
