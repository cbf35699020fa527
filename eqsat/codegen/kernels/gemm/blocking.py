"""How a GEMM is cut up for registers, caches and threads, and which operands it reads in place."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.codegen.kernels.gemm.tile import TILE_ROWS, tile_columns
from eqsat.codegen.nests.formula import Formula, Load
from eqsat.codegen.nests.frame import Job
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Loop, ceil_div
from eqsat.ir.types import DType

_BLOCK_ROWS = 576
_BLOCK_ROW_BYTES = 512
_BLOCK_DEPTH = 128
_PANEL_BYTES = 16384  # half of a small first-level cache
_SHORTEST_SLAB = 12
# With this many rows, a block of B in the second-level cache costs less than going over C again.
_TALL_ROWS = 256
_TALL_DEPTH = 512
_TALL_ROW_BYTES = 256
# With so few rows, B is not worth packing. It is streamed, a few long rows at a time.
_SKINNY_ROWS = 2 * TILE_ROWS
_SKINNY_DEPTH = 16
_SKINNY_ROW_BYTES = 8192


@dataclass(frozen=True)
class Blocking:
    strips: Loop  # of A's rows
    panels: Loop  # of B's columns
    slabs: Loop  # of the sum
    block_strips: int
    block_panels: int
    # The strides along the sum of the operands that are read where they are.
    a_stride: int | None
    b_stride: int | None

    @property
    def row_blocks(self) -> int:
        return ceil_div(self.strips.steps, self.block_strips)

    @property
    def column_blocks(self) -> int:
        return ceil_div(self.panels.steps, self.block_panels)


def _even_share(total: int, most: int) -> int:
    return ceil_div(total, ceil_div(total, most))


def stride_within(operand: Formula, loop: Loop) -> int | None:
    """Between the elements of one step, if the operand is stored and that is always the same."""
    match operand.steps:
        case [Load(_, index)]:
            within = Var("within", loop.width)
            position = Index.of(Var("step", loop.steps)) * loop.width + Index.of(within)
            return index.substitute({loop.axis: position}).stride(within)
    return None


def _slabs(a: Formula, k: Var, deepest: int) -> Loop:
    """If A's rows are contiguous only in runs, as a convolution's are, slabs that fit those."""
    depths = [_even_share(k.extent, deepest)]
    depths += (n for n in range(deepest, _SHORTEST_SLAB - 1, -1) if k.extent % n == 0)
    loops = [Loop(k, depth) for depth in depths]
    return next((loop for loop in loops if stride_within(a, loop) == 1), loops[0])


def choose_blocking(
    job: Job, a: Formula, b: Formula, axes: tuple[Var, ...], dtype: DType
) -> Blocking:
    (batch, m, n, k), target, tasks = axes, job.assembly.target, job.tasks
    strips, panels = Loop(m, TILE_ROWS), Loop(n, tile_columns(target, dtype, n.extent))
    panel_bytes, row_bytes = panels.width * dtype.bytes, _BLOCK_ROW_BYTES
    slabs = _slabs(a, k, min(_BLOCK_DEPTH, _PANEL_BYTES // panel_bytes))
    deep = _slabs(a, k, _TALL_DEPTH)
    is_tall = m.extent >= _TALL_ROWS and panels.steps > 1
    if is_tall and deep.width > _BLOCK_DEPTH and stride_within(a, deep) == 1:
        slabs, row_bytes = deep, _TALL_ROW_BYTES
    b_stride = stride_within(b, slabs) if stride_within(b, panels) == 1 else None
    if b_stride is not None and b_stride > panels.width:
        b_stride = None
        if m.extent <= _SKINNY_ROWS:
            slabs, row_bytes = _slabs(a, k, _SKINNY_DEPTH), _SKINNY_ROW_BYTES
            b_stride, tasks = stride_within(b, slabs), min(tasks, job.threads)

    # Blocks that fit the cache, made smaller until there are enough to share out.
    wide, tall = max(1, row_bytes // panel_bytes), _BLOCK_ROWS // TILE_ROWS
    while True:
        wide, tall = _even_share(panels.steps, wide), _even_share(strips.steps, tall)
        a_stride = 1 if stride_within(a, slabs) == 1 else None
        blocking = Blocking(strips, panels, slabs, tall, wide, a_stride, b_stride)
        # Every block of rows packs B again, so rows are cut last, and only for a real shortage.
        enough = tasks if wide > 2 else ceil_div(3 * tasks, 4)
        if batch.extent * blocking.row_blocks * blocking.column_blocks >= enough or (
            wide <= 2 and tall <= 4
        ):
            return blocking
        wide, tall = (ceil_div(wide, 2), tall) if wide > 2 else (wide, tall // 2)
