"""The GEMM microkernel: register blocking keeps a tile of C in vector registers."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from eqsat.codegen.llvm.assembler import Assembly, Cell, Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.machine import GEMM_TILE_ROWS, GEMV_ROWS
from eqsat.codegen.math import integer_words
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

_SIGN_BITS = 0x80808080
_FEWEST_SUMS = 8


@dataclass(frozen=True)
class Tile:
    """What a microkernel is specialized to. All else is an argument, so that products share it."""

    dtype: DType
    rows: int
    columns: int
    a_depth_stride: int
    b_dtype: DType  # of a word as it is stored, which may be narrower
    prefetches: bool
    a_bytes: DType | None  # the types of the terms, if a word has four
    b_bytes: DType | None


def tile_columns(target: Target, dtype: DType, m: int, n: int) -> int:
    """The widest register tile that `n` needs and that leaves room for B's row and A's element.

    A few rows take more columns, for the eight sums that hide the latency of two FMA units.
    """
    most = (target.vector_registers - 1) // (GEMM_TILE_ROWS + 1)
    most = max(most, ceil_div(_FEWEST_SUMS, m)) if m <= GEMV_ROWS else most
    return min(most, ceil_div(n, target.lanes(dtype))) * target.lanes(dtype)


def emit_tile(assembly: Assembly, tile: Tile) -> str:
    """Defines `tile(rows of a..., b, c, depth, b's stride, c's stride, accumulate)`.

    C += A B if `accumulate`, else C = A B. Every tile takes GEMM_TILE_ROWS rows of A. One that
    `prefetches` also takes an address, and the bytes by which that advances with each term.
    """
    name = ".".join(["tile", *map(str, astuple(tile))])
    return assembly.define_shared(name, lambda: _Microkernel(assembly, tile).function)


class _Microkernel:
    def __init__(self, assembly: Assembly, tile: Tile) -> None:
        function = self.function = Function(assembly)
        types = *[tile.dtype] * GEMM_TILE_ROWS, tile.b_dtype, tile.dtype
        *self._a, self._b, c = map(function.pointer_parameter, types)
        depth, self._b_stride, c_stride, accumulate = (function.index_parameter() for _ in range(4))
        self._ahead = None
        if tile.prefetches:
            self._ahead = function.pointer_parameter(), function.index_parameter()
        self._tile, register = tile, assembly.target.lanes(tile.dtype)
        self._lanes = {
            at: min(register, tile.columns - at) for at in range(0, tile.columns, register)
        }
        self._flips = tile.b_bytes is not None and (
            tile.a_bytes is not integer_words.partner_of_bytes(assembly.target, tile.b_bytes)
        )
        starts = self._starts(depth)
        self._sums = {(row, at): Cell(starts[at]) for row in range(tile.rows) for at in starts}
        with function.loop(0, depth >> 1) as pair:
            self._outer_products(pair * 2, 2)
        with function.when((depth & 1) > 0):
            self._outer_products(depth - 1, 1)
        self._store([c + c_stride * row for row in range(tile.rows)], accumulate)

    def _starts(self, depth: Value) -> dict[int, Value]:
        """The sums' first values. Flipping the signs of A's bytes adds ±128 to each: less that."""
        zero = constant(self.function, self._tile.dtype, 0)
        zeros = {at: zero.splat(lanes) for at, lanes in self._lanes.items()}
        if not self._flips:
            return zeros
        excess = {at: Cell(start) for at, start in zeros.items()}
        with self.function.loop(0, depth) as term:
            for at, words in self._row_of_b(self._b + term * self._b_stride).items():
                excess[at].set(self._multiply_add(zero.like(_SIGN_BITS), words, excess[at].get()))
        return {at: -cell.get() for at, cell in excess.items()}

    def _row_of_b(self, start: Pointer) -> dict[int, Value]:
        row = {at: (start + at).load(lanes) for at, lanes in self._lanes.items()}
        dtype = self._tile.dtype
        if dtype.is_float or self._tile.b_dtype is dtype:
            return {at: convert(words, dtype) for at, words in row.items()}
        return {at: integer_words.widen_pair(words) for at, words in row.items()}

    def _multiply_add(self, a: Value, b: Value, total: Value) -> Value:
        if self._tile.dtype.is_float:
            return a.multiply_add(b, total)
        if self._tile.b_bytes:
            return integer_words.add_dot_of_bytes(a, b, total, self._tile.b_bytes)
        return integer_words.add_dot_of_pairs(a, b, total)

    def _outer_products(self, first: Value, steps: int) -> None:
        tile = self._tile
        rows = [row + first * tile.a_depth_stride for row in self._a[: tile.rows]]
        b_row = self._b + first * self._b_stride
        for step in range(steps):
            b_row += self._b_stride if step else 0
            if self._ahead:
                start, stride = self._ahead
                (start + (first + step) * stride).prefetch(tile.columns * tile.b_dtype.bytes)
            vectors = self._row_of_b(b_row)
            for number, row in enumerate(rows):
                factor = (row + step * tile.a_depth_stride).load()
                factor = factor ^ _SIGN_BITS if self._flips else factor
                for at, vector in vectors.items():
                    total = self._sums[number, at]
                    total.set(self._multiply_add(factor, vector, total.get()))

    def _store(self, rows: list[Pointer], accumulate: Value) -> None:
        places = {(row, at): rows[row] + at for row, at in self._sums}
        with self.function.when(accumulate > 0):
            for (row, at), total in self._sums.items():
                total.set(total.get() + places[row, at].load(self._lanes[at]))
        for key, total in self._sums.items():
            places[key].store(total.get())
