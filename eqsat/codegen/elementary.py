"""exp, tanh and logistic as inline vector code, for f32 and f64."""

from __future__ import annotations

import math
from dataclasses import dataclass

from eqsat.codegen.values import Value
from eqsat.ir.types import DType


@dataclass(frozen=True)
class _Format:
    fraction_bits: int
    bias: int
    degree: int  # at which the Taylor series of exp is exact to half an ulp on |r| <= ln(2) / 2


_FORMATS = {DType.f32: _Format(23, 127, 7), DType.f64: _Format(52, 1023, 13)}
_LN2_ERROR = 2.3190468138462996e-17  # ln 2 - math.log(2)
_TANH_IS_ONE = 20.0  # from here on, in both formats


def _reduce(x: Value) -> tuple[Value, Value]:
    """The integer n and the p with exp(x) = 2^n (1 + p)."""
    format = _FORMATS[x.dtype]
    # Adding this leaves no fraction bits, so the sum is rounded and holds n in its low bits.
    shifter = x.like(1.5 * 2.0**format.fraction_bits)
    shifted = x.multiply_add(math.log2(math.e), shifter)
    n = shifted - shifter
    # ln 2 in two parts, the first so short that its product with n is exact.
    scale = 2.0 ** (format.fraction_bits - 11)
    high = round(math.log(2) * scale) / scale
    r = n.multiply_add(-(math.log(2) - high + _LN2_ERROR), n.multiply_add(-high, x))
    series = r.like(1 / math.factorial(format.degree))
    for order in range(format.degree - 1, 1, -1):
        series = series.multiply_add(r, 1 / math.factorial(order))
    return shifted.bits() - shifter.bits(), series.multiply_add(r * r, r)


def _power_of_two(n: Value, dtype: DType) -> Value:
    format = _FORMATS[dtype]
    return ((n + format.bias) << format.fraction_bits).bitcast(dtype)


def exp(x: Value) -> Value:
    format = _FORMATS[x.dtype]
    overflow = (format.bias + 1.5) * math.log(2)
    # Masked before the arithmetic, since subnormal intermediates are slow and -inf is common.
    vanishes = x < -(format.bias + format.fraction_bits + 0.5) * math.log(2)
    n, p = _reduce(vanishes.select(0.0, (x > overflow).select(overflow, x)))
    # Two factors, because 2^n alone need not be a normal number.
    half = n >> 1
    first = _power_of_two(half, x.dtype)
    return vanishes.select(0.0, p.multiply_add(first, first) * _power_of_two(n - half, x.dtype))


def tanh(x: Value) -> Value:
    """e / (e + 2), where e = exp(2 |x|) - 1 is formed without cancellation."""
    magnitude = x.intrinsic("fabs")
    magnitude = (magnitude > _TANH_IS_ONE).select(_TANH_IS_ONE, magnitude)
    n, p = _reduce(magnitude + magnitude)
    scale = _power_of_two(n, x.dtype)
    e = p.multiply_add(scale, scale - 1.0)
    return (e / (e + 2.0)).intrinsic("copysign", x)


def logistic(x: Value) -> Value:
    decay = exp(-x.intrinsic("fabs"))
    return (x < 0.0).select(decay, 1.0) / (decay + 1.0)
