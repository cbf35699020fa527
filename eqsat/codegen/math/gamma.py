"""lgamma and digamma as inline vector code in f64."""

from __future__ import annotations

import math

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math import elementary, libm
from eqsat.codegen.math.elementary import is_integer, polynomial
from eqsat.codegen.math.formats import convert
from eqsat.codegen.math.trigonometry import cosine_series, sine_series
from eqsat.ir.types import DType

# B2, B4, ...
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
_SHIFT = 10  # from which on the asymptotic series are exact in f64
_SINE_TERMS = 12  # for angles up to pi / 2
_STIRLING = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]
_STIRLING_START = 8.25  # of lgamma in f64
# lgamma(2 + t) / t from t = -3/4 to 1/4: a Chebyshev interpolant that was computed with 50 digits.
_ABOUT_TWO = (
    0.42278433509846713, 0.32246703342411326, -0.06735230105319767,
    0.020580808427773923, -0.007385551028762679, 0.002890510331695684,
    -0.0011927539039353042, 0.0005096694948405424, -0.0002231550859715561,
    9.945759080836898e-05, -4.491964674241342e-05, 2.052053718879593e-05,
    -9.487744447608211e-06, 4.142020064879751e-06, -2.22297080039024e-06,
    1.8359777498788917e-06, 2.3831568905243507e-06, 4.047446372901842e-06,
    2.58764175184737e-06, 8.890417043351835e-07,
)  # fmt: skip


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
    terms = _STIRLING[:7]
    series = polynomial(inverse * inverse, terms).multiply_add(inverse, math.log(2 * math.pi) / 2)
    stirling = (w - 0.5).multiply_add(elementary.normal_log(w), series - w)
    value = Cell(stirling - elementary.normal_log(product))
    with function_of(x).when((x < 0).any()):
        sine = sine_series(_angle(x).intrinsic("fabs"), _SINE_TERMS)
        value.set((x < 0).select(-elementary.normal_log(sine / math.pi) - value.get(), value.get()))
    result = (narrow.equals(1) | narrow.equals(2)).select(0, convert(value.get(), narrow.dtype))
    return (is_pole(narrow) | narrow.equals(math.inf)).select(math.inf, result)


def _positive_lgamma(x: Value) -> Value:
    """Stirling's series, or the recurrence to 2 + t, which keeps the digits at both zeros."""
    is_small = x < _STIRLING_START
    whole = (x + 0.75).intrinsic("floor")
    t = x - whole
    product = (whole < 1).select(x.multiply_add(x, x), (whole < 2).select(x, 1))
    for k in range(2, int(_STIRLING_START)):
        product *= (whole > k).select(t + k, 1)
    logarithm = elementary.log(is_small.select(product, x))
    near = polynomial(t, _ABOUT_TWO).multiply_add(t, (whole < 2).select(-logarithm, logarithm))
    inverse = x.like(1) / x
    series = polynomial(inverse * inverse, _STIRLING).multiply_add(
        inverse, math.log(2 * math.pi) / 2 - 0.5
    )
    return is_small.select(near, (x - 0.5).multiply_add(logarithm - 1, series))


def lgamma_f64(x: Value) -> Value:
    """A negative x is reflected, by gamma(x) gamma(-x) = -pi / (x sin(pi x))."""
    positive = _positive_lgamma(x.intrinsic("fabs"))
    value, is_reflected = Cell(positive), x < -(2.0**-60)  # nearer to 0, both are -log |x|
    with function_of(x).when(is_reflected.any()):
        divisor = (sine_series(_angle(x), _SINE_TERMS) * x).intrinsic("fabs") / math.pi
        reflected = -elementary.normal_log(divisor) - positive
        value.set(is_reflected.select(reflected, positive))
        # Near the zeros below -2, the difference would lose its digits.
        cancels = is_reflected & (
            reflected.intrinsic("fabs") < (positive > 1).select(positive, 1) * 0.75
        )
        with function_of(x).when(cancels.any()):
            value.set(cancels.select(libm.lgamma_f64(x), value.get()))
    return (is_pole(x) | x.equals(math.inf)).select(math.inf, value.get())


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
