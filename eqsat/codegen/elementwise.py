"""Each elementwise op on vectors. None traps, whatever the data, and none fuses with another."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from eqsat.codegen import elementary
from eqsat.codegen.assembler import Cell
from eqsat.codegen.values import Value, aligned, llvm_type, mangled, vector_of
from eqsat.ir.types import DType

Lowering = Callable[..., Value]


def _intrinsic(name: str) -> Lowering:
    return lambda x: x.intrinsic(name)


def _by_lane(scalar: Lowering) -> Lowering:
    def lower(*operands: Value) -> Value:
        vectors = aligned(*operands)
        lanes = range(vectors[0].lanes)
        return vector_of([scalar(*(vector.lane(lane) for vector in vectors)) for lane in lanes])

    return lower


def _library(name: str) -> Lowering:
    def call(x: Value, *others: Value) -> Value:
        callee = name + "f" * (x.dtype is DType.f32)
        return x.derive(x.function.external_call(callee, x.type, x, *others))

    return _by_lane(call)


def _lgamma(x: Value) -> Value:
    """In f64 and rounded once. Plain `lgamma` writes a global, which threads would fight over."""
    wide, sign = convert(x, DType.f64), x.function.allocate("i32")
    return convert(wide.derive(x.function.external_call("lgamma_r", "double", wide, sign)), x.dtype)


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
        return _library("pow")(x, y)
    x, y = aligned(x, y)
    result, square, exponent = Cell(x.like(1).splat(x.lanes)), Cell(x), Cell(y)
    with x.function.loop(0, x.dtype.bits):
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


def _total_order_key(x: Value) -> Value:
    bits = x.bits()
    return (bits < 0).select(bits ^ (1 << x.dtype.bits - 1) - 1, bits)


def _compare(x: Value, y: Value, direction: str, order: str) -> Value:
    if order == "total":
        x, y = _total_order_key(x), _total_order_key(y)
    return x.compare(direction, y)


def convert(x: Value, dtype: DType) -> Value:
    source = x.dtype
    if source is dtype:
        return x
    if dtype is DType.i1:
        return x.compare("NE", 0)
    if source.is_float and dtype.is_float:
        return x.cast("fpext" if dtype.bits > source.bits else "fptrunc", dtype)
    if source.is_float:
        name = f"llvm.fpto{'s' if dtype.is_signed else 'u'}i.sat"
        callee = f"{name}.{mangled(dtype, x.lanes)}.{mangled(source, x.lanes)}"
        return x.derive(x.function.external_call(callee, llvm_type(dtype, x.lanes), x), dtype)
    if dtype.is_float:
        return x.cast("sitofp" if source.is_signed else "uitofp", dtype)
    if dtype.bits > source.bits:
        return x.cast("sext" if source.is_signed else "zext", dtype)
    return x.cast("trunc" if dtype.bits < source.bits else "bitcast", dtype)


LOWERINGS: dict[str, Lowering] = {
    "negate": operator.neg,
    "abs": _abs,
    "sign": _sign,
    "not": operator.invert,
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "round_nearest_even": _intrinsic("rint"),
    "sqrt": _intrinsic("sqrt"),
    "rsqrt": lambda x: x.like(1.0) / x.intrinsic("sqrt"),
    "cbrt": _library("cbrt"),
    "exp": elementary.exp,
    "expm1": _library("expm1"),
    "log": _library("log"),
    "log1p": _library("log1p"),
    "logistic": elementary.logistic,
    "tanh": elementary.tanh,
    "sin": _library("sin"),
    "cos": _library("cos"),
    "tan": _library("tan"),
    "erf": _library("erf"),
    "erfc": _library("erfc"),
    "lgamma": _by_lane(_lgamma),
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
    "clamp": lambda low, x, high: _minimum(_maximum(x, low), high),
    "compare": _compare,
    "select": Value.select,
    "convert": convert,
}
