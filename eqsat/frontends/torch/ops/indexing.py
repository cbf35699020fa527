"""Reads and writes at positions that a tensor gives. Only subscripts count from the end."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import (
    Operand,
    Result,
    Table,
    axis_of,
    cast,
    named,
    representable,
    with_an_axis,
)
from eqsat.ir.axes import other_axes, pick, replaced
from eqsat.ir.building.derived import broadcast_together
from eqsat.ir.building.reductions import identity
from eqsat.ir.building.slicing import index_select, sliced, updated
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.types import DType, Ints

_COMBINERS = {"sum": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _corner(x: Tensor, shape: Ints) -> Tensor:
    return sliced(x, list(map(range, shape)))


def _along(axis: int, rank: int) -> dict[str, Any]:
    """The dimension numbers of one index for each element."""
    batch = other_axes(rank, [axis])
    picked = {"collapsed": (axis,), "index_map": (axis,)}
    return {**picked, "window": (), "batch": (batch, batch), "index_axis": rank}


def _gather(result: Result, x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool) -> Tensor:
    x, index, axis = with_an_axis(x), with_an_axis(index), axis_of(x, dim)
    x, rank = _corner(x, replaced(index.shape, axis, x.shape[axis])), len(x.shape)
    return x.op("gather", index, sizes=(1,) * rank, **_along(axis, rank))


def scattered(combiner: str, x: Tensor, axis: int, index: Tensor, updates: Tensor) -> Tensor:
    """`index` may be shorter than `x` along the other axes."""
    part, rank = _corner(x, replaced(index.shape, axis, x.shape[axis])), len(x.shape)
    part = part.op("scatter", index, updates, combiner=combiner, **_along(axis, rank))
    if part.shape == x.shape:
        return part
    return updated(x, part, [index.full(0)] * rank, (1,) * rank)


def _scatter(
    combiner: str, result: Result, x: Tensor, dim: int, index: Tensor, source: Operand
) -> Tensor:
    x, index = with_an_axis(x), with_an_axis(index)
    if isinstance(source, Tensor):
        updates = _corner(with_an_axis(source), index.shape)
    else:
        updates = x.full(representable(source, x.dtype), index.shape)
    if combiner != "replace":
        x, updates = x.widened(), updates.widened()
    return scattered(combiner, x, axis_of(x, dim), index, updates)


def _scatter_reduce(
    result: Result,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduction: str,
    *,
    include_self: bool,
) -> Tensor:
    if (combiner := _COMBINERS.get(reduction)) is None:
        raise Error(f"is not translated for {reduction!r}")
    if not include_self:
        x = _scatter("replace", result, x, dim, index, index.like(identity(combiner, x)))
    return _scatter(combiner, result, x, dim, index, source)


class _Subscript:
    """`x[indices]`, where None stands for a whole axis."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index}
        if not given or any(index.dtype not in (DType.i32, DType.i64) for index in given.values()):
            raise Error("the number of elements that a mask selects depends on data")
        parts = broadcast_together([_from_start(i, x.shape[axis]) for axis, i in given.items()])
        axes, picks = tuple(given), parts[0].shape
        self.starts = stack(parts, len(picks)) if len(parts) > 1 else parts[0]
        self.sizes = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
        # The indices' axes take the place of those that they index if these are adjacent.
        first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        rest = pick(x.shape, other_axes(len(x.shape), axes))
        self.shape = rest[:first] + picks + rest[first:]
        self.numbers: dict[str, Any] = {
            "window": other_axes(len(self.shape), range(first, first + len(picks))),
            "collapsed": axes,
            "index_map": axes,
            "batch": ((), ()),
            "index_axis": len(picks),
        }


def _from_start(index: Tensor, extent: int) -> Tensor:
    index = index.convert(DType.i64)
    return (index < 0).select(index + extent, index)


def _index(result: Result, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    subscript = _Subscript(x, indices)
    return x.op("gather", subscript.starts, sizes=subscript.sizes, **subscript.numbers)


def _index_put(
    result: Result, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    values = cast(values, x.dtype)
    *whole, mask = indices
    if mask and mask.dtype is DType.i1 and not any(whole) and values.type.size == 1:
        axes = range(len(whole), len(whole) + len(mask.shape))
        if mask.shape != pick(x.shape, axes):
            raise Error(f"a mask of shape {list(mask.shape)} does not fit {x.type}")
        values = x.like(values.reshape())
        return mask.broadcast(x.shape, axes).select(x + values if accumulate else values, x)
    subscript = _Subscript(x, indices)
    while len(values.shape) > len(subscript.shape):
        values = values.reshape(*values.shape[1:])
    updates, combiner = values.broadcast_to(subscript.shape), "add" if accumulate else "replace"
    return x.op("scatter", subscript.starts, updates, combiner=combiner, **subscript.numbers)


def _index_select(result: Result, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return index_select(with_an_axis(x), index, axis_of(x, dim))


def _take(result: Result, x: Tensor, index: Tensor) -> Tensor:
    """PyTorch's decomposition fails on a scalar index."""
    return _index(result, x.reshape(x.type.size), [index])


OPS: Table = {
    "embedding": lambda result, table, index, *_: index_select(table, index, 0),
    "index_select": _index_select,
    "gather": _gather,
    **named("scatter.src scatter.value", partial(_scatter, "replace")),
    "scatter_add": partial(_scatter, "add"),
    "scatter_reduce.two": _scatter_reduce,
    "index.Tensor": _index,
    "take": _take,
    "index_put": _index_put,
}
