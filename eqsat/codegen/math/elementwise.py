"""Each elementwise op on vectors. None traps on any data, and no two contract to an FMA."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value, aligned
from eqsat.codegen.math import (
    elementary,
    error_function,
    formats,
    gamma,
    integer_words,
    libm,
    power,
    special,
    trigonometry,
)
from eqsat.ir.types import DType

Lowering = Callable[..., Value]


def _intrinsic(name: str) -> Lowering:
    return lambda x: x.intrinsic(name)


def _library(name: str) -> Lowering:
    return partial(libm.call, name)


def _by_width(f32: Lowering, f64: Lowering) -> Lowering:
    return lambda x, *others: (f32 if x.dtype is DType.f32 else f64)(x, *others)


def _abs(x: Value) -> Value:
    return x.intrinsic("fabs") if x.dtype.is_float else (x < 0).select(-x, x)


def _sign(x: Value) -> Value:
    return (x > 0).select(1, (x < 0).select(-1, x))


def _safe_divisor(x: Value, y: Value) -> Value:
    """1 in place of a divisor that would trap, which also gives MIN / -1 its wrapped result."""
    traps = y.equals(0)
    if x.dtype.is_signed:
        traps |= x.equals(1 << x.dtype.bits - 1) & y.equals(-1)
    return traps.select(1, y)


def _divide(x: Value, y: Value) -> Value:
    return x / y if x.dtype.is_float else y.equals(0).select(-1, x // _safe_divisor(x, y))


def _remainder(x: Value, y: Value) -> Value:
    return x % y if x.dtype.is_float else y.equals(0).select(x, x % _safe_divisor(x, y))


def _power(x: Value, y: Value) -> Value:
    if x.dtype.is_float:
        return power.power(x, y)
    x, y = aligned(x, y)
    result, square, exponent = Cell(x.like(1).splat(x.lanes)), Cell(x), Cell(y)
    with function_of(x).loop(0, x.dtype.bits):
        result.set((exponent.get() & 1).equals(0).select(result.get(), result.get() * square.get()))
        square.set(square.get() * square.get())
        exponent.set(exponent.get() >> 1)
    # Only 1 and -1 have an integer reciprocal, and their powers follow the lowest bit.
    return ((y < 0) & ~_abs(x).equals(1)).select(0, result.get())


def _maximum(x: Value, y: Value) -> Value:
    one = (x > y).select(x, y)
    if not x.dtype.is_float:
        return one
    if not x.function.target.is_x86:
        return x.intrinsic("maximum", y)
    # On x86 this is faster than llvm.maximum. The two orders disagree only on zeros, where the
    # common bits are +0.0, and on NaN, which all ones restores.
    bits = one.bits() & (y > x).select(y, x).bits()
    a, b = aligned(x, y)
    unordered = a.derive(f"fcmp uno {a}, {b.name}", DType.i1)
    return (bits | unordered.cast("sext", bits.dtype)).bitcast(x.dtype)


def _minimum(x: Value, y: Value) -> Value:
    one = (x < y).select(x, y)
    if not x.dtype.is_float:
        return one
    # The union of both orders' bits is -0.0 for mixed zeros, and NaN if either is.
    return (one.bits() | (y < x).select(y, x).bits()).bitcast(x.dtype)


def _compare(x: Value, y: Value, direction: str, order: str) -> Value:
    key = formats.total_order_key if order == "total" else formats.widened
    return key(x).compare(direction, key(y))


def _complex_function(real: Value, imag: Value, function: str, part: int) -> Value:
    if function == "cabs":
        return elementary.hypot(real, imag)
    if function == "cexp":
        return trigonometry.complex_exp(real, imag, part)
    return libm.complex_function(real, imag, function, part)


def _for_any_type(lowering: Lowering) -> Lowering:
    """Extends `lowering` to f16 and bf16 through f32, where double rounding is harmless."""

    def lower(*operands: Value) -> Value:
        result = lowering(*map(formats.widened, operands))
        return formats.convert(result, operands[0].dtype) if result.dtype.is_float else result

    return lower


_ARITHMETIC: dict[str, Lowering] = {
    "negate": operator.neg,
    "abs": _abs,
    "sign": _sign,
    "not": operator.invert,
    "popcnt": _intrinsic("ctpop"),
    "count_leading_zeros": formats.count_leading_zeros,
    "real": lambda x: x,
    "imag": lambda x: x.like(0),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "round_nearest_even": _intrinsic("rint"),
    "round_nearest_afz": _intrinsic("round"),
    "sqrt": _intrinsic("sqrt"),
    "rsqrt": lambda x: x.like(1.0) / x.intrinsic("sqrt"),
    "cbrt": _library("cbrt"),
    "exp": elementary.exp,
    "exp2": elementary.exp2,
    "expm1": elementary.expm1,
    "log": elementary.log,
    "log2": elementary.log2,
    "log1p": elementary.log1p,
    "logistic": elementary.logistic,
    "tanh": elementary.tanh,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "erf": _by_width(error_function.erf_f32, error_function.erf_f64),
    "erfc": _by_width(error_function.erfc_f32, error_function.erfc_f64),
    "lgamma": _by_width(gamma.lgamma_f32, gamma.lgamma_f64),
    "digamma": special.digamma,
    "polygamma": special.polygamma,
    "zeta": special.zeta,
    "erf_inv": _by_width(error_function.erf_inv_f32, special.erf_inv_f64),
    "bessel_i1e": special.bessel_i1e,
    **{name: _library(name) for name in ("asin", "acos", "atan", "sinh", "cosh")},
    **{name: _library(name) for name in ("asinh", "acosh", "atanh")},
    "is_finite": lambda x: _abs(x) < math.inf,
    "is_inf": lambda x: _abs(x).equals(math.inf),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "remainder": _remainder,
    "power": _power,
    "atan2": _library("atan2"),
    "maximum": _maximum,
    "minimum": _minimum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": formats.shift_left,
    "shift_right_arithmetic": formats.shift_right_arithmetic,
    "shift_right_logical": formats.shift_right_logical,
    "clamp": lambda low, x, high: _minimum(_maximum(x, low), high),
}
LOWERINGS: dict[str, Lowering] = {
    **{op: _for_any_type(lowering) for op, lowering in _ARITHMETIC.items()},
    "compare": _compare,
    "select": Value.select,
    "convert": formats.convert,
    "bitcast": Value.bitcast,
    "fma": formats.fma,
    "next_after": formats.next_after,
    "reduce_precision": formats.reduce_precision,
    "complex_function": _complex_function,
    "word_of": integer_words.word_of,
    "widen_pair": integer_words.widen_pair,
}
