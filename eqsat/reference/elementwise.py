"""Elementwise ops. Where StableHLO leaves a result open, these give XLA's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from eqsat.ir.types import Array, DType
from eqsat.reference import complex_numbers, formats
from eqsat.reference.fma import fma
from eqsat.reference.special import SPECIAL

Semantics = Callable[..., Array]


def _rounded_once(function: Semantics) -> Semantics:
    def evaluate(*operands: Array) -> Array:
        dtype = DType.of(operands[0])
        double = np.complex128 if dtype.is_complex else np.float64
        result = function(*(np.asarray(x, double) for x in operands))
        return result.astype(dtype.numpy if result.dtype == double else dtype.real.numpy)

    return evaluate


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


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
    if x.dtype.kind == "c":
        return complex_numbers.extreme(x, y, maximum)
    larger: Array = np.maximum(x, y)
    return np.where((x == 0) & (y == 0), x + y, larger) if x.dtype.kind == "f" else larger


def minimum(x: Array, y: Array) -> Array:
    return -maximum(-x, -y) if x.dtype.kind in "fc" else np.minimum(x, y)


_COMPARISONS: dict[str, Semantics] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def _compare(x: Array, y: Array, direction: str, order: str) -> Array:
    if x.dtype.kind == "c":
        return complex_numbers.compare(x, y, _COMPARISONS[direction])
    key = formats.total_order_key if order == "total" else formats.widened
    return _COMPARISONS[direction](key(x), key(y))


_ARITHMETIC: dict[str, Semantics] = {
    "negate": np.negative,
    "abs": np.abs,
    "sign": _sign,
    "not": np.invert,
    "popcnt": lambda x: np.bitwise_count(formats.unsigned(x)).astype(x.dtype),
    "count_leading_zeros": formats.count_leading_zeros,
    "real": np.real,
    "imag": np.imag,
    "floor": np.floor,
    "ceil": np.ceil,
    "round_nearest_even": np.rint,
    "round_nearest_afz": _round_half_away,
    "is_finite": np.isfinite,
    "is_inf": np.isinf,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "remainder": _remainder,
    "power": _power,
    "maximum": maximum,
    "minimum": minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shift_left": partial(formats.shift, direction=np.left_shift, kind="u"),
    "shift_right_arithmetic": partial(formats.shift, direction=np.right_shift, kind="i"),
    "shift_right_logical": partial(formats.shift, direction=np.right_shift, kind="u"),
    "complex": complex_numbers.from_parts,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
}
_FUNCTIONS: dict[str, Semantics] = {
    **{name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "expm1", "log", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **SPECIAL,
    "exp2": np.exp2,
    "log2": np.log2,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": _logistic,
    "atan2": np.arctan2,
}
_REAL = _ARITHMETIC | {name: _rounded_once(function) for name, function in _FUNCTIONS.items()}
_COMPLEX = {
    **_REAL,
    **complex_numbers.ARITHMETIC,
    **{name: _rounded_once(function) for name, function in complex_numbers.FUNCTIONS.items()},
}


def _for_any_type(op: str) -> Semantics:
    """f16 and bf16 go through f32, which is wide enough for arithmetic to round as if once."""

    def evaluate(*operands: Array) -> Array:
        dtype = DType.of(operands[0])
        if not dtype.is_half:
            return (_COMPLEX if dtype.is_complex else _REAL)[op](*operands)
        result = _REAL[op](*map(formats.widened, operands))
        return result if result.dtype == np.bool_ else result.astype(dtype.numpy)

    return evaluate


ELEMENTWISE: dict[str, Semantics] = {
    **{op: _for_any_type(op) for op in _REAL},
    "compare": _compare,
    "select": np.where,
    "convert": formats.convert,
    "bitcast": lambda x, dtype: x.view(dtype.numpy),
    "fma": fma,
    "next_after": formats.next_after,
    "reduce_precision": formats.reduce_precision,
}
