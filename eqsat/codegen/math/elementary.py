"""Exponentials, logarithms and hypot as inline vector code, for f32 and f64."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqsat.codegen.llvm.values import Value, aligned
from eqsat.codegen.math.formats import convert
from eqsat.ir.types import DType


@dataclass(frozen=True)
class _Format:
    fraction_bits: int
    bias: int
    # The terms with which a Taylor series is exact to half an ulp on its reduced range.
    exp_degree: int
    log_terms: int


_FORMATS = {DType.f32: _Format(23, 127, 7, 4), DType.f64: _Format(52, 1023, 13, 10)}
_LN2_ERROR = 2.3190468138462996e-17  # ln 2 - math.log(2)
_TANH_IS_ONE = 20.0  # from here on, in both formats


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """A polynomial in `x` by Horner's rule. The constant term comes first."""
    *lower, highest = coefficients
    return functools.reduce(lambda total, c: total.multiply_add(x, c), lower[::-1], x.like(highest))


def is_integer(x: Value) -> Value:
    return x.equals(x.intrinsic("floor"))


def rounded(x: Value, factor: float = 1.0) -> tuple[Value, Value]:
    """The integer nearest to a moderate `x * factor`, as a float and as an integer."""
    # Adding this leaves no fraction bits, so the sum is rounded and holds n in its low bits.
    shifter = x.like(1.5 * 2.0 ** _FORMATS[x.dtype].fraction_bits)
    shifted = x.multiply_add(factor, shifter)
    return shifted - shifter, shifted.bits() - shifter.bits()


def ln2_parts(dtype: DType) -> tuple[float, float]:
    """ln 2 as high + low (Cody and Waite), where high times an exponent is exact."""
    scale = 2.0 ** (_FORMATS[dtype].fraction_bits - 11)
    high = round(math.log(2) * scale) / scale
    return high, math.log(2) - high + _LN2_ERROR


def reduced_exp(x: Value, tail: Value | None = None) -> tuple[Value, Value]:
    """Range reduction: the integer n and the p with exp(x + tail) = 2^n (1 + p)."""
    n, exponent = rounded(x + tail if tail else x, math.log2(math.e))
    high, low = ln2_parts(x.dtype)
    r = n.multiply_add(-high, x)
    r = r + n.multiply_add(-low, tail) if tail else n.multiply_add(-low, r)
    orders = range(2, _FORMATS[x.dtype].exp_degree + 1)
    return exponent, polynomial(r, [1 / math.factorial(k) for k in orders]).multiply_add(r * r, r)


def power_of_two(n: Value, dtype: DType) -> Value:
    format = _FORMATS[dtype]
    return ((n + format.bias) << format.fraction_bits).bitcast(dtype)


def _below_overflow(x: Value) -> Value:
    overflow = (_FORMATS[x.dtype].bias + 1.5) * math.log(2)
    return (x > overflow).select(overflow, x)


def exp(x: Value, tail: Value | None = None) -> Value:
    """exp(x + tail), where `tail` is a small part of the argument that would be lost in `x`."""
    format = _FORMATS[x.dtype]
    # Masked before the arithmetic, since subnormal intermediates are slow and -inf is common.
    vanishes = x < -(format.bias + format.fraction_bits + 0.5) * math.log(2)
    n, p = reduced_exp(vanishes.select(0.0, _below_overflow(x)), tail)
    return vanishes.select(0.0, _scaled(n, p))


def _scaled(n: Value, p: Value) -> Value:
    """2^n (1 + p), by two factors, because 2^n alone need not be a normal number."""
    half = n >> 1
    first = power_of_two(half, p.dtype)
    return p.multiply_add(first, first) * power_of_two(n - half, p.dtype)


def exp2(x: Value) -> Value:
    """Exact at the integers."""
    format = _FORMATS[x.dtype]
    vanishes, overflow = x < -(format.bias + format.fraction_bits), format.bias + 1
    x = vanishes.select(0.0, (x > overflow).select(overflow, x))
    whole, n = rounded(x)
    f, orders = x - whole, range(2, format.exp_degree + 1)
    series = polynomial(f, [math.log(2) ** k / math.factorial(k) for k in orders])
    return vanishes.select(0.0, _scaled(n, f.multiply_add(math.log(2), series * (f * f))))


def expm1(x: Value) -> Value:
    n, p = reduced_exp((x < -2 * _TANH_IS_ONE).select(-2 * _TANH_IS_ONE, _below_overflow(x)))
    # Half of the result for a positive n, so that the largest 2^n is still finite.
    is_large = n > 0
    scale, factor = power_of_two(is_large.select(n - 1, n), x.dtype), is_large.select(x.like(2), 1)
    result = p.multiply_add(scale, scale - is_large.select(x.like(0.5), 1)) * factor
    return result.intrinsic("copysign", x)


