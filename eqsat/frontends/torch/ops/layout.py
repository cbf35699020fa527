"""Ops that make a tensor, or rearrange elements in a way that is known before the program runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import (
    Result,
    Table,
    axis_of,
    cast,
    named,
    representable,
    with_an_axis,
)
from eqsat.ir.axes import other_axes, replaced
from eqsat.ir.building.einsum import diagonal
from eqsat.ir.building.slicing import index_select, sliced, updated
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Ints


def _filled(result: Result, model: object, value: float) -> Tensor:
    return result.operand(value)


def _arange(result: Result, start: float, end: float, step: float) -> Tensor:
    wide = DType.f64 if result.dtype.is_float else DType.i64
    if wide is DType.i64 and any(isinstance(each, float) for each in (start, end, step)):
        raise Error("has integer elements between bounds that are floats")
    x = result.operand(0).iota(0, wide)
    x = x if step == 1 else x * step
    return result.operand(x if start == 0 else x + start)


def _iota(result: Result, length: int, *, start: int, step: int, requires_grad: bool) -> Tensor:
    return _arange(result, start, start + length * step, step)


def _ranges(x: Tensor, dim: int, chosen: slice) -> list[range]:
    axis = axis_of(x, dim)
    return [range(n)[chosen] if a == axis else range(n) for a, n in enumerate(x.shape)]


def _slice(
    result: Result, x: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    return sliced(x, _ranges(x, dim, slice(start, end, step)))


def _slice_scatter(
    result: Result, x: Tensor, part: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    ranges = _ranges(x, dim, slice(start, end, step))
    part = cast(part, x.dtype).broadcast_to(tuple(map(len, ranges)))
    if not part.type.size:
        return x
    starts = [x.full(each.start, dtype=DType.i64) for each in ranges]
    return updated(x, part, starts, tuple(each.step for each in ranges))


def _position(x: Tensor, dim: int, index: int) -> int:
    if not -(extent := x.shape[dim]) <= index < extent:
        raise Error(f"index {index} is out of range for extent {extent}")
    return index % extent


def _select(result: Result, x: Tensor, dim: int, index: int) -> Tensor:
    return x.at(axis_of(x, dim), _position(x, dim, index))


def _select_scatter(result: Result, x: Tensor, part: Tensor, dim: int, index: int) -> Tensor:
    start, part = _position(x, dim, index), part.reshape(*replaced(x.shape, axis_of(x, dim), 1))
    return _slice_scatter(result, x, part, dim, start, start + 1, 1)


def _split(result: Result, x: Tensor, sizes: Ints, dim: int) -> list[Tensor]:
    ends = np.cumsum(sizes).tolist()
    return [x.slice(axis_of(x, dim), end - n, end) for n, end in zip(sizes, ends, strict=True)]


def _concatenate(result: Result, parts: Sequence[Tensor], dim: int) -> Tensor:
    """An empty vector may stand beside tensors of any rank."""
    kept = [cast(x, result.dtype) for x in parts if x.type.size]
    if len(kept) <= 1:
        return kept[0] if kept else result.operand(0)
    return kept[0].op("concatenate", *kept[1:], axis=axis_of(kept[0], dim))


def _repeat(result: Result, x: Tensor, repeats: Ints) -> Tensor:
    shape = (1,) * (len(repeats) - len(x.shape)) + x.shape
    interleaved = tuple(n for pair in zip(repeats, shape, strict=True) for n in pair)
    return x.reshape(*shape).broadcast(interleaved, range(1, len(interleaved), 2))


def _pad(result: Result, x: Tensor, widths: Ints, value: float) -> Tensor:
    """`widths` are pairs, from the last axis backward."""
    widths = (*widths, *[0] * (2 * len(x.shape) - len(widths)))
    return x.pad(x.full(representable(value, x.dtype)), widths[::2][::-1], widths[1::2][::-1])


def _diagonal(result: Result, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    if not (length := result.shape[-1]):
        return result.operand(0)
    rank, axes = len(x.shape), (axis_of(x, dim1), axis_of(x, dim2))
    for axis, start in zip(axes, (max(0, -offset), max(0, offset)), strict=True):
        x = x.slice(axis, start, start + length)
    return diagonal(x.transpose(other_axes(rank, axes) + axes), rank - 2, rank - 1)


def _unfold(result: Result, x: Tensor, dim: int, size: int, step: int) -> Tensor:
    x = with_an_axis(x)
    axis, rank = axis_of(x, dim), len(x.shape) + 1
    positions = np.add.outer(np.arange(0, x.shape[axis] - size + 1, step), np.arange(size))
    windows = index_select(x, x.full(positions, positions.shape, DType.i64), axis)
    return windows.transpose((*other_axes(rank, [axis + 1]), axis + 1))


def _reshaped(result: Result, x: Tensor, *_: Any) -> Tensor:
    return x


OPS: Table = {
    **named("alias clone lift_fresh_copy squeeze.dims unsqueeze view", _reshaped),
    **named("_to_copy expand prims.convert_element_type", lambda r, x, *_, **__: r.operand(x)),
    **named("empty.memory_format empty_permuted empty_strided", lambda r, *_: r.operand(0)),
    **named("full full_like", _filled),
    "scalar_tensor": Result.operand,
    "arange.start_step": _arange,
    "prims.iota": _iota,
    "copy": lambda result, x, source, non_blocking: result.operand(source),
    "permute": lambda result, x, dims: x.transpose(axis_of(x, dim) for dim in dims),
    "flip": lambda result, x, dims: with_an_axis(x).reverse(sorted(axis_of(x, d) for d in dims)),
    "slice.Tensor": _slice,
    "slice_scatter": _slice_scatter,
    "select.int": _select,
    "select_scatter": _select_scatter,
    "split_with_sizes": _split,
    "cat": _concatenate,
    "repeat": _repeat,
    "constant_pad_nd": _pad,
    "diagonal": _diagonal,
    "unfold": _unfold,
}
