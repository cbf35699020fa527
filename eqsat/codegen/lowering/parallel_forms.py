"""Forms of large reductions and updates that many threads can share, in one pass over memory."""

from __future__ import annotations

import math

from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import DType, Ints

_SMALLEST_SPLIT = 1 << 15
_LEAST_SHRINKING = 16
_PART_SIZE = 1 << 14
_USUAL_PARTS = 64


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