@functools.cache
def _half_expm1_series(degree: int) -> list[float]:
    """The coefficients of ((exp(2 r) - 1) / 2 - r) / r², by Chebyshev economization."""
    taylor = np.array([2 ** (k - 1) / math.factorial(k) for k in range(2, degree + 1)])
    reach = math.log(2) / 4
    ripple = np.polynomial.Chebyshev.basis(degree - 2, [-reach, reach])
    powers = ripple.convert(kind=np.polynomial.Polynomial).coef
    return list(taylor - powers * taylor[-1] / powers[-1])[:-1]


def tanh(x: Value) -> Value:
    """h / (h + 1), where h = (exp(2 |x|) - 1) / 2 is formed without cancellation."""
    format = _FORMATS[x.dtype]
    sign = x.bits() & x.like(-0.0).bits()
    magnitude = (x.bits() ^ sign).bitcast(x.dtype)
    magnitude = (magnitude > _TANH_IS_ONE).select(_TANH_IS_ONE, magnitude)
    # As in `rounded`, but the low bits hold the exponent field of 2^n.
    shifter = 1.5 * 2.0**format.fraction_bits + format.bias
    shifted = magnitude.multiply_add(2 / math.log(2), shifter)
    scale = (shifted.bits() << format.fraction_bits).bitcast(x.dtype)
    # One part of ln 2 is enough, since tanh flattens faster than this error grows.
    r = (shifted - shifter).multiply_add(-math.log(2) / 2, magnitude)
    p = polynomial(r, _half_expm1_series(format.exp_degree)).multiply_add(r * r, r)
    h = p.multiply_add(scale, scale.multiply_add(0.5, -0.5))
    return ((h / (h + 1.0)).bits() | sign).bitcast(x.dtype)


def logistic(x: Value) -> Value:
    decay = exp(-x.intrinsic("fabs"))
    return (x < 0.0).select(decay, 1.0) / (decay + 1.0)


def split_exponent(x: Value, offset: Value | None) -> tuple[Value, Value]:
    """The n and f with x 2^offset = 2^n (1 + f), and 1 + f between the roots of 1/2 and of 2."""
    format = _FORMATS[x.dtype]
    n = x.bits() - x.like(math.sqrt(0.5)).bits() >> format.fraction_bits
    f = (x.bits() - (n << format.fraction_bits)).bitcast(x.dtype) - 1
    exponent = convert(convert(n, DType.i32), x.dtype)
    return exponent + offset if offset else exponent, f


def _reduced_log(f: Value, small: Value) -> Value:
    """log(1 + f) + small, by log(1 + f) = 2 atanh(s) = f - f² / 2 + s (f² / 2 + series)."""
    s, half_square = f / (f + 2), f * f * 0.5
    series = polynomial(s * s, [2 / (2 * k + 3) for k in range(_FORMATS[f.dtype].log_terms)])
    return s.multiply_add(series.multiply_add(s * s, half_square), small) - half_square + f


def normal_log(x: Value, offset: Value | None = None, tail: Value | None = None) -> Value:
    """log(x 2^offset) + tail, for a positive, normal x and a small tail."""
    exponent, f = split_exponent(x, offset)
    high, low = ln2_parts(x.dtype)
    small = exponent.multiply_add(low, tail) if tail else exponent * low
    return exponent.multiply_add(high, _reduced_log(f, small))


def where_defined(x: Value, logarithm: Value) -> Value:
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(logarithm, special)


def normalized(x: Value) -> tuple[Value, Value]:
    """A normal number y and an offset with x = y 2^offset."""
    format = _FORMATS[x.dtype]
    is_subnormal = x < 2.0 ** (1 - format.bias)
    scaled = is_subnormal.select(x * 2.0**format.fraction_bits, x)
    return scaled, is_subnormal.select(x.like(-format.fraction_bits), 0)


def log(x: Value) -> Value:
    return where_defined(x, normal_log(*normalized(x)))


def log2(x: Value) -> Value:
    """Exact at the powers of two."""
    exponent, f = split_exponent(*normalized(x))
    return where_defined(x, _reduced_log(f, x.like(0)).multiply_add(math.log2(math.e), exponent))


def log1p(x: Value) -> Value:
    """log(1 + x), with a first-order correction for the rounding of 1 + x."""
    u = x + 1
    return where_defined(u, normal_log(u, tail=(x - (u - 1)) / u).intrinsic("copysign", x))


def hypot(x: Value, y: Value) -> Value:
    """Of f64, which are scaled exactly if their squares could overflow or vanish."""
    a, b = aligned(x.intrinsic("fabs"), y.intrinsic("fabs"))
    largest = (a > b).select(a, b)
    is_huge, is_tiny = largest > 2.0**500, largest < 2.0**-500
    there, back = (
        is_huge.select(2.0**-power, is_tiny.select(a.like(2.0**power), 1)) for power in (600, -600)
    )
    c, d = a * there, b * there
    length = c.multiply_add(c, d * d).intrinsic("sqrt") * back
    return (a.equals(math.inf) | b.equals(math.inf)).select(math.inf, length)
