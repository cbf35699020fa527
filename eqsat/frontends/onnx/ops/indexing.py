"""Ops that read, write or mask at positions that a tensor gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Table, axes_in, axis_of, choose
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.ir.axes import other_axes, replaced
from eqsat.ir.building.slicing import index_select
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.types import Array, DType

_COMBINERS = {
    "none": "replace",
    "add": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}


def take(x: Tensor, positions: Array, axis: int) -> Tensor:
    return index_select(x, x.full(positions, positions.shape, DType.i64), axis)


def _from_front(indices: Tensor, extent: Tensor | int) -> Tensor:
    return (indices < 0).select(indices + extent, indices)


def _gather(x: Tensor, indices: Tensor, *, axis: int, scope: GraphScope) -> Tensor:
    axis = axis_of(x, axis)
    extent = x.shape[axis]
    if (known := scope.known(indices)) and indices.type.size:
        low, high = int(known.data.min()), int(known.data.max())
        if low < -extent or high >= extent:
            raise Error(f"indices from {low} to {high} are out of range for extent {extent}")
        if indices.type.size == 1:
            row = x.slice(axis, low % extent, low % extent + 1)
            return row.reshape(*replaced(x.shape, axis, *indices.shape))
    return index_select(x, _from_front(indices, extent), axis)


def _element_numbers(x: Tensor, indices: Tensor, axis: int) -> tuple[Tensor, dict[str, Any]]:
    """The indices and dimension numbers that pick one element for each of `indices`."""
    rank, axis = len(x.shape), axis_of(x, axis)
    indices = _from_front(indices, x.shape[axis])
    others = other_axes(rank, [axis])
    if replaced(indices.shape, axis) == replaced(x.shape, axis):
        picked: tuple[int, ...] = (axis,)
    else:
        parts = [indices.iota(a, indices.dtype) if a in others else indices for a in range(rank)]
        indices, picked, others = stack(parts, rank), tuple(range(rank)), ()
    numbers = {"collapsed": picked, "index_map": picked, "batch": (others, others)}
    return indices, {**numbers, "window": (), "index_axis": rank}


def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    indices, numbers = _element_numbers(x, indices, axis)
    return x.op("gather", indices, sizes=tuple(min(1, extent) for extent in x.shape), **numbers)


def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    indices, numbers = _element_numbers(x, indices, axis)
    combiner = choose("reduction", reduction, _COMBINERS)
    return x.op("scatter", indices, updates, combiner=combiner, **numbers)


def _slice_numbers(x: Tensor, indices: Tensor, batch_rank: int) -> tuple[Tensor, dict[str, Any]]:
    """The same for index vectors along the last axis, which pick slices."""
    last, end = len(indices.shape) - 1, batch_rank + indices.shape[-1]
    if not 0 <= batch_rank <= end <= len(x.shape):
        raise Error(f"{indices.type} cannot index {x.type}")
    batch, picked = tuple(range(batch_rank)), tuple(range(batch_rank, end))
    extents = indices.table(np.array(x.shape[batch_rank:end])).broadcast(indices.shape, [last])
    numbers = {"collapsed": picked, "index_map": picked, "batch": (batch, batch)}
    window = tuple(range(last, last + len(x.shape) - end))
    return _from_front(indices, extents), {**numbers, "window": window, "index_axis": last}


def _gather_slices(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    end = batch_dims + indices.shape[-1]
    indices, numbers = _slice_numbers(x, indices, batch_dims)
    sizes = (*(min(1, extent) for extent in x.shape[:end]), *x.shape[end:])
    return x.op("gather", indices, sizes=sizes, **numbers)


def _scatter_slices(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    indices, numbers = _slice_numbers(x, indices, 0)
    combiner = choose("reduction", reduction, _COMBINERS)
    return x.op("scatter", indices, updates, combiner=combiner, **numbers)


def _one_hot(indices: Tensor, depth: int, values: Tensor, *, axis: int) -> Tensor:
    rank, depth = len(indices.shape) + 1, int(depth)
    (axis,) = axes_in(rank, [axis])
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    hot = _from_front(indices.convert(DType.i64), depth).broadcast(shape, other_axes(rank, [axis]))
    off, on = (hot.like(values.at(0, position)) for position in range(2))
    return hot.equals(hot.iota(axis)).select(on, off)


def _triangle(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    diagonal = x.iota(axis_of(x, -1)) - x.iota(axis_of(x, -2))
    offset = k.reshape() if k else 0
    return (diagonal >= offset if upper else diagonal <= offset).select(x, 0)


def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    time, length = x.iota(time_axis), lengths.convert(DType.i64).broadcast(x.shape, [batch_axis])
    return gather_elements(x, (time < length).select(length - time - 1, time), axis=time_axis)


OPS: Table = {
    "Gather": _gather,
    "GatherElements": gather_elements,
    "GatherND": _gather_slices,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_slices,
    "OneHot": _one_hot,
    "Trilu": _triangle,
    "ReverseSequence": reverse_sequence,
}
