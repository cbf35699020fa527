"""Reads and replaces parts of a tensor under construction."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.errors import Error
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, TensorType


def sliced(x: Tensor, ranges: Sequence[range]) -> Tensor:
    """At these positions along each axis, which may run backward."""
    forward = [each[::-1] if each.step < 0 else each for each in ranges]
    if forward != list(map(range, x.shape)):
        x = x.op(
            "slice",
            start=tuple(each[0] if each else 0 for each in forward),
            limit=tuple(each[-1] + 1 if each else 0 for each in forward),
            stride=tuple(each.step if len(each) > 1 else 1 for each in forward),
        )
    return x.reverse(axis for axis, each in enumerate(ranges) if each.step < 0)


def updated(x: Tensor, update: Tensor, starts: Sequence[Tensor], strides: Ints) -> Tensor:
    """With the elements of `update` at these strides from `starts` on."""
    spans = tuple(map(dilated, update.shape, strides))
    if spans != update.shape:
        zeros = (0,) * len(spans)
        gaps = tuple(step - 1 if n > 1 else 0 for step, n in zip(strides, spans, strict=True))
        is_new, spread = (
            each.op("pad", each.full(0), low=zeros, high=zeros, interior=gaps)
            for each in (x.full(True, update.shape, DType.i1), update)
        )
        update = is_new.select(spread, x.op("dynamic_slice", *starts, sizes=spans))
    return x.op("dynamic_update_slice", update, *starts)


def row_of(x: Tensor, index: Tensor) -> Tensor:
    rest = x.shape[1:]
    return x.op("dynamic_slice", *_start_of_row(x, index), sizes=(1, *rest)).reshape(*rest)


def with_row(x: Tensor, index: Tensor, row: Tensor) -> Tensor:
    return x.op("dynamic_update_slice", row.reshape(1, *row.shape), *_start_of_row(x, index))


def _start_of_row(x: Tensor, index: Tensor) -> list[Tensor]:
    return [index, *(index.full(0) for _ in x.shape[1:])]


def index_select(x: Tensor, indices: Tensor, axis: int, batch_rank: int = 0) -> Tensor:
    """The axes of `indices` replace `axis`, except the first `batch_rank`, which `x` has too."""
    rank, picked = len(x.shape), len(indices.shape) - batch_rank
    if not 0 <= batch_rank <= axis < rank or picked < 0:
        raise Error(f"cannot index axis {axis} of {x.type} under {batch_rank} batch axes")
    batch = tuple(range(batch_rank))
    return x.op(
        "gather",
        indices,
        window=(*range(batch_rank, axis), *range(axis + picked, rank - 1 + picked)),
        collapsed=(axis,),
        batch=(batch, batch),
        index_map=(axis,),
        index_axis=len(indices.shape),
        sizes=tuple(min(1, n) if a == axis or a in batch else n for a, n in enumerate(x.shape)),
    )


def sorting_order(keys: Tensor) -> Tensor:
    """The i32 positions of the keys along the last axis, least first. Ties keep their order."""
    axis, scalars = len(keys.shape) - 1, (keys.dtype, keys.dtype, DType.i32, DType.i32)
    less = region_of(lambda x, y, *_: [x < y], [TensorType((), dtype) for dtype in scalars])
    places = keys.iota(axis, DType.i32)
    return keys.results("sort", places, axis=axis, stable=True, regions=(less,))[1]
