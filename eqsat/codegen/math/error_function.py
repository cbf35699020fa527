"""erf, erfc and their inverse for f32, as inline vector code."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np

from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math import elementary

_SERIES_END = 0.875
_ERF_IS_ONE = 4.0
_ERFC_IS_ZERO = 10.125
_CENTRAL_END = 6.25  # of -log(1 - x²), which no f32 below 1 takes past 16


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


def _log_erfc(x: float) -> float:
    return math.log(math.erfc(x))


def erf(x: Value) -> Value:
    a = x.intrinsic("fabs")
    a = (a > _ERF_IS_ONE).select(_ERF_IS_ONE, a)
    near = _fitted(a * a, _erf_over_x_less_one, 0, _SERIES_END**2, 5).multiply_add(a, a)
    # Expanded where erfc is largest, since that is where its error counts.
    far = elementary.polynomial(a - _SERIES_END, _about_start())
    return (a < _SERIES_END).select(near, -elementary.exp(far) + 1).intrinsic("copysign", x)


@cache
def _about_start() -> list[float]:
    series = np.polynomial.Polynomial(_fit(_log_erfc, _SERIES_END, _ERF_IS_ONE, 9))
    return list(series(np.polynomial.Polynomial([(_SERIES_END - _ERF_IS_ONE) / 2, 1])).coef)


def _scaled_erfc(t: float) -> float:
    """exp(x²) erfc(x) / t at x = 2 / t - 2, which is smooth up to an infinite x."""
    x = 2 / t - 2
    return math.exp(x * x) * math.erfc(x) / t


def erfc(x: Value) -> Value:
    a = x.intrinsic("fabs")
    a = (a > _ERFC_IS_ZERO).select(_ERFC_IS_ZERO, a)
    t = a.like(2) / (a + 2)
    high = (a.bits() & ~0xFFF).bitcast(a.dtype)  # so short that its square is exact
    gaussian = elementary.exp(-(high * high), (high - a) * (high + a))
    result = _fitted(t, _scaled_erfc, 0.15625, 1, 10) * t * gaussian
    return (x < 0).select(-result + 2, result)


def _central_ratio(w: float) -> float:
    """erf_inv(x) / x at w = -log(1 - x²)."""
    x = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


def _tail_ratio(root: float) -> float:
    return _central_ratio(root * root)


def erf_inv(x: Value) -> Value:
    """The inverse of erf, in the variables of Giles, "Approximating the erfinv function"."""
    w = -elementary.log((-x + 1) * (x + 1))
    central = _fitted(w, _central_ratio, 0, _CENTRAL_END, 10)
    tail = _fitted(w.intrinsic("sqrt"), _tail_ratio, math.sqrt(_CENTRAL_END), 4, 8)
    return w.equals(math.inf).select(w, (w < _CENTRAL_END).select(central, tail)) * x
