"""Ops whose result's size depends on values. Those values must follow from constants."""

from __future__ import annotations

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.indexing import take
from eqsat.frontends.onnx.ops.operands import Table, axis_of, values_for_size
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array, DType


def _positions(x: Tensor, array: Array) -> Tensor:
    return x.full(array, array.shape, DType.i64)


def _along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """Without an axis, an op works on the flattened tensor."""
    return (x.reshape(x.type.size), 0) if axis is None else (x, axis_of(x, axis))


def _non_zero(x: Tensor, *, scope: GraphScope) -> Tensor:
    return _positions(x, np.argwhere(values_for_size(scope, x) != 0).T)


def _compress(
    x: Tensor, condition: Tensor, *, scope: GraphScope, axis: int | None = None
) -> Tensor:
    x, axis = _along(x, axis)
    kept = np.flatnonzero(values_for_size(scope, condition))
    if len(condition.shape) != 1 or kept.max(initial=-1) >= x.shape[axis]:
        raise Error(f"a {condition.type} cannot select from extent {x.shape[axis]}")
    return take(x, kept, axis)


def _unique(x: Tensor, *, scope: GraphScope, sorted: int, axis: int | None = None) -> list[Tensor]:
    """The distinct slices, where each first occurs, which one each slice is, and their counts."""
    x, axis = _along(x, axis)
    _, firsts, inverse, counts = np.unique(
        values_for_size(scope, x.widened()),
        return_index=True,
        return_inverse=True,
        return_counts=True,
        axis=axis if len(x.shape) > 1 else None,
    )
    order = np.arange(len(firsts)) if sorted else np.argsort(firsts)
    tables = firsts[order], np.argsort(order)[inverse.ravel()], counts[order]
    return [take(x, firsts[order], axis), *(_positions(x, table) for table in tables)]


OPS: Table = {"NonZero": _non_zero, "Compress": _compress, "Unique": _unique}
