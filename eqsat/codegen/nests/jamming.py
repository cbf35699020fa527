"""Unroll-and-jam for thin products: several results accumulate in one pass over the sum.

Example: A @ x on f64[500, 500] takes four rows at a time, with two vectors for each. That makes
eight independent sums, x is loaded once for the four, and their epilogue is one vector.
A larger matrix takes six rows far apart: several long streams come from memory faster than one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from eqsat.codegen.llvm.values import Value, vector_of
from eqsat.codegen.machine import GEMM_SKINNY_ROW_BYTES, GEMV_STREAMED_BYTES
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Point
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Loop, ceil_div
from eqsat.runtime.target import Target

_ACCUMULATORS = 8  # registers that hide the latency of two FMA units
_FEW = 4  # so many rows or columns are all taken at once
_FEWEST_TERMS = 2048  # of a product that is worth the longer code
_LONGEST_TERM = 12  # steps
_LARGEST_WINDOW = 128
_STREAMS = 6
_FEWEST_SPACED = 128  # rows, of which a few are computed twice
_SHORT_RUN = 128  # elements


@dataclass(frozen=True)
class Jam:
    axis: Var
    count: int
    spacing: int = 1  # between the rows of a group

    @property
    def groups(self) -> Var:
        if self.spacing > 1:
            return Var("group", self.axis.extent - (self.count - 1) * self.spacing)
        return Var("group", ceil_div(self.axis.extent, self.count))

    def first(self, frame: Frame, point: Point) -> Index:
        """Where the group at `point` begins. The last overlaps the one before, to be as large."""
        if self.spacing > 1:
            return point.binding[self.groups]
        first, last = point.binding[self.groups] * self.count, self.axis.extent - self.count
        if first.largest <= last:
            return first
        return frame.counter(frame.offset(first).intrinsic("umin", last), last + 1)

    def each_result(
        self, frame: Frame, point: Point, first: Index, totals: Sequence[Value]
    ) -> Iterator[tuple[Point, Value]]:
        """Yields once: scalars as the lanes of a vector, and vectors within a loop over them."""
        if point.lanes == 1:
            gaps = Index.of(Var("lane", self.count)) * (self.spacing - 1)
            yield point.at(self.axis, first + gaps, self.count), vector_of(totals)
            return
        dtype = totals[0].dtype
        staged = frame.allocate(f"[{self.count * point.lanes * dtype.bytes} x i8], align 64")
        for number, total in enumerate(totals):
            (staged.to(dtype) + number * point.lanes).store(total)
        with frame.loop(0, self.count) as row:
            total = (staged.to(dtype) + row * point.lanes).load(point.lanes)
            yield point.at(self.axis, first + frame.counter(row, self.count)), total


def jammed(
    loops: list[Loop], kept: int, term: Formula, target: Target
) -> tuple[list[Loop], Jam | None]:
    """The loops of a dot, with one of the first `kept` now over groups, if that pays."""
    vector = next((loop for loop in loops if loop.width > 1), None)
    free = [
        loop
        for loop in loops[:kept]
        if loop is not vector and all(x.stride(loop.axis) is not None for x in term.indices)
    ]
    if (
        not (vector and free and 0 < len(term.steps) <= _LONGEST_TERM)
        or math.prod(loop.axis.extent for loop in loops) < _FEWEST_TERMS
        or any(loop.makes_rows for loop in loops)
    ):
        return loops, None
    # Taking a short axis whole means that the large operand is read only once.
    chosen = next((loop for loop in free if loop.axis.extent <= _FEW), free[-1])
    register = min(target.lanes(step.dtype) for step in term.steps)
    run, stride = vector.axis.extent, max(x.stride(chosen.axis) or 0 for x in term.indices)
    if vector not in loops[:kept] and run < _SHORT_RUN and stride >= _SHORT_RUN + run:
        return loops, None  # hardware prefetch follows one such row after another, but not several
    if chosen.axis.extent <= _FEW or vector not in loops[:kept]:
        count = min(_FEW, chosen.axis.extent)
        width = min(vector.width, register * (2 if count == _FEW else 4))
    elif math.prod(loop.axis.extent for loop in loops[kept:]) <= _LARGEST_WINDOW and any(
        x.stride(chosen.axis) == 0 and x.stride(vector.axis) for x in term.indices
    ):  # neighbouring places of a depthwise convolution share each vector of weights
        count, width = _FEW, min(vector.width, 2 * register)
    else:
        width = vector.width
        count = min(chosen.axis.extent, _ACCUMULATORS // ceil_div(width, register))
    if count == 1:
        return loops, None
    jam = Jam(chosen.axis, count)
    bytes = min(step.dtype.bytes for step in term.steps)
    is_large = chosen.axis.extent * stride * bytes >= GEMV_STREAMED_BYTES
    is_tall = chosen.axis.extent >= _FEWEST_SPACED and stride * bytes < GEMM_SKINNY_ROW_BYTES
    if is_large and is_tall and vector not in loops[:kept]:
        jam = Jam(chosen.axis, _STREAMS, chosen.axis.extent // _STREAMS)
    changed = {vector: replace(vector, width=width), chosen: Loop(jam.groups)}
    return [changed.get(loop, loop) for loop in loops], jam
