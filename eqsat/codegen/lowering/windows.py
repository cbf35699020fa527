"""Sliding-window ops as a pad, a view with axes of its own for the window, and a reduction."""

from __future__ import annotations

from typing import Any

from eqsat.codegen.lowering.special_cases import combiner_body
from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Region
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType, TensorType


def padded(x: Tensor, padding: Tensor, sliding: Sliding) -> Tensor:
    low, high, gaps = sliding.low, sliding.high, tuple(step - 1 for step in sliding.base_dilation)
    return x.op("pad", padding, low=low, high=high, interior=gaps) if any(low + high + gaps) else x


def windows(x: Tensor, sliding: Sliding) -> Tensor:
    steps = enumerate(zip(sliding.window, sliding.stride, strict=True))
    axes = tuple(axis for axis, step in steps if step != (1, 1))
    lists = sliding.window, sliding.stride, sliding.window_dilation
    window, stride, dilation = (pick(values, axes) for values in lists)
    return x.op("windows", axes=axes, window=window, stride=stride, dilation=dilation)


def _running_axis(x: Tensor, init: Tensor, sliding: Sliding, combiner: str) -> int | None:
    """The axis along which each window is a prefix or a suffix, as in a cumulative sum."""
    neutral = {"add": 0, "xor": 0, "multiply": 1}.get(combiner)
    # The padding repeats the initial value, which must therefore change nothing.
    if neutral is not None and not (init.literal and init.literal.data == neutral):
        return None
    ones, zeros = (1,) * len(x.shape), (0,) * len(x.shape)
    for axis, extent in enumerate(x.shape):
        window = (*ones[:axis], extent, *ones[axis + 1 :])
        margin = tuple(length - 1 for length in window)
        sides = (margin, zeros), (zeros, margin)
        if extent > 1 and sliding in (Sliding(window, ones, *side, ones, ones) for side in sides):
            return axis
    return None


def _running(x: Tensor, init: Tensor, axis: int, backward: bool, combiner: str) -> Tensor:
    # A running sum's error grows with its length, so it gets more bits.
    is_sum = combiner == "add" and x.dtype.accumulator.real is DType.f32
    dtype = x.dtype.accumulator
    dtype = (DType.complex128 if dtype.is_complex else DType.f64) if is_sum else dtype
    flip = {"axes": (axis,) * backward}
    terms, body = x.op("reverse", **flip).convert(dtype), combiner_body(combiner, dtype)
    totals = terms.op("cumulate", init.convert(dtype), axis=axis, regions=(body,))
    return totals.convert(x.dtype).op("reverse", **flip)


def reduce_window(x: Tensor, init: Tensor, combiner: str, **attrs: Any) -> Tensor:
    sliding = Sliding.of(attrs)
    if 0 in (places := sliding.places(x.shape)):
        return x.full(0, places)
    if (axis := _running_axis(x, init, sliding, combiner)) is not None:
        return _running(x, init, axis, sliding.high[axis] > 0, combiner)
    view = windows(padded(x, init, sliding), sliding)
    axes = tuple(range(len(x.shape), len(view.shape)))
    return view.op("reduce", init, axes=axes, combiner=combiner)


def reduce_window_with(
    *operands: Tensor, regions: tuple[Region, ...], **attrs: Any
) -> list[Tensor]:
    xs, inits = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    sliding = Sliding.of(attrs)
    if 0 in (places := sliding.places(xs[0].shape)):
        return [x.full(0, places) for x in xs]
    view, *others = (
        windows(padded(x, init, sliding), sliding) for x, init in zip(xs, inits, strict=True)
    )
    axes = tuple(range(len(places), len(view.shape)))
    return view.results("reduce_with", *others, *inits, axes=axes, regions=regions)


def select_and_scatter(
    x: Tensor, source: Tensor, init: Tensor, regions: tuple[Region, ...], **attrs: Any
) -> Tensor:
    """Finds the flat index that each window selects, -1 for none, and scatters to those."""

    def choose(best: Tensor, chosen: Tensor, value: Tensor, place: Tensor) -> list[Tensor]:
        changes = (place >= 0) & ((chosen < 0) | ~best.inline(regions[0], value)[0])
        return [changes.select(value, best), changes.select(place, chosen)]

    flat = init.broadcast((x.type.size,), ())
    dtype = DType.i32 if x.type.size < 2**31 else DType.i64
    places = flat.iota(0, dtype).reshape(*x.shape)
    body = region_of(choose, [init.type, TensorType((), dtype)] * 2)
    _, chosen = reduce_window_with(x, places, init, places.full(-1), regions=(body,), **attrs)
    numbers = {"window": (), "collapsed": (0,), "batch": ((), ()), "index_map": (0,)}
    result = flat.op(
        "scatter_with", chosen, source, **numbers, index_axis=len(x.shape), regions=regions[1:]
    )
    return result.reshape(*x.shape)
