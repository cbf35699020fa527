"""Blocked matrix multiplication, for any dimension numbers, with views and consumers fused in.

A task owns one block of C, which it accumulates in scratch memory. For each slab of the sum it
packs B into panels one register tile wide, and runs each strip of A's rows across them. An operand
whose memory already suits the tile is read where it is. The last slab, strip and panel may be
smaller; they run the same loops with other arguments, which keeps the code short.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from eqsat.codegen.kernels.gemm.blocking import choose_blocking, stride_within
from eqsat.codegen.kernels.gemm.epilogue import emit_epilogue
from eqsat.codegen.kernels.gemm.operands import narrow_load, operand_words, terms_in_word
from eqsat.codegen.kernels.gemm.symmetry import Squares, is_gram
from eqsat.codegen.kernels.gemm.tile import Tile, emit_tile
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.machine import CACHE_LINE, GEMM_TILE_ROWS
from eqsat.codegen.nests.formula import (
    Formula,
    Load,
    Position,
    dot_positions,
)
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, Var, unflatten
from eqsat.codegen.nests.loops import Bounds, Loop, ceil_div
from eqsat.codegen.nests.transposition import row_points
from eqsat.ir.graph import Node
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType

_MOST_PREFETCHED_ROWS = 16


def emit_gemm(job: Job, dot: Node, shape: DotShape) -> Launch:
    return _Gemm(job, dot, shape).emit()


class _Slab(NamedTuple):
    number: Index
    first: Index  # along the contracted axis
    depth: Value


class _Gemm:
    def __init__(self, job: Job, dot: Node, shape: DotShape) -> None:
        dtype = self.dtype = dot.tensor.dtype
        self.frame = Frame(job)
        self.frame.merges_freely = True
        count = terms_in_word(job.region, dot, shape, self.frame.target)
        sizes = *shape.sizes[:3], shape.sizes[3] // count
        axes = tuple(map(Var, "bmnk", sizes))
        _, self.m, self.n, self.k = axes

        def position(side: int, term: Index) -> Position:
            groups = shape.batch, shape.rows, shape.columns, shape.contracted
            flat = *map(Index.of, axes[:3]), term
            return dot_positions(dot.attrs, *map(unflatten, flat, groups))[side]

        terms = [Index.of(self.k) * count + term for term in range(count)]
        self.bytes = [
            job.region.nodes[x].tensor.dtype if count == 4 else None for x in dot.operands
        ]
        self.a, self.b = (
            operand_words(job, operand, partial(position, side), terms, dtype)
            for side, operand in enumerate(dot.operands)
        )
        plan = self.plan = choose_blocking(job, self.a, self.b, axes, dtype, count)
        self.height = plan.strips.width
        is_mirrored = not job.rows and is_gram(self.a, self.b, self.m, self.n)
        self.squares = Squares.of(plan) if is_mirrored else None
        self.stored_b = narrow_load(self.b) or self.b
        self.width, self.register = plan.panels.width, self.frame.target.lanes(dtype)

        # A line of padding keeps rows and panels out of each other's cache sets.
        line = CACHE_LINE // dtype.bytes
        self.c_stride = plan.block_panels * self.width + line
        self.panel_stride = plan.slabs.width * self.width + line
        self.c = self.frame.scratch.to(dtype)
        # With one slab a strip is done at once, and the next can have its place.
        self.strip_stride = self.height * self.c_stride * (plan.slabs.steps > 1)
        c_size = (plan.block_strips - 1) * self.strip_stride + self.height * self.c_stride
        c_size = ceil_div(c_size, line) * line
        b_size = plan.block_panels * self.panel_stride if plan.b_stride is None else 0
        self.packed_b, self.packed_a = self.c + c_size, self.c + c_size + b_size
        self.scratch_bytes = (c_size + b_size + plan.slabs.width * self.height) * dtype.bytes
        self.finish = emit_epilogue(job, plan, self.squares, dtype, self.c_stride)

    def _computed(self, strip: Value, columns: Bounds) -> Bounds:
        return self.squares.computed_panels(strip, columns) if self.squares else columns

    def emit(self) -> Launch:
        frame, plan = self.frame, self.plan
        point, rows, columns = plan.block(frame)
        if self.squares:
            rows = self.squares.computed_strips(rows, columns)
            columns = self.squares.computed_panels(rows[1] - 1, columns)
        for number in self._each(plan.slabs):
            first = number * plan.slabs.width
            slab = _Slab(number, first, self._width(plan.slabs, number))
            if plan.b_stride is None:
                self._pack_b(point, slab, columns)
            self._multiply(point, slab, rows, columns)
        tasks = plan.batch.extent * plan.row_blocks * plan.column_blocks
        return frame.launch("gemm", tasks, self.scratch_bytes)

    def _each(self, loop: Loop, bounds: Bounds | None = None) -> Iterator[Index]:
        """Emits one loop over whole and narrow steps alike, and yields the step's number."""
        if loop.steps == 1:
            yield Index()
            return
        with self.frame.loop(*bounds or (0, loop.steps)) as step:
            yield self.frame.counter(step, loop.steps)

    def _width(self, loop: Loop, step: Index) -> Value:
        frame = self.frame
        if loop.steps == 1 or loop.last_width == loop.width:
            return frame.index(loop.last_width)
        rest = frame.offset(step * -loop.width + loop.axis.extent)
        return rest.intrinsic("umin", loop.width)

    def _along(self, slab: _Slab, width: int) -> Iterator[tuple[Index, int]]:
        """Covers a slab in steps of `width`. Yields the offset of a step, and its width."""
        frame, slabs = self.frame, self.plan.slabs
        if whole := slabs.width // width:
            with frame.loop(0, slab.depth // width) as step:
                yield frame.counter(step, whole) * width, width
        for rest in sorted({slabs.width % width, slabs.last_width % width} - {0}):
            with frame.when((slab.depth % width).equals(rest)):
                yield frame.counter(slab.depth // width, whole + 1) * width, rest

    def _runs_along_sum(self, operand: Formula) -> bool:
        return any(index.stride(self.k) == 1 for index in operand.indices)

    def _pack_b(self, point: Point, slab: _Slab, columns: Bounds) -> None:
        frame, width, first = self.frame, self.width, slab.first

        def pack(here: Point, panel: Index) -> None:
            row = frame.evaluate(self.b, here)[0].splat(here.lanes)
            offset = frame.offset((here.binding[self.k] + first * -1) * width)
            target = self.packed_b + (
                (frame.offset(panel) - columns[0]) * self.panel_stride + offset
            )
            target.store(row if here.lanes == width else row.shuffle(range(width)))

        # The inner loop follows B's memory.
        if self._runs_along_sum(self.b):
            for panel, lanes in self.plan.panels.each(frame, columns):
                for offset, rows in self._along(slab, self.register):
                    tile = point.at(self.n, panel * width, lanes)
                    for here in row_points(
                        frame, self.b, tile.with_rows(self.k, first + offset, rows)
                    ):
                        pack(here, panel)
        else:
            for offset, _ in self._along(slab, 1):
                for panel, lanes in self.plan.panels.each(frame, columns):
                    pack(point.at(self.k, first + offset).at(self.n, panel * width, lanes), panel)

    def _address(self, operand: Formula, point: Point) -> Pointer:
        (load,) = operand.steps
        assert isinstance(load, Load)
        start = self.frame.inputs[load.input].to(load.dtype)
        return start + self.frame.offset(load.index.substitute(point.binding))

    def _strip_of_a(self, point: Point, slab: _Slab, strip: Index) -> tuple[list[Pointer], int]:
        """Packs a strip of A if need be. Returns its rows' starts and their stride along k."""
        frame, plan, top = self.frame, self.plan, strip * self.height
        every = range(GEMM_TILE_ROWS)
        if plan.a_stride is not None:
            corner = point.at(self.k, slab.first)
            if (stride := stride_within(self.a, plan.strips)) is None:
                rows = (top + min(row, self.height - 1) for row in every)
                starts = [self._address(self.a, corner.at(self.m, row)) for row in rows]
            else:
                starts = [self._address(self.a, corner.at(self.m, top))]
                for _ in every[1:]:
                    starts.append(starts[-1] + stride)
            return starts, plan.a_stride
        height = self._width(plan.strips, strip)
        if self._runs_along_sum(self.a):
            with frame.loop(0, height) as row:
                start = self.packed_a + row * plan.slabs.width
                in_row = point.at(self.m, top + frame.counter(row, self.height))
                for offset, lanes in self._along(slab, self.register):
                    (vector,) = frame.evaluate(
                        self.a, in_row.at(self.k, slab.first + offset, lanes)
                    )
                    (start + frame.offset(offset)).store(vector.splat(lanes))
            return [self.packed_a + row * plan.slabs.width for row in every], 1
        for lanes in sorted({min(self.height, self.m.extent), plan.strips.last_width}):
            with frame.when(height.equals(lanes)):
                for offset, _ in self._along(slab, 1):
                    here = point.at(self.k, slab.first + offset).at(self.m, top, lanes)
                    (column,) = frame.evaluate(self.a, here)
                    target = self.packed_a + frame.offset(offset * self.height)
                    target.store(column.splat(lanes))
        return [self.packed_a + row for row in every], self.height

    def _tile(self, strip: Index, panel: Index, a_stride: int) -> Pointer:
        """The microkernel for a strip and a panel."""
        frame, plan = self.frame, self.plan

        def choose(loop: Loop, step: Index, tile: Callable[[int], Pointer]) -> Pointer:
            last = tile(loop.last_width)
            if loop.steps == 1 or loop.last_width == loop.width:
                return last
            return last.unless(frame.offset(step) < loop.steps - 1, tile(loop.width))

        def microkernel(height: int, lanes: int) -> Pointer:
            if plan.b_stride is None:  # packing pads a panel
                lanes = ceil_div(lanes, self.register) * self.register
            b_dtype = self.dtype if plan.b_stride is None else self.stored_b.steps[0].dtype
            tile = Tile(self.dtype, height, lanes, a_stride, b_dtype, plan.streams_b, *self.bytes)
            return frame.address_of(emit_tile(frame.assembly, tile))

        return choose(
            plan.strips,
            strip,
            lambda height: choose(plan.panels, panel, partial(microkernel, height)),
        )

    def _multiply(self, point: Point, slab: _Slab, rows: Bounds, columns: Bounds) -> None:
        frame, plan, width = self.frame, self.plan, self.width
        for strip in self._each(plan.strips, rows):
            a, a_stride = self._strip_of_a(point, slab, strip)
            within_block = frame.offset(strip) - rows[0]
            c = self.c + within_block * self.strip_stride
            for panel in self._each(plan.panels, self._computed(frame.offset(strip), columns)):
                number = frame.offset(panel) - columns[0]
                self._prefetch_b(point, slab.number, within_block, panel)
                if plan.b_stride is None:
                    b, b_stride = self.packed_b + number * self.panel_stride, width
                else:
                    corner = point.at(self.k, slab.first).at(self.n, panel * width)
                    b, b_stride = self._address(self.stored_b, corner), plan.b_stride
                sizes = slab.depth, frame.index(b_stride), frame.index(self.c_stride)
                tile = self._tile(strip, panel, a_stride)
                ahead = self._ahead(b, slab, within_block) if plan.streams_b else []
                is_later = frame.offset(slab.number)
                frame.call(tile, [*a, b, c + number * width, *sizes, is_later, *ahead])
            with frame.when(frame.offset(slab.number).equals(plan.slabs.steps - 1)):
                frame.call(
                    self.finish, [*frame.inputs, *frame.outputs, c, frame.task, frame.offset(strip)]
                )

    def _ahead(self, b: Pointer, slab: _Slab, strip: Value) -> list[Pointer | Value]:
        """A tile's share of the packed weights that come next, and its bytes for each term.

        They are the panel's next slab, and after the last the first slab of the next block.
        """
        plan, frame = self.plan, self.frame
        is_last = frame.offset(slab.number).equals(plan.slabs.steps - 1)
        to_next_block = frame.offset(slab.first * -1 + plan.block_panels * self.k.extent)
        start = b + is_last.select(to_next_block, plan.slabs.width) * self.width
        share = ceil_div(self.width * b.dtype.bytes, plan.block_strips)
        return [start.to(DType.ui8) + strip * (share * plan.slabs.width), frame.index(share)]

    def _prefetch_b(self, point: Point, slab: Index, strip: Value, panel: Index) -> None:
        """Prefetches a tile's share of B's next slab, whose stride defeats hardware prefetch."""
        plan = self.plan
        row_stride = stride_within(self.stored_b, plan.slabs)
        if (
            plan.b_stride is not None
            or plan.slabs.steps == 1
            or stride_within(self.stored_b, plan.panels) != 1
            or not row_stride
        ):
            return
        corner = point.at(self.k, (slab + 1) * plan.slabs.width).at(self.n, panel * self.width)
        share = min(_MOST_PREFETCHED_ROWS, ceil_div(plan.slabs.width, plan.block_strips))
        start = self._address(self.stored_b, corner) + strip * (share * row_stride)
        with self.frame.loop(0, share) as row:
            (start + row * row_stride).prefetch(self.width)
