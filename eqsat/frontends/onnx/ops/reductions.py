"""Ops that accumulate or rank along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from eqsat.frontends.onnx.ops.elementwise import absolute
from eqsat.frontends.onnx.ops.indexing import gather_elements
from eqsat.frontends.onnx.ops.operands import Table, axes_in, axis_of, move_axis
from eqsat.ir.axes import pick, replaced
from eqsat.ir.building.reductions import (
    Reduction,
    along,
    initial,
    largest,
    position_of,
    reduced,
    sliding_total,
    total,
)
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Ints


def mean(x: Tensor, axes: Ints) -> Tensor:
    # A sum of 32-bit integers may wrap around where their mean would not.
    x = x.convert(DType.i64) if x.dtype in (DType.i32, DType.ui32) else x
    return total(x, axes) / math.prod(pick(x.shape, axes))


def norm(x: Tensor, reduce: Callable[[Tensor], Tensor], p: int) -> Tensor:
    if p == 1:
        return reduce(absolute(x))
    if p == 2:
        return reduce(x * x).op("sqrt")
    sums = reduce(abs(x).op("power", x.like(p)))
    return sums.op("power", sums.like(1 / p))


def _log_sum_exp(x: Tensor, axes: Ints) -> Tensor:
    def shift(x: Tensor, axes: Ints) -> Tensor:
        peak = largest(x, axes)
        return peak.op("is_finite").select(peak, 0)

    return total((x - along(shift, x, axes)).op("exp"), axes).op("log") + shift(x, axes)


def _in_floats(reduction: Reduction) -> Reduction:
    return lambda x, axes: reduction(x if x.dtype.is_float else x.convert(DType.f64), axes)


_REDUCTIONS: dict[str, Reduction] = {
    "Sum": total,
    "Max": largest,
    "Min": partial(reduced, "minimum"),
    "Prod": partial(reduced, "multiply"),
    "Mean": mean,
    "SumSquare": lambda x, axes: total(x * x, axes),
    "L1": lambda x, axes: total(absolute(x), axes),
    "L2": _in_floats(lambda x, axes: total(x * x, axes).op("sqrt")),
    "LogSum": _in_floats(lambda x, axes: total(x, axes).op("log")),
    "LogSumExp": _in_floats(_log_sum_exp),
}


def _reduce(
    reduction: Reduction,
    x: Tensor,
    axes: Ints | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    rank = len(x.shape)
    axes = tuple(sorted(axes_in(rank, axes or range(0 if noop_with_empty_axes else rank))))
    result = reduction(x.widened(), axes).convert(x.dtype)
    kept = (1 if axis in axes else extent for axis, extent in enumerate(x.shape))
    return result.reshape(*kept) if keepdims else result


def _pool_globally(reduction: Reduction, x: Tensor) -> Tensor:
    spatial = tuple(range(2, len(x.shape)))
    return _reduce(reduction, x, spatial, keepdims=1, noop_with_empty_axes=1)


def _global_norm(x: Tensor, *, p: int) -> Tensor:
    return _pool_globally(lambda x, axes: norm(x, lambda terms: total(terms, axes), p), x)


def _arg(
    combiner: str, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    axis = axis_of(x, axis)
    found = position_of(combiner, x, (axis,), bool(select_last_index))
    return found.reshape(*replaced(x.shape, axis, 1)) if keepdims else found


def _ranks(x: Tensor) -> Tensor:
    """Integers in the order of these floats, where the zeros tie and every NaN is highest."""
    dtype = DType[f"i{x.dtype.bits}"]
    bits, highest = x.op("bitcast", dtype=dtype), (1 << dtype.bits - 1) - 1
    magnitude, infinity = bits & highest, np.array(math.inf, x.dtype.numpy).view(dtype.numpy)
    return (magnitude > int(infinity)).select(highest, (bits < 0).select(-magnitude, magnitude))


def _top_k(x: Tensor, k: int, *, axis: int, largest: int, sorted: int) -> list[Tensor]:
    """The results are sorted whatever `sorted` says."""
    keys = move_axis(_ranks(x) if x.dtype.is_float else x, axis, -1)
    _, positions = (keys if largest else ~keys).results("top_k", k=k)
    positions = move_axis(positions, -1, axis)
    return [gather_elements(x, positions, axis=axis), positions.convert(DType.i64)]


def _cumulative(combiner: str, x: Tensor, axis: int, *, exclusive: int, reverse: int) -> Tensor:
    axis = axis_of(x, axis)
    reach, zeros = max(x.shape[axis] - 1, 0), (0,) * len(x.shape)
    reaches = (0, reach) if reverse else (reach, 0)
    result = sliding_total(combiner, x.widened(), axis, *reaches).convert(x.dtype)
    if not exclusive:
        return result
    shift = -1 if reverse else 1
    low, high = replaced(zeros, axis, shift), replaced(zeros, axis, -shift)
    return result.pad(initial(combiner, x), low, high)


OPS: Table = {
    **{f"Reduce{name}": partial(_reduce, each) for name, each in _REDUCTIONS.items()},
    "GlobalAveragePool": partial(_pool_globally, mean),
    "GlobalMaxPool": partial(_pool_globally, largest),
    "GlobalLpPool": _global_norm,
    "ArgMax": partial(_arg, "maximum"),
    "ArgMin": partial(_arg, "minimum"),
    "TopK": _top_k,
    "CumSum": partial(_cumulative, "add"),
    "CumProd": partial(_cumulative, "multiply"),
}
