"""Forms of large reductions, updates and sorts that many threads can share."""

from __future__ import annotations

import math
from typing import Any

from eqsat.codegen.lowering import special_cases
from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType, Ints

_SMALLEST_SPLIT = 1 << 15
_LEAST_SHRINKING = 16
_PART_SIZE = 1 << 14
_USUAL_PARTS = 64
_PRIVATE_COPIES = 8


def reduce(x: Tensor, init: Tensor, axes: Ints, combiner: str) -> Tensor | None:
    """Splits a large reduction of the leading axis into parallel partial ones and a final one.

    f16 and bf16 accumulate in f32.
    """
    if x.dtype.is_half:
        total = x.convert(DType.f32).op(
            "reduce", init.convert(DType.f32), axes=axes, combiner=combiner
        )
        return total.convert(x.dtype)
    if x.type.size < _SMALLEST_SPLIT or (x.dtype.is_complex and combiner != "add"):
        return None
    lead = next(axis for axis, extent in enumerate(x.shape) if extent > 1)
    length = math.prod(pick(x.shape, axes))
    most = min(length // _LEAST_SHRINKING, max(_USUAL_PARTS, x.type.size // _PART_SIZE), 1 << 16)
    parts = max((n for n in range(1, most + 1) if x.shape[lead] % n == 0), default=1)
    if lead not in axes or parts == 1:
        return None
    split = x.reshape(parts, *x.shape[:lead], x.shape[lead] // parts, *x.shape[lead + 1 :])
    neutral = x.full(identity_of(combiner, x.dtype).data)
    partial = split.op("reduce", neutral, axes=tuple(axis + 1 for axis in axes), combiner=combiner)
    return partial.op("reduce", init, axes=(0,), combiner=combiner)


def dynamic_update_slice(x: Tensor, update: Tensor, *starts: Tensor) -> Tensor | None:
    """An update of most elements at a constant offset, as a select between old and new."""
    corner = [start.literal for start in starts]
    if 2 * update.type.size < x.type.size or None in corner:
        return None
    room = [whole - part for whole, part in zip(x.shape, update.shape, strict=True)]
    low = tuple(
        max(0, min(int(at.data), most)) for at, most in zip(filter(None, corner), room, strict=True)
    )
    high = tuple(most - before for most, before in zip(room, low, strict=True))
    padding = {"low": low, "high": high, "interior": (0,) * len(low)}
    inside = x.full(True, update.shape, DType.i1).op("pad", x.full(False, (), DType.i1), **padding)
    return inside.select(update.op("pad", x.full(0), **padding), x)


def scatter(x: Tensor, indices: Tensor, updates: Tensor, combiner: str, **attrs: Any) -> Tensor:
    """Many updates of few elements, as in a histogram, go to private copies that are then reduced.

    That reorders them, so it is only for combiners whose result does not depend on the order.
    """
    numbers, parts = Indexing.of(attrs), _PRIVATE_COPIES
    commutes = combiner in ("maximum", "minimum") or (
        combiner != "replace" and not x.dtype.is_float
    )
    is_dense = updates.type.size >= max(_SMALLEST_SPLIT, 2 * parts * x.type.size)
    is_list = numbers.index_axis > 0 and 0 not in numbers.window and not numbers.batch[0]
    if x.dtype.is_complex or not (commutes and is_dense and is_list and updates.shape[0] >= parts):
        return special_cases.scatter(x, indices, updates, combiner=combiner, **attrs)

    def split(y: Tensor, filler: Tensor) -> Tensor:
        zeros, missing = (0,) * len(y.shape), -y.shape[0] % parts
        y = y.pad(filler, zeros, (missing, *zeros[1:])) if missing else y
        return y.reshape(parts, y.shape[0] // parts, *y.shape[1:])

    neutral = x.full(identity_of(combiner, x.dtype).data)
    attrs |= {
        name: tuple(a + 1 for a in attrs[name]) for name in ("window", "collapsed", "index_map")
    }
    attrs |= {"batch": ((0,), (0,)), "index_axis": numbers.index_axis + 1}
    lists = split(indices, indices.full(0)), split(updates, neutral)
    blank = neutral.broadcast((parts, *x.shape), ())
    copies = special_cases.scatter(blank, *lists, combiner=combiner, **attrs)
    return x.op(combiner, copies.op("reduce", neutral, axes=(0,), combiner=combiner))


def sort(*xs: Tensor, axis: int, regions: tuple[Region, ...], **_: Any) -> list[Tensor] | None:
    """A sort of one long row, as an op whose scratch memory all threads share."""
    shape, length = xs[0].shape, xs[0].type.size
    if length < _SMALLEST_SPLIT or shape[axis] < length or any(x.dtype.is_complex for x in xs):
        return None
    first, *others = (x.reshape(length) for x in xs)
    rows = first.results("long_sort", *others, axis=0, regions=regions)[: len(xs)]
    return [x.op("alias", shape=shape, dtype=x.dtype) for x in rows]
