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
from eqsat.codegen.kernels.gemm.symmetry import Squares, is_gram
from eqsat.codegen.kernels.gemm.tile import Tile, emit_tile
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, vector_of
from eqsat.codegen.machine import CACHE_LINE, GEMM_TILE_ROWS
from eqsat.codegen.nests.formula import Formula, Load, dot_positions, root_formula
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, Var, flatten, unflatten
from eqsat.codegen.nests.loops import Bounds, Loop, ceil_div
from eqsat.codegen.nests.transposition import row_points
from eqsat.ir.graph import Node
from eqsat.ir.ops.contraction import DotShape

_MOST_PREFETCHED_ROWS = 16


def emit_gemm(job: Job, dot: Node, shape: DotShape) -> Launch:
    return _Gemm(job, dot, shape).emit()


class _Slab(NamedTuple):
    number: Index
    first: Index  # along the contracted axis
    depth: Value


def _last_width(loop: Loop) -> int:
    return loop.axis.extent - (loop.steps - 1) * loop.width


class _Gemm:
    def __init__(self, job: Job, dot: Node, shape: DotShape) -> None:
        dtype = self.dtype = dot.tensor.dtype
        self.frame, epilogue = Frame(job), Frame(job)
        self.frame.merges_freely = epilogue.merges_freely = True
        axes = self.batch, self.m, self.n, self.k = tuple(map(Var, "bmnk", shape.sizes))
        groups = shape.batch, shape.rows, shape.columns, shape.contracted
        positions = dot_positions(dot.attrs, *map(unflatten, map(Index.of, axes), groups))
        self.a, self.b = (Formula(job.region, job.kernel) for _ in range(2))
        for formula, operand, position in zip(
            (self.a, self.b), dot.operands, positions, strict=True
        ):
            formula.add_result(operand, position, dtype)
        self.output = flatten([Index.of(axis) for axis in axes[:3]], shape.sizes[:3])
        self.epilogue = root_formula(job.region, job.kernel, self.output)
        plan = self.plan = choose_blocking(job, self.a, self.b, axes, dtype)
        self.squares = Squares.of(plan) if is_gram(self.a, self.b, self.m, self.n) else None
        self.width, self.register = plan.panels.width, self.frame.target.lanes(dtype)

        # A line of padding keeps rows and panels out of each other's cache sets.
        line = CACHE_LINE // dtype.bytes
        self.c_stride = plan.block_panels * self.width + line
        self.panel_stride = plan.slabs.width * self.width + line
        self.c = self.frame.scratch.to(dtype)
        # With one slab a strip is done at once, and the next can have its place.
        self.strip_stride = GEMM_TILE_ROWS * self.c_stride * (plan.slabs.steps > 1)
        c_size = (plan.block_strips - 1) * self.strip_stride + GEMM_TILE_ROWS * self.c_stride
        c_size = ceil_div(c_size, line) * line
        b_size = plan.block_panels * self.panel_stride if plan.b_stride is None else 0
        self.packed_b, self.packed_a = self.c + c_size, self.c + c_size + b_size
        self.scratch_bytes = (c_size + b_size + plan.slabs.width * GEMM_TILE_ROWS) * dtype.bytes
        self.finish = self._define_epilogue(epilogue)

    def _block(self, frame: Frame) -> tuple[Point, Bounds, Bounds]:
        """The batch index, and the ranges of strips and panels, of this task's block."""
        plan = self.plan
        columns = plan.panels.piece(frame.task % plan.column_blocks, plan.block_panels)
        rest = frame.task // plan.column_blocks
        rows = plan.strips.piece(rest % plan.row_blocks, plan.block_strips)
        matrix = frame.counter(rest // plan.row_blocks, self.batch.extent)
        return Point().at(self.batch, matrix), rows, columns

    def _computed(self, strip: Value, columns: Bounds) -> Bounds:
        return self.squares.computed_panels(strip, columns) if self.squares else columns

    def emit(self) -> Launch:
        frame, plan = self.frame, self.plan
        point, rows, columns = self._block(frame)
        if self.squares:
            rows = self.squares.computed_strips(rows, columns)
            columns = self.squares.computed_panels(rows[1] - 1, columns)
        for number in self._each(plan.slabs):
            first = number * plan.slabs.width
            slab = _Slab(number, first, self._width(plan.slabs, number))
            if plan.b_stride is None:
                self._pack_b(point, slab, columns)
            self._multiply(point, slab, rows, columns)
        tasks = self.batch.extent * plan.row_blocks * plan.column_blocks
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
        if loop.steps == 1 or _last_width(loop) == loop.width:
            return frame.index(_last_width(loop))
        rest = frame.offset(step * -loop.width + loop.axis.extent)
        return rest.intrinsic("umin", loop.width)

    def _along(self, slab: _Slab, width: int) -> Iterator[tuple[Index, int]]:
        """Covers a slab in steps of `width`. Yields the offset of a step, and its width."""
        frame, slabs = self.frame, self.plan.slabs
        if whole := slabs.width // width:
            with frame.loop(0, slab.depth // width) as step:
                yield frame.counter(step, whole) * width, width
        for rest in sorted({slabs.width % width, _last_width(slabs) % width} - {0}):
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
        return self.frame.inputs[load.input] + self.frame.offset(
            load.index.substitute(point.binding)
        )

    def _strip_of_a(self, point: Point, slab: _Slab, strip: Index) -> tuple[list[Pointer], int]:
        """Packs a strip of A if need be. Returns its rows' starts and their stride along k."""
        frame, plan, top = self.frame, self.plan, strip * GEMM_TILE_ROWS
        every = range(GEMM_TILE_ROWS)
        if plan.a_stride is not None:
            corner = point.at(self.k, slab.first)
            if (stride := stride_within(self.a, plan.strips)) is None:
                starts = [self._address(self.a, corner.at(self.m, top + row)) for row in every]
            else:
                starts = [self._address(self.a, corner.at(self.m, top))]
                for _ in every[1:]:
                    starts.append(starts[-1] + stride)
            return starts, plan.a_stride
        height = self._width(plan.strips, strip)
        if self._runs_along_sum(self.a):
            with frame.loop(0, height) as row:
                start = self.packed_a + row * plan.slabs.width
                in_row = point.at(self.m, top + frame.counter(row, GEMM_TILE_ROWS))
                for offset, lanes in self._along(slab, self.register):
                    (vector,) = frame.evaluate(
                        self.a, in_row.at(self.k, slab.first + offset, lanes)
                    )
                    (start + frame.offset(offset)).store(vector.splat(lanes))
            return [self.packed_a + row * plan.slabs.width for row in every], 1
        for lanes in sorted({min(GEMM_TILE_ROWS, self.m.extent), _last_width(plan.strips)}):
            with frame.when(height.equals(lanes)):
                for offset, _ in self._along(slab, 1):
                    here = point.at(self.k, slab.first + offset).at(self.m, top, lanes)
                    (column,) = frame.evaluate(self.a, here)
                    target = self.packed_a + frame.offset(offset * GEMM_TILE_ROWS)
                    target.store(column.splat(lanes))
        return [self.packed_a + row for row in every], GEMM_TILE_ROWS

    def _tile(self, strip: Index, panel: Index, a_stride: int) -> Pointer:
        """The microkernel for a strip and a panel."""
        frame, plan = self.frame, self.plan

        def choose(loop: Loop, step: Index, tile: Callable[[int], Pointer]) -> Pointer:
            last = tile(_last_width(loop))
            if loop.steps == 1 or _last_width(loop) == loop.width:
                return last
            return last.unless(frame.offset(step) < loop.steps - 1, tile(loop.width))

        def microkernel(height: int, lanes: int) -> Pointer:
            if plan.b_stride is None:  # packing pads a panel
                lanes = ceil_div(lanes, self.register) * self.register
            tile = Tile(self.dtype, height, lanes, a_stride)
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
                    b, b_stride = self._address(self.b, corner), plan.b_stride
                sizes = slab.depth, frame.index(b_stride), frame.index(self.c_stride)
                tile = self._tile(strip, panel, a_stride)
                frame.call(tile, [*a, b, c + number * width, *sizes, frame.offset(slab.number)])
            with frame.when(frame.offset(slab.number).equals(plan.slabs.steps - 1)):
                frame.call(
                    self.finish, [*frame.inputs, *frame.outputs, c, frame.task, frame.offset(strip)]
                )

    def _prefetch_b(self, point: Point, slab: Index, strip: Value, panel: Index) -> None:
        """Prefetches a tile's share of B's next slab, whose stride defeats hardware prefetch."""
        plan = self.plan
        row_stride = stride_within(self.b, plan.slabs)
        if (
            plan.b_stride is not None
            or plan.slabs.steps == 1
            or stride_within(self.b, plan.panels) != 1
            or not row_stride
        ):
            return
        corner = point.at(self.k, (slab + 1) * plan.slabs.width).at(self.n, panel * self.width)
        share = min(_MOST_PREFETCHED_ROWS, ceil_div(plan.slabs.width, plan.block_strips))
        start = self._address(self.b, corner) + strip * (share * row_stride)
        with self.frame.loop(0, share) as row:
            (start + row * row_stride).prefetch(self.width)

    def _define_epilogue(self, frame: Frame) -> str:
        """Defines the fused epilogue. It takes a finished strip of C as scratch, and its number."""
        strip, (point, _, columns) = frame.index_parameter(), self._block(frame)
        first = strip * GEMM_TILE_ROWS
        with frame.loop(first, (first + GEMM_TILE_ROWS).intrinsic("umin", self.m.extent)) as row:
            in_row = point.at(self.m, frame.counter(row, self.m.extent))
            c = frame.scratch.to(self.dtype) + (row - first) * self.c_stride
            for panel, lanes in self.plan.panels.each(frame, self._computed(strip, columns)):
                here = in_row.at(self.n, panel * self.width, lanes)
                product = (c + (frame.offset(panel) - columns[0]) * self.width).load(lanes)
                (value,) = frame.evaluate(self.epilogue, here, product)
                frame.store(frame.outputs[0], self.output, here, value)
        if self.squares:
            self._mirror(frame, point, strip, self.squares.mirrored_panels(strip, columns))
        return frame.assembly.define(frame, "epilogue")

    def _mirror(self, frame: Frame, point: Point, strip: Value, columns: Bounds) -> None:
        """Finishes these panels of a strip once more, as columns of a symmetric C."""
        strips, start = self.plan.strips, columns[0] * self.width
        top = frame.counter(strip, strips.steps) * GEMM_TILE_ROWS
        height = (frame.index(self.m.extent) - frame.offset(top)).intrinsic("umin", GEMM_TILE_ROWS)
        for lanes in sorted({GEMM_TILE_ROWS, _last_width(strips)}):
            with frame.when(height.equals(lanes)), frame.loop(start, columns[1] * self.width) as j:
                c = frame.scratch.to(self.dtype) + (j - start)
                product = vector_of([(c + row * self.c_stride).load() for row in range(lanes)])
                here = point.at(self.m, frame.counter(j, self.m.extent)).at(self.n, top, lanes)
                (value,) = frame.evaluate(self.epilogue, here, product)
                frame.store(frame.outputs[0], self.output, here, value)
