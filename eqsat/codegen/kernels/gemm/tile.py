"""The GEMM microkernel: register blocking keeps a tile of C in vector registers."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.codegen.llvm.assembler import Assembly, Cell, Function
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.machine import GEMM_TILE_ROWS
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import DType
from eqsat.runtime.target import Target


@dataclass(frozen=True)
class Tile:
    """What a microkernel is specialized to. All else is an argument, so that products share it."""

    dtype: DType
    rows: int
    columns: int
    a_depth_stride: int


def tile_columns(target: Target, dtype: DType, n: int) -> int:
    """The widest register tile that `n` needs and that leaves room for B's row and A's element."""
    most = (target.vector_registers - 1) // (GEMM_TILE_ROWS + 1)
    return min(most, ceil_div(n, target.lanes(dtype))) * target.lanes(dtype)


def emit_tile(assembly: Assembly, tile: Tile) -> str:
    """Defines `tile(rows of a..., b, c, depth, b's stride, c's stride, accumulate)`.

    C += A B if `accumulate`, else C = A B. Every tile takes GEMM_TILE_ROWS rows of A.
    """
    name = f"tile.{tile.dtype}.{tile.rows}x{tile.columns}.{tile.a_depth_stride}"
    return assembly.define_shared(name, lambda: _microkernel(assembly, tile))


def _microkernel(assembly: Assembly, tile: Tile) -> Function:
    function, register = Function(assembly), assembly.target.lanes(tile.dtype)
    *a, b, c = (function.pointer_parameter(tile.dtype) for _ in range(GEMM_TILE_ROWS + 2))
    depth, b_stride, c_stride, accumulate = (function.index_parameter() for _ in range(4))
    lanes = {at: min(register, tile.columns - at) for at in range(0, tile.columns, register)}
    zero = constant(function, tile.dtype, 0.0)
    sums = {(row, at): Cell(zero.splat(lanes[at])) for row in range(tile.rows) for at in lanes}

    def outer_products(first: Value, steps: int) -> None:
        rows = [row + first * tile.a_depth_stride for row in a[: tile.rows]]
        b_row = b + first * b_stride
        for step in range(steps):
            b_row += b_stride if step else 0
            vectors = {at: (b_row + at).load(lanes[at]) for at in lanes}
            for number, row in enumerate(rows):
                factor = (row + step * tile.a_depth_stride).load()
                for at, vector in vectors.items():
                    sums[number, at].set(factor.multiply_add(vector, sums[number, at].get()))

    with function.loop(0, depth >> 1) as pair:
        outer_products(pair * 2, 2)
    with function.when((depth & 1) > 0):
        outer_products(depth - 1, 1)

    starts = [c + c_stride * row for row in range(tile.rows)]
    places = {(row, at): starts[row] + at for row, at in sums}
    with function.when(accumulate > 0):
        for key, total in sums.items():
            total.set(total.get() + places[key].load(lanes[key[1]]))
    for key, total in sums.items():
        places[key].store(total.get())
    return function
