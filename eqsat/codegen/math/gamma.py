"""lgamma of f32, and digamma, as inline vector code in f64."""

from __future__ import annotations

import math

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math import elementary
from eqsat.codegen.math.elementary import is_integer, polynomial
from eqsat.codegen.math.formats import convert
from eqsat.codegen.math.trigonometry import cosine_series, sine_series
from eqsat.ir.types import DType

# B2, B4, ...
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
_SHIFT = 10  # from which on the asymptotic series are exact in f64
_SINE_TERMS = 12  # for angles up to pi / 2


def is_pole(x: Value) -> Value:
    return x.compare("LE", 0) & is_integer(x)


def _angle(x: Value) -> Value:
    """pi x, less a multiple of pi."""
    return (x - x.intrinsic("rint")) * math.pi


def _shifted(z: Value) -> tuple[Value, Value, Value]:
    """For the recurrence: a small z + _SHIFT, the product of the z + k below it, and its slope."""
    is_small = z < _SHIFT
    # (z + k)(z + last - k) = u + k (last - k)
    last = _SHIFT - 1
    u = z * (z + last)
    product, slope = u, u.like(1)
    for k in range(1, _SHIFT // 2):
        factor = u + k * (last - k)
        product, slope = product * factor, slope.multiply_add(factor, product)
    slope *= z.multiply_add(2, last)
    return is_small.select(z + _SHIFT, z), is_small.select(product, 1), is_small.select(slope, 0)


def lgamma_f32(narrow: Value) -> Value:
    """Stirling's series, and gamma(x) gamma(1 - x) = pi / sin(pi x)."""
    x = convert(narrow, DType.f64)
    w, product, _ = _shifted((x < 0).select(-x + 1, x))
    inverse = w.like(1) / w
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI[:7], 1)]
    series = polynomial(inverse * inverse, terms).multiply_add(inverse, math.log(2 * math.pi) / 2)
    stirling = (w - 0.5).multiply_add(elementary.normal_log(w), series - w)
    value = Cell(stirling - elementary.normal_log(product))
    with function_of(x).when((x < 0).any()):
        sine = sine_series(_angle(x).intrinsic("fabs"), _SINE_TERMS)
        value.set((x < 0).select(-elementary.normal_log(sine / math.pi) - value.get(), value.get()))
    result = (narrow.equals(1) | narrow.equals(2)).select(0, convert(value.get(), narrow.dtype))
    return (is_pole(narrow) | narrow.equals(math.inf)).select(math.inf, result)


def digamma(x: Value) -> Value:
    """Digamma of an f64, by psi(z) = psi(z + 1) - 1 / z and psi(x) = psi(1 - x) - pi cot(pi x)."""
    w, product, slope = _shifted((x < 0).select(-x + 1, x))
    inverse = w.like(1) / w
    series = polynomial(inverse * inverse, [0, *(b / (2 * k) for k, b in enumerate(BERNOULLI, 1))])
    value = Cell(elementary.normal_log(w) - inverse.multiply_add(0.5, series) - slope / product)
    with function_of(x).when((x < 0).any()):
        angle = _angle(x)
        cotangent = cosine_series(angle, _SINE_TERMS) / sine_series(angle, _SINE_TERMS)
        value.set((x < 0).select(value.get() - cotangent * math.pi, value.get()))
    return is_pole(x).select(math.nan, x.equals(math.inf).select(x, value.get()))
