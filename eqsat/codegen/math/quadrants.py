"""Range reduction of an f64 angle of any size to n pi / 2 + r, with |r| <= pi / 4."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache

from eqsat.codegen.llvm.assembler import Cell, Function, function_of
from eqsat.codegen.llvm.values import Value, constant, llvm_type, vector_of
from eqsat.codegen.math.double_double import fast_two_sum, two_product
from eqsat.codegen.math.elementary import rounded
from eqsat.ir.types import DType

_MODERATE_BITS = 20
_PIECE_BITS = 53 - _MODERATE_BITS  # so that a piece of pi / 2 times a moderate n is exact
# No f64 is within 2^-62 of a multiple of pi / 2, and the 53 bits of x multiply what is cut off.
_DIGIT_BITS, _DIGITS = 24, 8
_LARGEST_EXPONENT = 2047  # as stored
_TABLE_BITS = _LARGEST_EXPONENT - 1023 - 52 + _DIGIT_BITS * _DIGITS
_TABLE_WORDS = 20


@cache
def _half_pi() -> Fraction:
    """By Machin's formula, to more bits than the table has."""
    one = 1 << _TABLE_BITS + 64

    def arccotangent(n: int) -> int:
        odd = range(1, int(math.log(one, n)) + 1, 2)
        return sum((-1) ** (k // 2) * (one // (k * n**k)) for k in odd)

    return Fraction(8 * arccotangent(5) - 2 * arccotangent(239), one)


@cache
def _pieces() -> list[float]:
    """pi / 2 as a sum of three short numbers and a full one."""
    rest, pieces = _half_pi(), []
    for scale in (2 ** (k * _PIECE_BITS - 1) for k in (1, 2, 3)):
        pieces.append(math.floor(rest * scale) / scale)
        rest -= Fraction(pieces[-1])
    return [*pieces, float(rest)]


def reduced_angle(x: Value) -> tuple[Value, Value, Value]:
    """For x >= 0: the low bits of n, and r as a sum of two. This is Cody and Waite's method."""
    function, (first, *middle, last) = function_of(x), _pieces()
    whole, n = rounded(x, 2 / math.pi)
    r, error = whole.multiply_add(-first, x), whole * -last
    for piece in middle:
        r, lost = fast_two_sum(r, whole * -piece)
        error += lost
    cells = Cell(n), Cell(r), Cell(error)
    is_large = (x > 2.0**_MODERATE_BITS) & (x < math.inf)
    with function.when(is_large.any()):
        slots = function.allocate(f"[3 x {x.type}]").to(x.dtype)
        slots.store(x)
        name = function.assembly.define_shared(
            f"payne_hanek_{x.lanes}", lambda: _payne_hanek(Function(function.assembly), x.lanes)
        )
        function.call(name, [slots])
        for slot, (cell, old) in enumerate(zip(cells, (n, r, error), strict=True)):
            cell.set(is_large.select((slots + slot * x.lanes).to(old.dtype).load(x.lanes), old))
    return cells[0].get(), cells[1].get(), cells[2].get()


def _payne_hanek(f: Function, lanes: int) -> Function:
    """Replaces a large x in memory by n and the two parts of r.

    It multiplies x's significand, digit by digit, by just those bits of 2 / pi that decide the last
    digit of the whole part and the first digits of the fraction.
    """
    slots, mask = f.pointer_parameter(DType.f64), (1 << _DIGIT_BITS) - 1
    table, two_over_pi = (
        f.allocate(llvm_type(DType.ui64, _TABLE_WORDS)),
        2**_TABLE_BITS // _half_pi(),
    )
    words = (two_over_pi >> 64 * k & (1 << 64) - 1 for k in range(_TABLE_WORDS))
    table.to(DType.ui64).store(constant(f, DType.ui64, *words))
    bits = slots.to(DType.ui64).load(lanes)
    significand = bits & (1 << 52) - 1 | 1 << 52
    skipped = bits.like(_LARGEST_EXPONENT) - (bits >> 52)
    skipped = skipped.intrinsic("umin", _LARGEST_EXPONENT - 1023 - _MODERATE_BITS)
    starts = [table + (skipped >> 3).lane(lane) for lane in range(lanes)]
    carry, column = Cell(bits.like(0).splat(lanes)), Cell(bits)
    high, low, next_high, next_low = (
        Cell(constant(f, DType.f64, 0).splat(lanes)) for _ in range(4)
    )
    with f.loop(0, _DIGITS + 1) as place:
        high.set(next_high.get())
        low.set(next_low.get())
        loaded = [(start + place * (_DIGIT_BITS // 8)).to(DType.ui64).load() for start in starts]
        factor = vector_of(loaded) >> (skipped & 7) & mask
        column.set((significand & mask) * factor + carry.get())
        # Digits are signed, so that the leading ones of a small fraction are zero.
        biased = column.get() + (1 << _DIGIT_BITS - 1)
        carry.set((biased >> _DIGIT_BITS) + (significand >> _DIGIT_BITS) * factor)
        digit = (biased & mask).cast("trunc", DType.i32) - (1 << _DIGIT_BITS - 1)
        total, lost = fast_two_sum(digit.cast("sitofp", DType.f64), high.get())
        next_high.set(total * 2.0**-_DIGIT_BITS)
        next_low.set((low.get() + lost) * 2.0**-_DIGIT_BITS)
    r, error = two_product(high.get(), math.pi / 2)
    error = high.get().multiply_add(float(_half_pi() - Fraction(math.pi / 2)), error)
    for slot, value in enumerate((column.get(), r, low.get().multiply_add(math.pi / 2, error))):
        (slots + slot * lanes).to(value.dtype).store(value)
    return f
