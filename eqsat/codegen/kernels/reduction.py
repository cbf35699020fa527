"""Kernels around a reduce or a dot too thin for GEMM, with producers and consumers fused."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from eqsat.codegen.llvm.assembler import Cell
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.math.elementwise import LOWERINGS
from eqsat.codegen.nests.formula import (
    Compute,
    Formula,
    Position,
    dot_positions,
    interleave,
    root_formula,
)
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.jamming import jammed
from eqsat.codegen.nests.loops import (
    EXPONENTIALS,
    Bounds,
    Loop,
    Partition,
    axis_variables,
    block_axes,
    merge_axes,
    points,
    vectorize,
)
from eqsat.codegen.nests.transposition import row_points, tiled_reduction
from eqsat.ir.axes import pick
from eqsat.ir.graph import Node
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

_UNROLL = 8  # independent accumulators, to hide the latency of an add
_SHORTEST_SUM = 8  # terms for each lane, below which adding up the lanes takes longer
_LONGEST_RUNNING_SUM = 256
_MOST_UNROLLED_STEPS = 32
_WIDE_FLOATS = (DType.f32, DType.f64)


def emit_reduction(job: Job, anchor: Node) -> Launch:
    region, kernel = job.region, job.kernel
    lhs = region.nodes[anchor.operands[0]].tensor
    lhs_axes = anchor.attrs["contract"][0] if anchor.op == "dot" else anchor.attrs["axes"]
    kept, position = block_axes(anchor.tensor.shape, job.blocks)
    reduced = axis_variables("r", pick(lhs.shape, lhs_axes))
    is_empty = any(axis.extent == 0 for axis in reduced)
    output = flatten(position, anchor.tensor.shape)

    term, init = Formula(region, kernel), Formula(region, kernel)
    if not is_empty:
        sources = _source_positions(anchor, lhs.rank, position, tuple(map(Index.of, reduced)))
        for operand, source in zip(anchor.operands, sources, strict=False):
            term.add_result(operand, source, anchor.tensor.dtype)
    if anchor.op == "reduce":
        init.add_result(anchor.operands[1], ())
    epilogue = root_formula(region, kernel, output)

    kept, renaming = merge_axes(kept, [output, *term.indices, *epilogue.indices])
    reduced, more = merge_axes([] if is_empty else reduced, term.indices)
    for formula in (term, epilogue):
        formula.rename(renaming | more)
    output = output.substitute(renaming)

    formula, target = epilogue if is_empty else term, job.assembly.target
    columns = [index.stride(axis) for axis in kept[-1:] for index in term.indices]
    is_narrow = anchor.op == "dot" and set(columns) == {0, 1}  # even two columns make a vector
    tiled = [] if is_narrow else tiled_reduction(kept, reduced, formula, target)
    unroll = _unroll_factor(anchor, formula, target)
    loops = tiled or vectorize(kept + reduced, formula, [], target, unroll)
    loops, jam = jammed(loops, len(kept), term, target) if anchor.op == "dot" else (loops, None)
    outer, inner = loops[: len(kept)], loops[len(kept) :]
    inner = inner if jam else _shortened(inner, term, target)
    partition = Partition(outer, job.tasks)
    frame = Frame(job, streams=True)
    frame.hoist(term)
    accumulator = _Accumulator(frame, anchor, term, inner)
    for point in points(frame, outer, Point(), partition.bounds(frame.task)):
        # A dot's sum starts from +0.0.
        (start,) = frame.evaluate(init, point) or [constant(frame, anchor.tensor.dtype, 0)]
        if jam:
            first = jam.first(frame, point)
            rows = (first + n * jam.spacing for n in range(jam.count))
            totals = accumulator.totals([point.at(jam.axis, row) for row in rows])
            finished = jam.each_result(frame, point, first, totals)
        else:
            finished = iter([(point, start if is_empty else accumulator.totals([point])[0])])
        for here, total in finished:
            total = total if is_empty else accumulator.with_init(start, total)
            frame.store(frame.outputs[0], output, here, *frame.evaluate(epilogue, here, total))
    return frame.launch(anchor.op, partition.pieces * job.blocks)


def _unroll_factor(anchor: Node, term: Formula, target: Target) -> int:
    """An exponential or an IEEE extremum needs registers itself, and hides the step's latency."""
    ops = {step.op for step in term.steps if isinstance(step, Compute)}
    is_extremum = anchor.attrs.get("combiner") in ("maximum", "minimum")
    would_spill = is_extremum and anchor.tensor.dtype.is_float and target.vector_registers <= 16
    return _UNROLL if ops.isdisjoint(EXPONENTIALS) and not would_spill else _UNROLL // 2


def _length(loops: Sequence[Loop]) -> int:
    """How many terms each lane accumulates."""
    return math.prod(loop.axis.extent if loop.makes_rows else loop.steps for loop in loops)


