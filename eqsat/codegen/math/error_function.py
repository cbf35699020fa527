"""erf, erfc, and their inverse for f32, as inline vector code."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np

from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math import elementary
from eqsat.codegen.math.double_double import two_product

_SERIES_END = 0.875
_ERF_IS_ONE = 4.0
_ERFC_IS_ZERO = 10.125
_CENTRAL_END = 6.25  # of -log(1 - x²), which no f32 below 1 takes past 16

# For f64, Chebyshev interpolants that were computed with 50 digits.
# erf(x) / x - 1 in powers of x², up to x = 1.
_ERF_F64 = (
    0.12837916709551256, -0.37612638903183543, 0.11283791670945006,
    -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
    0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)  # fmt: skip
# (1 + 2 x) exp(x²) erfc(x) - 1 in powers of (x - 4) / (x + 4), from x = 0 to 28. The form is that
# of Shepherd and Laframboise.
_ERFC_F64 = (
    0.2329951186255525, -0.1396211168405629, 0.01537965210262074,
    0.06809705425473732, -0.10103906603635213, 0.09373283499679412,
    -0.06633036581152939, 0.03716751556249286, -0.016197734059115006,
    0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
    0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05,
    5.7178872846321855e-06, 3.0135049944875397e-07, -8.351619688696847e-07,
    6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09,
    -1.3670989863347383e-08, -1.8206098680308682e-09,
)  # fmt: skip
_ERF_F64_IS_ONE = 6.0
_ERFC_F64_IS_ZERO = 28.0


@cache
def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """Interpolates at Chebyshev's points, in powers of the distance from the range's middle."""
    half = (high - low) / 2
    shifted = np.vectorize(lambda t: function(low + half + t))
    series = np.polynomial.Chebyshev.interpolate(shifted, degree, [-half, half])
    return list(series.convert(kind=np.polynomial.Polynomial).coef)


def _fitted(
    x: Value, function: Callable[[float], float], low: float, high: float, degree: int
) -> Value:
    return elementary.polynomial(x - (low + high) / 2, _fit(function, low, high, degree))


def _erf_over_x_less_one(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square) - 1


def _log2_erfc(x: float) -> float:
    return math.log2(math.erfc(x))


def erf_f32(x: Value) -> Value:
    a = x.intrinsic("fabs")
    a = (a > _ERF_IS_ONE).select(_ERF_IS_ONE, a)
    near = _fitted(a * a, _erf_over_x_less_one, 0, _SERIES_END**2, 5).multiply_add(a, a)
    # Expanded where erfc is largest, since that is where its error counts.
    far = elementary.polynomial(a - _SERIES_END, _about_start())
    # erfc is from 2^-26 to 1/4 here, so its power of 2 needs no range checks and few digits.
    whole, n = elementary.rounded(far)
    fraction = elementary.polynomial(far - whole, _fit(math.exp2, -0.5, 0.5, 5))
    far = (-fraction).multiply_add(elementary.power_of_two(n, x.dtype), 1)
    return (a < _SERIES_END).select(near, far).intrinsic("copysign", x)


@cache
def _about_start() -> list[float]:
    series = np.polynomial.Polynomial(_fit(_log2_erfc, _SERIES_END, _ERF_IS_ONE, 9))
    return list(series(np.polynomial.Polynomial([(_SERIES_END - _ERF_IS_ONE) / 2, 1])).coef)


def _scaled_erfc(t: float) -> float:
    """exp(x²) erfc(x) / t at x = 2 / t - 2, which is smooth up to an infinite x."""
    x = 2 / t - 2
    return math.exp(x * x) * math.erfc(x) / t


def erfc_f32(x: Value) -> Value:
    a = x.intrinsic("fabs")
    a = (a > _ERFC_IS_ZERO).select(_ERFC_IS_ZERO, a)
    t = a.like(2) / (a + 2)
    high = (a.bits() & ~0xFFF).bitcast(a.dtype)  # so short that its square is exact
    gaussian = elementary.exp(-(high * high), (high - a) * (high + a))
    result = _fitted(t, _scaled_erfc, 0.15625, 1, 10) * t * gaussian
    return (x < 0).select(-result + 2, result)


def _positive_erfc_f64(x: Value, limit: float) -> Value:
    x = (x > limit).select(limit, x)
    square, error = two_product(x, x)
    excess = elementary.polynomial((x / (x + 4)).multiply_add(2, -1), _ERFC_F64)
    gaussian = elementary.exp(-square, -error)
    return excess.multiply_add(gaussian, gaussian) / x.multiply_add(2, 1)


def small_erf_f64(x: Value) -> Value:
    return elementary.polynomial(x * x, _ERF_F64).multiply_add(x, x)


def erf_f64(x: Value) -> Value:
    a = x.intrinsic("fabs")
    far = a.like(1) - _positive_erfc_f64(a, _ERF_F64_IS_ONE)
    return (a < 1).select(small_erf_f64(a), far).intrinsic("copysign", x)


def erfc_f64(x: Value) -> Value:
    result = _positive_erfc_f64(x.intrinsic("fabs"), _ERFC_F64_IS_ZERO)
    return (x < 0).select(x.like(2) - result, result)


def _central_ratio(w: float) -> float:
    """erf_inv(x) / x at w = -log(1 - x²)."""
    x = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


def _tail_ratio(root: float) -> float:
    return _central_ratio(root * root)


def erf_inv_f32(x: Value) -> Value:
    """The inverse of erf, in the variables of Giles, "Approximating the erfinv function"."""
    w = -elementary.log((-x + 1) * (x + 1))
    central = _fitted(w, _central_ratio, 0, _CENTRAL_END, 10)
    tail = _fitted(w.intrinsic("sqrt"), _tail_ratio, math.sqrt(_CENTRAL_END), 4, 8)
    return w.equals(math.inf).select(w, (w < _CENTRAL_END).select(central, tail)) * x
