"""Elementwise ops. Where StableHLO leaves a result open, these give XLA's."""

from __future__ import annotations

import importlib
from collections.abc import Callable

import numpy as np

from eqsat.ir.types import Array, DType, Kind

Semantics = Callable[..., Array]


def _rounded_once(function: Semantics) -> Semantics:
    def evaluate(*operands: Array) -> Array:
        return function(*(x.astype(np.float64) for x in operands)).astype(operands[0].dtype)

    return evaluate


def _special(name: str) -> Semantics:
    # SciPy is slow to import, and few programs need it.
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


def _lgamma(x: Array) -> Array:
    # SciPy gives -inf at -inf, and overflows next to 0, where gamma(x) is 1 / x.
    ordinary = np.where(np.isinf(x), np.inf, _special("gammaln")(x))
    return np.where(np.abs(x) < 1e-300, -np.log(np.abs(x)), ordinary)


def _logistic(x: Array) -> Array:
    decay = np.exp(-np.abs(x))
    return np.asarray(np.where(x < 0, decay, 1) / (1 + decay))


def _sign(x: Array) -> Array:
    return np.where(x == 0, x, np.sign(x))  # NumPy drops the sign of a zero


def _divide(x: Array, y: Array) -> Array:
    """Integers round toward zero; x / 0 has every bit set, and MIN / -1 wraps."""
    if x.dtype.kind == "f":
        return np.asarray(x / y)
    divisor = np.where(y == 0, np.ones_like(y), y)
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, divisor)) // divisor)


def _remainder(x: Array, y: Array) -> Array:
    remainder: Array = np.fmod(x, y)
    return remainder if x.dtype.kind == "f" else np.where(y == 0, x, remainder)


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        # NumPy takes a repeated exponent of 0.5 for sqrt, which differs at -0.0 and -inf.
        unlike_sqrt = (y == 0.5) & ((x == 0) | np.isinf(x))
        return _rounded_once(np.power)(np.where(unlike_sqrt, np.abs(x), x), y)
    # Only 1 and -1 have an integer reciprocal.
    negative = y < 0
    power = np.power(x, np.where(negative, y & 1, y))
    return np.where(negative & (np.abs(x) != 1), np.zeros_like(x), power)


def maximum(x: Array, y: Array) -> Array:
    """NaN wins, and 0.0 is greater than -0.0."""
    larger: Array = np.maximum(x, y)
    return np.where((x == 0) & (y == 0), x + y, larger) if x.dtype.kind == "f" else larger


def minimum(x: Array, y: Array) -> Array:
    return -maximum(-x, -y) if x.dtype.kind == "f" else np.minimum(x, y)


def _total_order_key(x: Array) -> Array:
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


_COMPARISONS: dict[str, Semantics] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def _compare(x: Array, y: Array, direction: str, order: str) -> Array:
    if order == "total":
        x, y = _total_order_key(x), _total_order_key(y)
    return _COMPARISONS[direction](x, y)


def convert(x: Array, dtype: DType) -> Array:
    """A float saturates to an integer type's range, and NaN becomes 0."""
    if x.dtype.kind != "f" or dtype.kind not in Kind.INTEGER:
        return x.astype(dtype.numpy, copy=False)
    limits = np.iinfo(dtype.numpy)
    below, above = x <= float(limits.min), x >= float(limits.max + 1)
    result = np.asarray(np.where(below | above | np.isnan(x), 0, x), dtype.numpy)
    result[below], result[above] = limits.min, limits.max
    return result


ELEMENTWISE: dict[str, Semantics] = {
    "negate": np.negative,
    "abs": np.abs,
    "sign": _sign,
    "not": np.invert,
    "floor": np.floor,
    "ceil": np.ceil,
    "round_nearest_even": np.rint,
    "sqrt": np.sqrt,
    "rsqrt": _rounded_once(lambda x: 1 / np.sqrt(x)),
    "cbrt": _rounded_once(np.cbrt),
    "exp": _rounded_once(np.exp),
    "expm1": _rounded_once(np.expm1),
    "log": _rounded_once(np.log),
    "log1p": _rounded_once(np.log1p),
    "logistic": _rounded_once(_logistic),
    "tanh": _rounded_once(np.tanh),
    "sin": _rounded_once(np.sin),
    "cos": _rounded_once(np.cos),
    "tan": _rounded_once(np.tan),
    "erf": _rounded_once(_special("erf")),
    "erfc": _rounded_once(_special("erfc")),
    "lgamma": _rounded_once(_lgamma),
    "is_finite": np.isfinite,
    "is_inf": np.isinf,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "remainder": _remainder,
    "power": _power,
    "atan2": _rounded_once(np.arctan2),
    "maximum": maximum,
    "minimum": minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "compare": _compare,
    "select": np.where,
    "convert": convert,
}
