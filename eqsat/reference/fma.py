"""Fused multiply-add, which NumPy lacks: `a * b + c`, rounded once.

The exact result is a sum of doubles. Rounding the small ones to odd leaves no trace in the last
rounding (Boldo and Melquiond, "Emulation of FMA and correctly rounded sums", 2008).
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from eqsat.ir.types import Array, DType
from eqsat.reference.formats import convert, widened

# Between this and its reciprocal, no part of an exact product overflows or underflows.
_MODERATE = 2.0**300


def fma(*operands: Array) -> Array:
    a, b, c = np.broadcast_arrays(*(np.asarray(widened(x), np.float64) for x in operands))
    if (dtype := DType.of(operands[0])) is DType.f64:
        return _of_doubles(a, b, c)
    return convert(_sum_to_odd(a * b, c), dtype)  # the product is exact


def _of_doubles(a: Array, b: Array, c: Array) -> Array:
    product, product_error = _exact_product(a, b)
    total, total_error = _exact_sum(product, c)
    result = total + _sum_to_odd(total_error, product_error)
    is_rounded = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)  # the product may be
    result = np.where(is_rounded, np.where(np.isfinite(c), result, c), product + c)
    is_moderate = _is_moderate(a) & _is_moderate(b) & (_is_moderate(c) | (c == 0))
    extreme = is_rounded & np.isfinite(c) & ~is_moderate
    result[extreme] = list(map(_by_fractions, a[extreme], b[extreme], c[extreme]))
    return result


def _is_moderate(x: Array) -> Array:
    return np.asarray((np.abs(x) < _MODERATE) & (np.abs(x) > 1 / _MODERATE))


def _by_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _exact_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """Knuth's TwoSum: the rounded sum and its error."""
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def _exact_product(x: Array, y: Array) -> tuple[Array, Array]:
    """Dekker's TwoProduct: the rounded product and its error."""
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    return product, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _sum_to_odd(x: Array, y: Array) -> Array:
    """The sum if it is exact, or else its neighbour whose last bit is set."""
    total, error = map(np.asarray, _exact_sum(x, y))
    moves = (np.abs(error) > 0) & (total.view(np.int64) % 2 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)
