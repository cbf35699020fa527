"""Reads or writes one window of a tensor for each trip.

Windows that step evenly along one axis are a slice or an update. Any others are a gather or a
scatter. Starts are clamped, as those of `dynamic_slice` are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqsat.ir.axes import other_axes, pick, replaced
from eqsat.ir.building.slicing import sliced
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.types import Array, DType, Ints
from eqsat.optimizer.offers.loops.vectorizing.lanes import Known, Lanes


def clamped(starts: Array, last: int) -> Array:
    return np.clip(starts, 0, min(last, np.iinfo(starts.dtype).max)).astype(np.int64)


class Windows:
    """`count` windows of these `sizes` in a tensor of that `shape`."""

    def __init__(
        self, known: Known, count: int, shape: Ints, starts: Sequence[Lanes], sizes: Ints
    ) -> None:
        self.count, self.shape, self.sizes, self._starts = count, shape, sizes, starts
        self.tables: dict[int, Array] = {}  # each trip's start, for the axes where it is known
        for axis, start in enumerate(starts):
            last = shape[axis] - sizes[axis]
            if (table := known[start.tensor.value] if last else np.zeros((), int)) is not None:
                self.tables[axis] = np.broadcast_to(clamped(table, last), count)
        self.moving = [
            axis
            for axis, start in enumerate(starts)
            if start.varies and (axis not in self.tables or np.ptp(self.tables[axis]))
        ]

    @property
    def step(self) -> int:
        """From one window to the next, if they move evenly along one axis. Otherwise 0."""
        if len(self.moving) != 1 or self.moving[0] not in self.tables:
            return 0
        steps = np.diff(self.tables[self.moving[0]])
        return 0 if np.ptp(steps) else int(steps[0])

    def read(self, x: Lanes) -> Lanes:
        if not self.moving:
            return Lanes(self._block(x, self.sizes), x.varies)
        step, axis = abs(self.step), self.moving[0]
        if x.varies or step < (size := self.sizes[axis]):
            return Lanes(self._gathered(x), True)
        block = self._block(x, replaced(self.sizes, axis, (self.count - 1) * step + size))
        if size == 1:
            ranges = [range(0, n, step if a == axis else 1) for a, n in enumerate(block.shape)]
            block, step = sliced(block, ranges), 1
        elif step > size:
            zeros = (0,) * len(self.sizes)
            block = block.pad(block.full(0), zeros, replaced(zeros, axis, step - size))
        rows = block.reshape(*replaced(self.sizes, axis, self.count, step))
        rows = rows.slice(axis + 1, 0, size) if step > size else rows
        rows = rows.transpose((axis, *other_axes(len(rows.shape), [axis])))
        return Lanes(rows.reverse([0] if self.step < 0 else []), True)

    def written(self, x: Tensor, updates: Tensor) -> Tensor:
        """`x` with the windows, which must not overlap, replaced."""
        axis = self.moving[0]
        if abs(self.step) != self.sizes[axis]:
            return self.scattered(x, updates, "replace")
        rows = updates.reverse([0] if self.step < 0 else [])
        rows = rows.transpose((*range(1, axis + 1), 0, *range(axis + 1, len(rows.shape))))
        block = rows.reshape(*replaced(self.sizes, axis, self.count * self.sizes[axis]))
        return self.with_block(x, block)

    def with_block(self, x: Tensor, block: Tensor) -> Tensor:
        """`x` with `block` at the least start. Both may have an axis of trips."""
        if block.shape == x.shape:
            return block
        return x.op("dynamic_update_slice", block, *self._corner(x))

    def scattered(self, x: Tensor, updates: Tensor, combiner: str) -> Tensor:
        indices, numbers = self._indexing(len(x.shape) - len(self.shape))
        kept = other_axes(len(x.shape), numbers["collapsed"] + numbers["batch"][0])
        sizes = pick((1,) * len(numbers["batch"][0]) + self.sizes, kept)
        slices = updates.reshape(self.count, *sizes)
        return x.op("scatter", indices, slices, combiner=combiner, **numbers)

    def _gathered(self, x: Lanes) -> Tensor:
        indices, numbers = self._indexing(x.varies)
        slices = x.tensor.op("gather", indices, sizes=(1,) * x.varies + self.sizes, **numbers)
        return slices.reshape(self.count, *self.sizes)

    def _indexing(self, batch_rank: int) -> tuple[Tensor, dict[str, Any]]:
        """The indices and the dimension numbers of a gather or a scatter."""
        axes = [axis for axis, size in enumerate(self.sizes) if size < self.shape[axis]]
        columns = [Lanes(self._start(a), self._starts[a].varies).spread(self.count) for a in axes]
        collapsed = tuple(axis + batch_rank for axis in axes if self.sizes[axis] == 1)
        return stack(columns, 1), {
            "window": tuple(range(1, 1 + len(self.sizes) - len(collapsed))),
            "collapsed": collapsed,
            "batch": ((0,) * batch_rank,) * 2,
            "index_map": tuple(axis + batch_rank for axis in axes),
            "index_axis": 1,
        }

    def _start(self, axis: int) -> Tensor:
        start = self._starts[axis].tensor
        last = min(self.shape[axis] - self.sizes[axis], np.iinfo(start.dtype.numpy).max)
        return start.like(0).op("clamp", start, start.like(last)).convert(DType.i64)

    def _corner(self, x: Tensor) -> list[Tensor]:
        """The least start along each axis of `x`."""
        trips = [x.full(0, dtype=DType.i64)] * (len(x.shape) - len(self.shape))
        return trips + [
            x.full(self.tables[axis].min(), dtype=DType.i64)
            if axis in self.tables
            else self._start(axis)
            for axis in range(len(self.shape))
        ]

    def _block(self, x: Lanes, sizes: Ints) -> Tensor:
        trips = (self.count,) * x.varies
        if len(self.tables) < len(sizes):
            return x.tensor.op("dynamic_slice", *self._corner(x.tensor), sizes=trips + sizes)
        firsts = (int(self.tables[axis].min()) for axis in range(len(sizes)))
        ranges = (range(first, first + size) for first, size in zip(firsts, sizes, strict=True))
        return sliced(x.tensor, [*map(range, trips), *ranges])
