"""Pooling over the last axes, and its gradients. The result's shape tells what `ceil_mode` did."""

from __future__ import annotations

import math
from functools import partial, reduce

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.torch.ops.indexing import scattered
from eqsat.frontends.torch.ops.operands import Result, Table, for_each_axis, require_float
from eqsat.ir.building.reductions import along, initial, largest, reduce_window, reduced
from eqsat.ir.building.slicing import index_select
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.layout import dilated
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import Array, DType, Ints


class _Pool:
    """The windows over the last `rank` axes of `shape`, which give `pooled`."""

    def __init__(
        self,
        rank: int,
        shape: Ints,
        pooled: Ints,
        window: Ints,
        stride: Ints,
        padding: Ints,
        dilation: Ints = (1,),
    ) -> None:
        self.leading = len(shape) - rank
        self.space, self.places = shape[-rank:], pooled[-rank:]
        self.window, self.stride, self.padding, self.dilation = (
            for_each_axis(each, rank) for each in (window, stride or window, padding, dilation)
        )

    def taps(self, axis: int) -> Array:
        """The positions that each window reads along a spatial axis, padding included."""
        starts = np.arange(self.places[axis]) * self.stride[axis] - self.padding[axis]
        return np.add.outer(starts, np.arange(self.window[axis]) * self.dilation[axis])

    def overhangs(self) -> Ints:
        """How far the last window reaches past the end."""
        return tuple(int(self.taps(a).max()) + 1 - extent for a, extent in enumerate(self.space))

    def reduced(self, combiner: str, x: Tensor) -> Tensor:
        high, ones = tuple(map(max, self.overhangs(), self.padding)), (1,) * len(self.space)
        sliding = Sliding(self.window, self.stride, self.padding, high, ones, self.dilation)
        return self._slide(combiner, x, sliding)

    def spread(self, pooled: Tensor) -> Tensor:
        """At each position, the sum of the windows that read it."""
        reaches = [span - 1 for span in map(dilated, self.window, self.dilation)]
        low, high = (
            tuple(reach - margin for reach, margin in zip(reaches, margins, strict=True))
            for margins in (self.padding, self.overhangs())
        )
        sliding = Sliding(self.window, (1,) * len(low), low, high, self.stride, self.dilation)
        return self._slide("add", pooled, sliding)

    def averaged(self, sums: Tensor, counts_padding: bool, divisor: int | None) -> Tensor:
        if divisor is not None:
            return sums / divisor
        counts = []
        for axis, extent in enumerate(self.space):
            taps, margin = self.taps(axis), self.padding[axis] * counts_padding
            counts.append(((taps >= -margin) & (taps < extent + margin)).sum(1))
        return sums / sums.table(reduce(np.multiply.outer, counts)).broadcast_to(sums.shape)

    def position_of_maximum(self, x: Tensor) -> Tensor:
        """Among the flattened spatial axes. As in PyTorch, the first maximum or the last NaN."""
        tables = list(map(self._taps_inside, range(len(self.space))))
        for axis, table in reversed(list(enumerate(tables, self.leading))):
            x = index_select(x, x.full(table, table.shape, DType.i64), axis)
        positions = x.full(0, x.shape, DType.i64)
        for axis, (extent, table) in enumerate(zip(self.space, tables, strict=True)):
            axes = self.leading + 2 * axis, self.leading + 2 * axis + 1
            positions = positions * extent + positions.table(table).broadcast(x.shape, axes)
        window = tuple(range(self.leading + 1, len(x.shape), 2))
        maxima = x.equals(along(largest, x, window)).select(positions, math.prod(self.space))
        last_nan = largest(x.is_nan().select(positions, -1), window)
        return (last_nan < 0).select(reduced("minimum", maxima, window), last_nan)

    def _taps_inside(self, axis: int) -> Array:
        """A tap in the padding is replaced by another of its window."""
        taps = self.taps(axis)
        is_inside = (taps >= 0) & (taps < self.space[axis])
        if not is_inside.any(1).all():
            raise Error("a window reads only padding")
        return np.where(is_inside, taps, np.where(is_inside, taps, 0).max(1, keepdims=True))

    def _slide(self, combiner: str, x: Tensor, sliding: Sliding) -> Tensor:
        attributes = vars(sliding.with_more_axes(self.leading, 0))
        return reduce_window(combiner, x, initial(combiner, x), **attributes)


def _max_pool(
    rank: int,
    result: Result,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
) -> list[Tensor]:
    pool = _Pool(rank, x.shape, result.shape, window, stride, padding, dilation)
    return [pool.reduced("maximum", x), pool.position_of_maximum(x)]


def _max_pool_backward(
    rank: int, result: Result, gradient: Tensor, x: Tensor, *arguments: Tensor
) -> Tensor:
    """The last argument has the positions of the maxima."""
    zeros, positions, gradient = (
        each.reshape(*each.shape[:-rank], math.prod(each.shape[-rank:]))
        for each in (result.operand(0).widened(), arguments[-1], gradient.widened())
    )
    return scattered("add", zeros, len(zeros.shape) - 1, positions, gradient)


def _average_pool(
    rank: int,
    result: Result,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    require_float(x)
    pool = _Pool(rank, x.shape, result.shape, window, stride, padding)
    return pool.averaged(pool.reduced("add", x.widened()), counts_padding, divisor)


def _average_pool_backward(
    rank: int,
    result: Result,
    gradient: Tensor,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    pool = _Pool(rank, x.shape, gradient.shape, window, stride, padding)
    return pool.spread(pool.averaged(gradient.widened(), counts_padding, divisor))


_BY_RANK: Table = {
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "avg_pool{}d": _average_pool,
    "avg_pool{}d_backward": _average_pool_backward,
}
OPS: Table = {
    name.format(rank): partial(translator, rank)
    for rank in (2, 3)
    for name, translator in _BY_RANK.items()
}
