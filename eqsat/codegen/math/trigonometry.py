"""sin, cos and tan of f32 as inline vector code, right for arguments of any size."""

from __future__ import annotations

import math

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.elementary import polynomial, rounded
from eqsat.codegen.math.formats import convert
from eqsat.ir.types import DType

_TWO_OVER_PI = 0xA2F9836_E4E4415_29FC275_7D1F534_DDC0DB6_295993C_439041F  # its first 196 bits
# Each is so short that its product with an f32 is exact in f64.
_PIECES = [(_TWO_OVER_PI >> 196 - 28 * k & (1 << 28) - 1) / 2 ** (28 * k) for k in range(1, 8)]
_MODERATE = 2.0**16


def sine_series(r: Value, terms: int) -> Value:
    rest = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms)]
    return (polynomial(r * r, rest) * (r * r)).multiply_add(r, r)


def cosine_series(r: Value, terms: int) -> Value:
    return polynomial(r * r, [(-1) ** k / math.factorial(2 * k) for k in range(terms)])


def _quadrant(x: Value) -> tuple[Value, Value, Value]:
    """For |x| = n pi / 2 + r with |r| <= pi / 4: the low bits of n, sin(r) and cos(r)."""
    magnitude = x.intrinsic("fabs")
    wide = convert(magnitude, DType.f64)
    whole, n = rounded(wide, _PIECES[0])
    turns = Cell(n)
    rest = Cell(wide.multiply_add(sum(_PIECES[1:]), wide * _PIECES[0] - whole))
    with function_of(x).when((magnitude > _MODERATE).any()):
        # Payne and Hanek: whole turns are dropped from each product before they are added.
        count, total = n.like(0), wide.like(0)
        for piece in _PIECES:
            product = wide * piece
            total += product - (product * 0.25).intrinsic("floor") * 4
            whole, n = rounded(total)
            count, total = count + n, total - whole
        turns.set((magnitude > _MODERATE).select(count, turns.get()))
        rest.set((magnitude > _MODERATE).select(total, rest.get()))
    r = convert(rest.get() * (math.pi / 2), x.dtype)
    return convert(turns.get(), DType.i32), sine_series(r, 5), cosine_series(r, 6)


def _flipped(value: Value, sign: Value) -> Value:
    """`value`, negated where the top bit of `sign` is set."""
    return (value.bits() ^ sign & 1 << 31).bitcast(value.dtype)


def sin(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    return _flipped((n & 1).equals(0).select(sine, cosine), n << 30 ^ x.bits())


def cos(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    return _flipped((n & 1).equals(0).select(cosine, sine), n + 1 << 30)


def tan(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    is_even = (n & 1).equals(0)
    return _flipped(is_even.select(sine, cosine) / is_even.select(cosine, sine), n << 31 ^ x.bits())
