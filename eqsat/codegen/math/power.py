"""x^y as inline vector code. exp(y log x) magnifies the logarithm's error, so that is kept wide."""

from __future__ import annotations

import math

from eqsat.codegen.llvm.values import Value, aligned
from eqsat.codegen.math import elementary
from eqsat.codegen.math.double_double import fast_two_sum, two_product
from eqsat.codegen.math.elementary import is_integer, polynomial
from eqsat.codegen.math.formats import convert
from eqsat.ir.types import DType

_TWO_THIRDS_ERROR = 2.0**-53 / 3  # 2 / 3 less its f64
_LOG_TERMS = 13  # of the series of atanh, which then is exact to 2^-68
_EXP_DEGREE = 14


def power(x: Value, y: Value) -> Value:
    x, y = aligned(x, y)
    magnitude = (_power_f32 if x.dtype is DType.f32 else _power_f64)(x.intrinsic("fabs"), y)
    is_odd = is_integer(y) & ~is_integer(y * 0.5)
    result = is_odd.select(magnitude.intrinsic("copysign", x), magnitude)
    is_complex = (x < 0) & (x > -math.inf) & ~is_integer(y)
    is_one = y.equals(0) | x.equals(1) | (x.equals(-1) & y.intrinsic("fabs").equals(math.inf))
    return is_one.select(1, is_complex.select(math.nan, result))


def _power_f32(x: Value, y: Value) -> Value:
    base = convert(x, DType.f64)
    exponent = convert(y, DType.f64) * elementary.where_defined(base, elementary.normal_log(base))
    reach = 110.0  # past which f32 has only 0 and infinity
    clamped = (exponent > reach).select(reach, (exponent < -reach).select(-reach, exponent))
    n, p = elementary.reduced_exp(clamped)
    return convert((p + 1) * elementary.power_of_two(n, DType.f64), x.dtype)


def _power_f64(x: Value, y: Value) -> Value:
    high, low = _wide_log(x)
    exponent, error = two_product(y, elementary.where_defined(x, high))
    # Masked, so that no infinity or slow subnormal number enters the arithmetic.
    vanishes, overflows = exponent < -746.0, exponent > 710.0
    is_extreme = vanishes | overflows
    result = _wide_exp(
        is_extreme.select(0, exponent), is_extreme.select(0, y.multiply_add(low, error))
    )
    return vanishes.select(0, overflows.select(math.inf, result))


def _wide_log(x: Value) -> tuple[Value, Value]:
    """log x as a sum of two, by log(1 + f) = 2 s + s³ (2 / 3 + 2 s² / 5 + ...), s = f / (2 + f)."""
    exponent, f = elementary.split_exponent(*elementary.normalized(x))
    divisor, divisor_error = fast_two_sum(f.like(2), f)
    inverse = f.like(1) / divisor
    s = f * inverse
    back, back_error = two_product(s, divisor)
    s_error = s.multiply_add(-divisor_error, f - back - back_error) * inverse
    square, square_error = two_product(s, s)
    cube, cube_error = two_product(square, s)
    series = polynomial(square, [2 / (2 * k + 1) for k in range(2, _LOG_TERMS)]) * square
    factor, factor_error = fast_two_sum(f.like(2 / 3), series)
    term, low = two_product(cube, factor)
    low = square_error.multiply_add(s, cube_error).multiply_add(factor, low)
    low = cube.multiply_add(factor_error + _TWO_THIRDS_ERROR, low)
    low = s_error.multiply_add(polynomial(square, [2, 2, 2]), low)
    ln2_high, ln2_low = elementary.ln2_parts(x.dtype)
    total, first_error = fast_two_sum(exponent * ln2_high, s + s)
    total, second_error = fast_two_sum(total, term)
    return total, exponent.multiply_add(ln2_low, low + first_error + second_error)


def _wide_exp(x: Value, tail: Value) -> Value:
    """exp(x + tail), so close before the last rounding that a representable power is exact."""
    whole, n = elementary.rounded(x, math.log2(math.e))
    ln2_high, ln2_low = elementary.ln2_parts(x.dtype)
    r, r_error = fast_two_sum(whole.multiply_add(-ln2_high, x), whole.multiply_add(-ln2_low, tail))
    series = polynomial(r, [1 / math.factorial(k) for k in range(2, _EXP_DEGREE + 1)])
    high, low = fast_two_sum(r.like(1), r)
    mantissa = high + series.multiply_add(r * r, r_error.multiply_add(high, low))
    first, second = (elementary.power_of_two(part, x.dtype) for part in (n >> 1, n - (n >> 1)))
    return mantissa * first * second
