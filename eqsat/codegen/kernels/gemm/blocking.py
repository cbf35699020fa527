"""GEMM blocking for registers, caches and threads, and which operands need no packing.

For C = A B, A's rows are cut into *strips* and B's columns into *panels*; a strip by a panel is one
register tile of C. The contracted axis is cut into *slabs*, so that a panel of one slab fits the L1
cache. A task computes a *block* of strips by panels. The sizes are in codegen/machine.py.

Example: f32[120, 256] @ f32[256, 512] on one AVX2 thread has 20 strips of 6 rows, 32 panels of 16
columns and 2 slabs of 128. A block is 20 strips by 8 panels, so there are 4 tasks. A is read in
place, since its rows are contiguous, and B is packed.
"""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.codegen.kernels.gemm.operands import narrow_load
from eqsat.codegen.kernels.gemm.tile import tile_columns
from eqsat.codegen.machine import (
    GEMM_BLOCK_DEPTH,
    GEMM_BLOCK_ROW_BYTES,
    GEMM_BLOCK_ROWS,
    GEMM_FEW_ROWS,
    GEMM_PANEL_BYTES,
    GEMM_SKINNY_DEPTH,
    GEMM_SKINNY_ROW_BYTES,
    GEMM_SKINNY_ROWS,
    GEMM_STREAMED_BYTES,
    GEMM_TALL_DEPTH,
    GEMM_TALL_ROW_BYTES,
    GEMM_TALL_ROWS,
    GEMM_TILE_ROWS,
)
from eqsat.codegen.nests.formula import Formula, Load
from eqsat.codegen.nests.frame import Frame, Job, Point
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Bounds, Loop, ceil_div
from eqsat.ir.types import DType

_SHORTEST_SLAB = 9  # a row of a 3 by 3 window on an RGB image
_LOWEST_STRIP = 4


@dataclass(frozen=True)
class Blocking:
    batch: Var
    strips: Loop  # of A's rows
    panels: Loop  # of B's columns
    slabs: Loop  # of the contracted axis
    block_strips: int
    block_panels: int
    # Each operand's stride along the contracted axis if it is read in place, or None if packed.
    a_stride: int | None
    b_stride: int | None
    streams_b: bool  # B is packed already, and comes from memory about as fast as it is used

    @property
    def row_blocks(self) -> int:
        return ceil_div(self.strips.steps, self.block_strips)

    @property
    def column_blocks(self) -> int:
        return ceil_div(self.panels.steps, self.block_panels)

    def block(self, frame: Frame) -> tuple[Point, Bounds, Bounds]:
        """The batch index, and the ranges of strips and panels, of the block of a frame's task."""
        columns = self.panels.piece(frame.task % self.column_blocks, self.block_panels)
        rest = frame.task // self.column_blocks
        rows = self.strips.piece(rest % self.row_blocks, self.block_strips)
        matrix = frame.counter(rest // self.row_blocks, self.batch.extent)
        return Point().at(self.batch, matrix), rows, columns


def _even_share(total: int, most: int) -> int:
    return ceil_div(total, ceil_div(total, most))


def stride_within(operand: Formula, loop: Loop) -> int | None:
    """The operand's stride within one step of `loop`, if it is a load with a constant stride."""
    match operand.steps:
        case [Load(_, index)]:
            within = Var("within", loop.width)
            position = Index.of(Var("step", loop.steps)) * loop.width + Index.of(within)
            return index.substitute({loop.axis: position}).stride(within)
    return None


def _slabs(a: Formula, k: Var, deepest: int) -> Loop:
    """The loop over slabs, sized to fit the contiguous runs of A, such as a convolution has."""
    depths = [_even_share(k.extent, deepest)]
    depths += (n for n in range(deepest, _SHORTEST_SLAB - 1, -1) if k.extent % n == 0)
    loops = [Loop(k, depth) for depth in depths]
    return next((loop for loop in loops if stride_within(a, loop) == 1), loops[0])


def _strip_height(rows: int, needs_register: bool) -> int:
    """A row less frees a register, or spares a few rows a last strip too low to hide latency."""
    if needs_register and rows > GEMM_TILE_ROWS:
        return GEMM_TILE_ROWS - 1
    is_ragged = GEMM_TILE_ROWS < rows <= GEMM_FEW_ROWS and 0 < rows % GEMM_TILE_ROWS < _LOWEST_STRIP
    lower = GEMM_TILE_ROWS - 1
    return lower if is_ragged and not 0 < rows % lower < _LOWEST_STRIP else GEMM_TILE_ROWS


def choose_blocking(
    job: Job, a: Formula, b: Formula, axes: tuple[Var, ...], dtype: DType, terms: int
) -> Blocking:
    (batch, m, n, k), target, tasks = axes, job.assembly.target, job.tasks
    needs_register = terms == 4 and target.has_saturating_dot_of_bytes  # for its vector of ones
    strips = Loop(m, GEMM_TILE_ROWS if job.rows else _strip_height(m.extent, needs_register))
    panels = Loop(n, tile_columns(target, dtype, m.extent, n.extent))
    panel_bytes, row_bytes = panels.width * dtype.bytes, GEMM_BLOCK_ROW_BYTES
    slabs = _slabs(a, k, min(GEMM_BLOCK_DEPTH, GEMM_PANEL_BYTES // panel_bytes))
    deep = _slabs(a, k, GEMM_TALL_DEPTH)
    is_tall = m.extent >= GEMM_TALL_ROWS and panels.steps > 1
    if is_tall and deep.width > GEMM_BLOCK_DEPTH and stride_within(a, deep) == 1:
        slabs, row_bytes = deep, GEMM_TALL_ROW_BYTES
    if m.extent <= GEMM_SKINNY_ROWS:  # more rows repay widening B once, as it is packed
        b = narrow_load(b) or b
    b_stride = stride_within(b, slabs) if stride_within(b, panels) == 1 else None
    if b_stride is not None and b_stride > panels.width:
        b_stride = None
        if m.extent <= GEMM_SKINNY_ROWS:
            slabs, row_bytes = _slabs(a, k, GEMM_SKINNY_DEPTH), GEMM_SKINNY_ROW_BYTES
            b_stride, tasks = stride_within(b, slabs), min(tasks, job.threads)

    is_large = batch.extent * n.extent * k.extent * dtype.bytes >= GEMM_STREAMED_BYTES
    streams_b = b_stride == panels.width and panels.steps > 1 and is_large
    streams_b &= not (is_tall or job.rows)

    # Blocks that fit the cache, made smaller until there are enough to share out.
    wide, tall = max(1, row_bytes // panel_bytes), GEMM_BLOCK_ROWS // GEMM_TILE_ROWS
    a_stride = 1 if stride_within(a, slabs) == 1 else None
    while True:
        wide = _even_share(panels.steps, wide)
        tall = job.rows // GEMM_TILE_ROWS or _even_share(strips.steps, tall)
        blocking = Blocking(batch, strips, panels, slabs, tall, wide, a_stride, b_stride, streams_b)
        if job.rows:
            return blocking
        # Every block of rows packs B again, so rows are cut last, and only for a real shortage.
        enough = tasks if wide > 2 else ceil_div(3 * tasks, 4)
        if batch.extent * blocking.row_blocks * blocking.column_blocks >= enough or (
            wide <= 2 and tall <= 4
        ):
            return blocking
        wide, tall = (ceil_div(wide, 2), tall) if wide > 2 else (wide, tall // 2)
