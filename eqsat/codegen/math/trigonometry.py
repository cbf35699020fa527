"""sin, cos, tan and the complex exp as vector code, right for arguments of any size."""

from __future__ import annotations

import math

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.double_double import fast_two_sum
from eqsat.codegen.math.elementary import exp, polynomial, rounded
from eqsat.codegen.math.formats import convert
from eqsat.codegen.math.quadrants import reduced_angle
from eqsat.ir.types import DType

_TWO_OVER_PI = 0xA2F9836_E4E4415_29FC275_7D1F534_DDC0DB6_295993C_439041F  # its first 196 bits
# Each is so short that its product with an f32 is exact in f64.
_PIECES = [(_TWO_OVER_PI >> 196 - 28 * k & (1 << 28) - 1) / 2 ** (28 * k) for k in range(1, 8)]
_MODERATE = 2.0**16
_F64_TERMS = 9
_LARGE_EXPONENT = 700.0  # whose exp is finite


def sine_series(r: Value, terms: int) -> Value:
    rest = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms)]
    return (polynomial(r * r, rest) * (r * r)).multiply_add(r, r)


def cosine_series(r: Value, terms: int) -> Value:
    return polynomial(r * r, [(-1) ** k / math.factorial(2 * k) for k in range(terms)])


def _quadrant(x: Value) -> tuple[Value, Value, Value]:
    """For |x| = n pi / 2 + r with |r| <= pi / 4: the low bits of n, sin(r) and cos(r)."""
    return (_quadrant_f32 if x.dtype is DType.f32 else _quadrant_f64)(x.intrinsic("fabs"))


def _quadrant_f64(magnitude: Value) -> tuple[Value, Value, Value]:
    """Each series adds its leading term last, and corrects for the error of r to first order."""
    n, r, error = reduced_angle(magnitude)
    square = r * r
    odd = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, _F64_TERMS)]
    even = [(-1) ** k / math.factorial(2 * k) for k in range(2, _F64_TERMS)]
    leading, lost = fast_two_sum(r.like(1), square * -0.5)
    sine = polynomial(square, odd).multiply_add(square * r, error * leading)
    cosine = polynomial(square, even).multiply_add(square * square, error.multiply_add(-r, lost))
    return n, r + sine, leading + cosine


def _quadrant_f32(magnitude: Value) -> tuple[Value, Value, Value]:
    wide = convert(magnitude, DType.f64)
    whole, n = rounded(wide, _PIECES[0])
    turns = Cell(n)
    rest = Cell(wide.multiply_add(sum(_PIECES[1:]), wide * _PIECES[0] - whole))
    with function_of(wide).when((magnitude > _MODERATE).any()):
        # Payne and Hanek: whole turns are dropped from each product before they are added.
        count, total = n.like(0), wide.like(0)
        for piece in _PIECES:
            product = wide * piece
            total += product - (product * 0.25).intrinsic("floor") * 4
            whole, n = rounded(total)
            count, total = count + n, total - whole
        turns.set((magnitude > _MODERATE).select(count, turns.get()))
        rest.set((magnitude > _MODERATE).select(total, rest.get()))
    r = convert(rest.get() * (math.pi / 2), magnitude.dtype)
    return convert(turns.get(), DType.i32), sine_series(r, 5), cosine_series(r, 6)


def _flipped(value: Value, sign: Value) -> Value:
    """`value`, negated where the top bit of `sign` is set."""
    return (value.bits() ^ sign & 1 << value.dtype.bits - 1).bitcast(value.dtype)


def sin(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    return _flipped((n & 1).equals(0).select(sine, cosine), n << x.dtype.bits - 2 ^ x.bits())


def cos(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    return _flipped((n & 1).equals(0).select(cosine, sine), n + 1 << x.dtype.bits - 2)


def tan(x: Value) -> Value:
    n, sine, cosine = _quadrant(x)
    is_even = (n & 1).equals(0)
    return _flipped(
        is_even.select(sine, cosine) / is_even.select(cosine, sine),
        n << x.dtype.bits - 1 ^ x.bits(),
    )


def complex_exp(real: Value, imag: Value, part: int) -> Value:
    """One part of exp(real + i imag) in f64, with the special values of C's `cexp`."""
    factor, angle = (cos, sin)[part](imag), imag.intrinsic("fabs")
    # exp(real) may overflow where its product with a tiny factor does not.
    rest = real
    for _ in range(2):
        is_large = rest > _LARGE_EXPONENT
        rest -= is_large.select(real.like(_LARGE_EXPONENT), 0)
        factor *= is_large.select(real.like(math.exp(_LARGE_EXPONENT)), 1)
    result, has_no_angle = factor * exp(rest), ~(angle < math.inf)
    if part == 0:
        return (has_no_angle & real.intrinsic("fabs").equals(math.inf)).select(
            (real < 0).select(0, real), result
        )
    is_zero = angle.equals(0) | (has_no_angle & real.equals(-math.inf))
    return is_zero.select(imag.like(0).intrinsic("copysign", imag), result)