def _shortened(loops: Sequence[Loop], term: Formula, target: Target) -> list[Loop]:
    """The loops over the reduced axes: for a short sum, with fewer accumulators, and unrolled."""
    loops = list(loops)
    for number, loop in enumerate(loops):
        if loop.width > 1 and not any(each.makes_rows for each in loops):
            narrowest = 2 * min(target.lanes(step.dtype) for step in term.steps)
            while (width := loops[number].width) > narrowest and _length(loops) < _SHORTEST_SUM:
                loops[number] = replace(loop, width=1 << (width - 1).bit_length() - 1)
    if _length(loops) * len(term.steps) > _MOST_UNROLLED_STEPS:
        return loops
    return [replace(loop, is_unrolled=loop.width == 1 or loop.steps <= 4) for loop in loops]


def _source_positions(
    anchor: Node, lhs_rank: int, kept: Position, reduced: Position
) -> list[Position]:
    if anchor.op == "reduce":
        return [interleave(kept, anchor.attrs["axes"], reduced)]
    rows, columns = len(anchor.attrs["batch"][0]), lhs_rank - len(reduced)
    return dot_positions(anchor.attrs, kept[:rows], kept[rows:columns], kept[columns:], reduced)


class _Accumulator:
    """Emits the loops over the reduced axes. The lanes are either outputs or partial results."""

    def __init__(self, frame: Frame, anchor: Node, term: Formula, loops: Sequence[Loop]) -> None:
        combiner, dtype = anchor.attrs.get("combiner", "add"), anchor.tensor.dtype
        self.frame = frame
        self.term = term
        self.loops = loops
        self._join = LOWERINGS[combiner]
        # On x86 an IEEE minimum takes three instructions and a maximum five: max x = -min(-x).
        self._negates = combiner == "maximum" and dtype in _WIDE_FLOATS and frame.target.is_x86
        combiner = "minimum" if self._negates else combiner
        self.combine = LOWERINGS[combiner]
        self.identity = identity_of(combiner, dtype).data.item()
        self.start = constant(frame, dtype, self.identity)
        # Rounding error grows with the length of a running sum, so a long one has two levels.
        length = _length(loops)
        is_long = dtype.is_float and combiner == "add" and length > _LONGEST_RUNNING_SUM
        self.blocks = Partition(loops, math.isqrt(length) if is_long else 1)

    def with_init(self, init: Value, total: Value) -> Value:
        return self._join(init, -total if self._negates else total)

    def totals(self, results: Sequence[Point]) -> list[Value]:
        """The totals at several points, which share the loops. `with_init` finishes each."""
        kept = results[0].lanes
        lanes = max([kept, *(loop.width for loop in self.loops if not loop.makes_rows)])
        if len(results) > 1 and kept > 1:  # LLVM splits a vector of an odd length
            lanes = 1 << (kept - 1).bit_length()
        if self.blocks.pieces == 1:
            totals = self._run(results, lanes, ())
        else:
            cells = [Cell(self.start.splat(lanes)) for _ in results]
            with self.frame.loop(0, self.blocks.pieces) as block:
                partials = self._run(results, lanes, self.blocks.bounds(block))
                for cell, partial in zip(cells, partials, strict=True):
                    cell.set(self.combine(cell.get(), partial))
            totals = [cell.get() for cell in cells]
        if 1 < kept < lanes:
            return [total.shuffle(range(kept)) for total in totals]
        return [self._folded(total) for total in totals] if kept == 1 else totals

    def _folded(self, total: Value) -> Value:
        while total.lanes > 1:
            half = (total.lanes + 1) // 2
            high = total.shuffle(range(half, 2 * half), self.identity)
            total = self.combine(total.shuffle(range(half)), high)
        return total

    def _run(self, results: Sequence[Point], lanes: int, bounds: Sequence[Bounds]) -> list[Value]:
        cells = [Cell(self.start.splat(lanes)) for _ in results]
        tiles = points(self.frame, self.loops, results[0], bounds)
        for inner in (row for tile in tiles for row in row_points(self.frame, self.term, tile)):
            for cell, result in zip(cells, results, strict=True):
                moved = replace(inner, binding={**inner.binding, **result.binding})
                factors = self.frame.evaluate(self.term, inner if cell is cells[0] else moved)
                if inner.lanes == lanes:
                    cell.set(self._step(cell.get(), factors))
                elif result.lanes > 1:
                    padded = [x.shuffle(range(lanes)) if x.lanes > 1 else x for x in factors]
                    cell.set(self._step(cell.get(), padded))
                else:
                    narrow = self._step(self.start.splat(inner.lanes), factors)
                    widened = narrow.shuffle(range(lanes), self.identity)
                    cell.set(self.combine(cell.get(), widened))
        return [cell.get() for cell in cells]

    def _step(self, total: Value, factors: Sequence[Value]) -> Value:
        if len(factors) == 2:
            return factors[0].multiply_add(factors[1], total)
        return self.combine(total, -factors[0] if self._negates else factors[0])
