"""GEMM's innermost kernel, which keeps a tile of C in vector registers."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.codegen.assembler import Assembly, Cell, Function
from eqsat.codegen.loops import ceil_div
from eqsat.codegen.target import Target
from eqsat.codegen.values import Pointer, constant
from eqsat.ir.types import DType

TILE_ROWS = 6
_UNROLL = 4


@dataclass(frozen=True)
class Tile:
    dtype: DType
    rows: int
    columns: int
    depth: int
    a_row_stride: int
    a_depth_stride: int
    c_row_stride: int


def tile_columns(target: Target, dtype: DType, n: int) -> int:
    """As many as leave registers for one row of B and one element of A, and no more than needed."""
    most = (target.vector_registers - 1) // (TILE_ROWS + 1)
    return min(most, ceil_div(n, target.lanes(dtype))) * target.lanes(dtype)


def emit_tile(assembly: Assembly, tile: Tile) -> str:
    """Defines `tile(a, b, c, accumulate)`: C = A B, or C += A B unless `accumulate` is 0."""
    function = Function(assembly)
    a, b, c = (function.pointer_parameter(tile.dtype) for _ in range(3))
    accumulate = function.index_parameter()
    lanes = assembly.target.lanes(tile.dtype)
    columns = range(0, tile.columns, lanes)
    zero = constant(function, tile.dtype, 0.0).splat(lanes)
    sums = {(row, column): Cell(zero) for row in range(tile.rows) for column in columns}

    def outer_products(a: Pointer, b: Pointer, steps: range) -> None:
        for step in steps:
            b_row = [(b + (step * tile.columns + column)).load(lanes) for column in columns]
            for row in range(tile.rows):
                element = a + (row * tile.a_row_stride + step * tile.a_depth_stride)
                factor = element.load().splat(lanes)
                for column, vector in zip(columns, b_row, strict=True):
                    sums[row, column].set(factor.multiply_add(vector, sums[row, column].get()))

    groups = tile.depth // _UNROLL
    with function.loop(0, groups) as group:
        step = group * _UNROLL
        outer_products(a + step * tile.a_depth_stride, b + step * tile.columns, range(_UNROLL))
    outer_products(a, b, range(groups * _UNROLL, tile.depth))

    places = {key: c + (key[0] * tile.c_row_stride + key[1]) for key in sums}
    with function.when(accumulate > 0):
        for key, total in sums.items():
            total.set(total.get() + places[key].load(lanes))
    for key, total in sums.items():
        places[key].store(total.get())
    return assembly.define(function, "tile")
