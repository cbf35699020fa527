"""The GEMM microkernel: register blocking keeps a tile of C in vector registers."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.codegen.llvm.assembler import Assembly, Cell, Function
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.machine import GEMM_TILE_ROWS
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

_UNROLL = 2


@dataclass(frozen=True)
class Tile:
    dtype: DType
    rows: int
    columns: int
    depth: int
    a_depth_stride: int
    b_depth_stride: int
    c_row_stride: int


def tile_columns(target: Target, dtype: DType, n: int) -> int:
    """The widest register tile that `n` needs and that leaves room for B's row and A's element."""
    most = (target.vector_registers - 1) // (GEMM_TILE_ROWS + 1)
    return min(most, ceil_div(n, target.lanes(dtype))) * target.lanes(dtype)


def emit_tile(assembly: Assembly, tile: Tile) -> str:
    """Defines `tile(rows of a..., b, c, accumulate)`: C += A B if `accumulate`, else C = A B."""
    function, register = Function(assembly), assembly.target.lanes(tile.dtype)
    *a, b, c = (function.pointer_parameter(tile.dtype) for _ in range(tile.rows + 2))
    accumulate = function.index_parameter()
    lanes = {at: min(register, tile.columns - at) for at in range(0, tile.columns, register)}
    zero = constant(function, tile.dtype, 0.0)
    sums = {(row, at): Cell(zero.splat(lanes[at])) for row in range(tile.rows) for at in lanes}

    def outer_products(first: Value, steps: int) -> None:
        rows, b_first = (
            [row + first * tile.a_depth_stride for row in a],
            b + first * tile.b_depth_stride,
        )
        for step in range(steps):
            b_row = {
                at: (b_first + (step * tile.b_depth_stride + at)).load(lanes[at]) for at in lanes
            }
            for number, row in enumerate(rows):
                factor = (row + step * tile.a_depth_stride).load()
                for at, vector in b_row.items():
                    sums[number, at].set(factor.multiply_add(vector, sums[number, at].get()))

    groups, rest = divmod(tile.depth, _UNROLL)
    with function.loop(0, groups) as group:
        outer_products(group * _UNROLL, _UNROLL)
    outer_products(function.index(groups * _UNROLL), rest)

    places = {key: c + (key[0] * tile.c_row_stride + key[1]) for key in sums}
    with function.when(accumulate > 0):
        for key, total in sums.items():
            total.set(total.get() + places[key].load(lanes[key[1]]))
    for key, total in sums.items():
        places[key].store(total.get())
    return assembly.define(function, "tile")
