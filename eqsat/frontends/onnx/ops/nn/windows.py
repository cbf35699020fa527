"""Convolutions and pooling. Tensors are (batch, channel, *spatial)."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Table, choose
from eqsat.frontends.onnx.ops.reductions import norm
from eqsat.ir.building.reductions import initial, reduce_window
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.ops.definition import check_lengths
from eqsat.ir.ops.layout import dilated
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType, Ints

_AUTO_PADS = {"NOTSET": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}
_NEGATIVE_PADDING = "auto_pad gives a negative padding, on which runtimes disagree"


def _halves(totals: list[int], auto_pad: str) -> Ints:
    """As `pads`. The odd element goes to the end for SAME_UPPER, and else to the front."""
    totals = [max(total, 0) for total in totals]
    low = [(total + (auto_pad != "SAME_UPPER")) // 2 for total in totals]
    return (*low, *(total - before for total, before in zip(totals, low, strict=True)))


def _sliding(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
) -> Sliding:
    """Over the spatial axes."""
    space = x.shape[2:]
    rank, ones = len(space), (1,) * len(space)
    strides, dilations = strides or ones, dilations or ones
    if any(pads) and auto_pad != "NOTSET":
        raise Error("has both pads and auto_pad")
    if choose("auto_pad", auto_pad, _AUTO_PADS):
        axes = zip(space, strides, map(dilated, kernel_shape, dilations), strict=True)
        totals = [span - 1 - (n - 1) % step for n, step, span in axes]
        if any(total < -1 for total in totals):
            raise Error(_NEGATIVE_PADDING)
        pads = _halves(totals, auto_pad)
    pads = pads or (0,) * 2 * rank
    sliding = Sliding(kernel_shape, strides, pads[:rank], pads[rank:], ones, dilations)
    sliding.places(space)
    return sliding


def _convolve(x: Tensor, w: Tensor, bias: Tensor | None, sliding: Sliding, group: int) -> Tensor:
    if sliding.window != w.shape[2:]:
        raise Error(f"kernel_shape {list(sliding.window)} is not that of {w.type}")
    axes = dict.fromkeys(("lhs_axes", "rhs_axes", "result_axes"), tuple(range(len(x.shape))))
    placement = {name: value for name, value in vars(sliding).items() if name != "window"}
    y = x.op("convolution", w, feature_groups=group, batch_groups=1, **axes, **placement)
    return y + bias.broadcast(y.shape, [1]) if bias else y


def convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    kernel_shape: Ints = (),
    **placement: Any,
) -> Tensor:
    sliding = _sliding(x, kernel_shape=kernel_shape or w.shape[2:], **placement)
    return _convolve(x, w, bias, sliding, group)


def _transposed_convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    auto_pad: str,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Tensor:
    """A convolution of the dilated input with the mirrored kernel."""
    space, (inputs, outputs, *window) = x.shape[2:], w.shape
    rank, ones = len(space), (1,) * len(space)
    strides, dilations = strides or ones, dilations or ones
    extras = output_padding or (0,) * rank
    check_lengths(rank, strides=strides, dilations=dilations, output_padding=extras)
    reaches = [span - 1 for span in map(dilated, window, dilations)]
    if same := choose("auto_pad", auto_pad, _AUTO_PADS) and not output_shape:
        output_shape = tuple(map(math.prod, zip(space, strides, strict=True)))
    if output_shape:
        axes = zip(map(dilated, space, strides), reaches, extras, output_shape, strict=True)
        totals = [extent + reach + extra - wanted for extent, reach, extra, wanted in axes]
        if same and min(totals) < 0:
            raise Error(_NEGATIVE_PADDING)
        # A result that is larger than the kernel reaches grows at its end.
        pads = _halves(totals, auto_pad)
        extras = tuple(extra - min(total, 0) for extra, total in zip(extras, totals, strict=True))
    pads = pads or (0,) * 2 * rank
    low = tuple(reach - pad for reach, pad in zip(reaches, pads[:rank], strict=True))
    high = tuple(a + b - pad for a, b, pad in zip(reaches, extras, pads[rank:], strict=True))
    w = w.reshape(group, inputs // group, outputs, *window).swap_axes(1, 2)
    w = w.reshape(group * outputs, inputs // group, *window)
    w = w.reverse(range(2, 2 + rank))
    sliding = Sliding(kernel_shape or tuple(window), ones, low, high, strides, dilations)
    return _convolve(x, w, bias, sliding, group)


def _rounded_up(sliding: Sliding, space: Ints, ceil_mode: int) -> Sliding:
    """With room for one more window at each end, unless it would start in the padding."""
    if not ceil_mode:
        return sliding
    high = list(sliding.high)
    for axis, padded in enumerate(sliding.padded(space)):
        span = dilated(sliding.window[axis], sliding.window_dilation[axis])
        missing = (span - padded) % sliding.stride[axis]
        last_start = padded + missing - span
        starts_inside = last_start < padded - high[axis]
        high[axis] += missing if starts_inside else missing - sliding.stride[axis]
    return replace(sliding, high=tuple(high))


def _pool(combiner: str, x: Tensor, sliding: Sliding) -> Tensor:
    return reduce_window(combiner, x, initial(combiner, x), **vars(sliding.with_more_axes(2, 0)))


def _max_pool(
    x: Tensor, *, ceil_mode: int, storage_order: int, outputs: int, **placement: Any
) -> list[Tensor]:
    sliding = _rounded_up(_sliding(x, **placement), x.shape[2:], ceil_mode)
    if outputs == 1:
        return [_pool("maximum", x, sliding)]
    if storage_order:
        raise Error("indices in column-major order are not supported")

    def first_largest(best: Tensor, at: Tensor, value: Tensor, index: Tensor) -> list[Tensor]:
        """A NaN is largest, as it is for the first result."""
        is_nan, best_is_nan = value.is_nan(), best.is_nan()
        ties = value.equals(best) | (is_nan & best_is_nan)
        wins = ties.select(index < at, (value > best) | is_nan)
        return [wins.select(value, best), wins.select(index, at)]

    indices = x.reshape(x.type.size).iota(0).reshape(*x.shape)
    inits = initial("maximum", x), x.full(x.type.size, dtype=DType.i64)
    body = region_of(first_largest, [init.type for init in inits * 2])
    attributes = vars(sliding.with_more_axes(2, 0))
    _, found = x.results("reduce_window_with", indices, *inits, regions=(body,), **attributes)
    return [_pool("maximum", x, sliding), found]


def _average_pool(x: Tensor, *, ceil_mode: int, count_include_pad: int, **placement: Any) -> Tensor:
    space, given = x.shape[2:], _sliding(x, **placement)
    sliding = _rounded_up(given, space, ceil_mode)
    overhangs = zip(sliding.high, given.high, given.window_dilation, strict=True)
    if count_include_pad and any(new > old and gap > 1 for new, old, gap in overhangs):
        raise Error("runtimes disagree on what a dilated window counts beyond the padding")
    sums = _pool("add", x.widened(), sliding)
    counts = []
    for axis, places in enumerate(sliding.places(space)):
        low, extent = given.low[axis], space[axis]
        taps = np.arange(given.window[axis]) * given.window_dilation[axis]
        positions = np.add.outer(np.arange(places) * given.stride[axis] - low, taps)
        start, end = (-low, extent + given.high[axis]) if count_include_pad else (0, extent)
        counts.append(((start <= positions) & (positions < end)).sum(1))
    divisors = sums.table(reduce(np.multiply.outer, counts, np.array(1)))
    return (sums / divisors.broadcast(sums.shape, range(2, len(x.shape)))).convert(x.dtype)


def _norm_pool(x: Tensor, *, p: int, ceil_mode: int = 0, **placement: Any) -> Tensor:
    sliding = _rounded_up(_sliding(x, **placement), x.shape[2:], ceil_mode)
    return norm(x.widened(), lambda terms: _pool("add", terms, sliding), p).convert(x.dtype)


OPS: Table = {
    "Conv": convolution,
    "ConvTranspose": _transposed_convolution,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "LpPool": _norm_pool,
}
