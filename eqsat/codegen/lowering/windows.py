"""Sliding-window ops as a pad, a view with axes of its own for the window, and a reduction."""

from __future__ import annotations

from typing import Any

from eqsat.codegen.lowering import running_totals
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


def reduce_window(x: Tensor, init: Tensor, combiner: str, **attrs: Any) -> Tensor:
    sliding = Sliding.of(attrs)
    if 0 in (places := sliding.places(x.shape)):
        return x.full(0, places)
    if totals := running_totals.with_combiner(x, init, sliding, combiner):
        return totals
    view = windows(padded(x, init, sliding), sliding)
    axes = tuple(range(len(x.shape), len(view.shape)))
    return view.op("reduce", init, axes=axes, combiner=combiner)


def reduce_window_with(
    *operands: Tensor, regions: tuple[Region, ...], **attrs: Any
) -> list[Tensor]:
    half, sliding = len(operands) // 2, Sliding.of(attrs)
    if 0 in (places := sliding.places(operands[0].shape)):
        return [x.full(0, places) for x in operands[:half]]

    def in_full(*xs: Tensor) -> list[Tensor]:
        pairs = zip(xs[:half], xs[half:], strict=True)
        view, *others = (windows(padded(x, init, sliding), sliding) for x, init in pairs)
        axes = tuple(range(len(places), len(view.shape)))
        return view.results("reduce_with", *others, *xs[half:], axes=axes, regions=regions)

    return running_totals.with_body(operands, sliding, regions[0], in_full) or in_full(*operands)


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
