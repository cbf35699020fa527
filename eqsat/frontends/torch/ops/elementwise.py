"""Arithmetic, logic and activations. 16-bit floats are computed in f32, and rounded once."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import Operand, Result, Table, named
from eqsat.ir.building.derived import copy_sign, ignoring_nan, logarithm, truncate
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Kind

Formula = Callable[..., Tensor]

_SAME_NAME = """acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 lgamma log
    log1p log2 maximum minimum rsqrt sin sinh sqrt tan tanh"""
_RENAMED = {"bitwise_not": "not", "erfinv": "erf_inv", "neg": "negate", "sigmoid": "logistic"}
# PyTorch's kernels for these exponents, which differ from `pow` at -0.0 and -inf.
_POWERS: dict[float, Formula] = {0.5: lambda x: x.op("sqrt"), -0.5: lambda x: x.op("rsqrt")}


def _op(name: str) -> Formula:
    return lambda x, *others: x.op(name, *others)


def _promoting(formula: Formula) -> Formula:
    """The translator that gives `formula` its operands, each rounded to the result's type."""
    return lambda result, *operands: formula(*(result.operand(x).widened() for x in operands))


def _unrounded(result: Result, x: Operand) -> Tensor:
    """In arithmetic on 16-bit floats, a scalar keeps the precision of f32."""
    if isinstance(x, Tensor) and x.shape:
        return result.operand(x).widened()
    return result.operand(x, result.dtype.accumulator)


def _arithmetic(op: str, result: Result, x: Operand, y: Operand, alpha: float = 1) -> Tensor:
    right = _unrounded(result, y)
    return _unrounded(result, x).op(op, right if alpha == 1 else right * _unrounded(result, alpha))


def _division_operands(result: Result, x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    if not result.dtype.is_float and (isinstance(y, Tensor) or y == 0):
        raise Error("an integer divisor may be zero, which must raise an error")
    return result.operand(x).widened(), result.operand(y).widened()


def _opposes(rest: Tensor, divisor: Tensor) -> Tensor:
    """Whether truncation rounded the quotient up."""
    return ~rest.equals(0) & ((rest < 0) ^ (divisor < 0))


def _fmod(result: Result, x: Operand, y: Operand) -> Tensor:
    return _op("remainder")(*_division_operands(result, x, y))


def _remainder(result: Result, x: Operand, y: Operand) -> Tensor:
    dividend, divisor = _division_operands(result, x, y)
    rest = dividend.op("remainder", divisor)
    return _opposes(rest, divisor).select(rest + divisor, rest)


def _divide(result: Result, x: Operand, y: Operand, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return _arithmetic("divide", result, x, y)
    if result.dtype.is_half:
        raise Error("PyTorch's rounding of this quotient depends on the kernel that it picks")
    dividend, divisor = _division_operands(result, x, y)
    quotient = dividend / divisor
    if rounding_mode == "trunc":
        return truncate(quotient) if result.dtype.is_float else quotient
    rest = dividend.op("remainder", divisor)
    excess = _opposes(rest, divisor).convert(rest.dtype)
    if not result.dtype.is_float:
        return quotient - excess
    # Not floor(x / y), which is one too large where x / y rounds up to an integer.
    near = (dividend - rest) / divisor - excess
    below = near.op("floor")
    whole = (near - below > 0.5).select(below + 1, below)
    return divisor.equals(0).select(quotient, copy_sign(whole, quotient))


def _power(result: Result, x: Operand, y: Operand) -> Tensor:
    base = _unrounded(result, x)
    if not isinstance(y, Tensor):
        if y < 0 and not result.dtype.is_float:
            raise Error("an integer has a negative exponent")
        if y in _POWERS:
            return _POWERS[y](base)
    return base.op("power", result.operand(y).widened())


def _common_type(x: DType, y: DType) -> DType:
    if x.is_float != y.is_float:
        return x if x.is_float else y
    if DType.i1 in (x, y):
        return y if x is DType.i1 else x
    if x is not y and x.bits == y.bits:
        return DType.f32 if x.is_float else DType.i16
    return x if x.bits > y.bits else y


def _compared_type(x: Tensor, y: Operand, default_float: DType) -> DType:
    """PyTorch's promotion. A scalar's type counts only if it is of a higher kind."""

    def kind(dtype: DType) -> int:
        return 2 if dtype.is_float else int(dtype is not DType.i1)

    if not isinstance(y, Tensor):
        if isinstance(y, float) and not x.dtype.is_float:
            return default_float
        return DType.i64 if x.dtype is DType.i1 else x.dtype
    if bool(x.shape) == bool(y.shape) or kind(x.dtype) != kind(y.dtype):
        return _common_type(x.dtype, y.dtype)
    return x.dtype if x.shape else y.dtype


def _compare(direction: str, result: Result, x: Tensor, y: Operand) -> Tensor:
    dtype = _compared_type(x, y, result.default_float)
    return result.operand(x, dtype).op("compare", result.operand(y, dtype), direction=direction)


def _clamp(result: Result, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    x = result.operand(x)
    x = x if low is None else x.op("maximum", result.operand(low))
    return x if high is None else x.op("minimum", result.operand(high))


def _where(result: Result, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return result.operand(condition, DType.i1).select(result.operand(x), result.operand(y))


def _rounding(formula: Formula) -> Formula:
    return _promoting(lambda x: formula(x) if x.dtype.is_float else x)


def _shift_right(x: Tensor, y: Tensor) -> Tensor:
    return x.op("shift_right_arithmetic", y) if x.dtype.is_signed else x >> y


def _sign(x: Tensor) -> Tensor:
    """Unlike the IR's, it is 0 for NaN."""
    return (x > 0).convert(x.dtype) - (x < 0).convert(x.dtype)


def _is_infinite(result: Result, x: Tensor) -> Tensor:
    return x.op("is_inf") if x.dtype.is_float else result.operand(False)


def _gelu(result: Result, x: Tensor, *, approximate: str) -> Tensor:
    x = x.widened()
    if approximate == "none":
        return x * 0.5 * ((x * math.sqrt(0.5)).op("erf") + 1)
    if approximate != "tanh":
        raise Error(f"unknown approximation {approximate!r}")
    cubic = x + x * x * x * 0.044715
    return x * 0.5 * ((cubic * math.sqrt(2 / math.pi)).op("tanh") + 1)


def _elu(result: Result, x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    x = x.widened()
    return (x < 0).select((x * input_scale).op("expm1") * (alpha * scale), x * scale)


def _leaky_relu(result: Result, x: Tensor, slope: float) -> Tensor:
    x = x.widened()
    return (x > 0).select(x, x * slope)


def _both(name: str, translator: Formula) -> Table:
    return named(f"{name}.Tensor {name}.Scalar", translator)


OPS: Table = {
    **{name: _promoting(_op(name)) for name in _SAME_NAME.split()},
    **{name: _promoting(_op(op)) for name, op in _RENAMED.items()},
    **{
        f"{name}.{overload}": partial(_compare, name.upper())
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
        for overload in ("Tensor", "Scalar")
    },
    **{f"logical_{op}": _promoting(_op(op)) for op in ("and", "or", "xor", "not")},
    **{
        f"bitwise_{op}.{overload}": _promoting(_op(op))
        for op in ("and", "or", "xor")
        for overload in ("Tensor", "Scalar", "Scalar_Tensor")
    },
    **_both("add", partial(_arithmetic, "add")),
    **_both("sub", partial(_arithmetic, "subtract")),
    **_both("mul", partial(_arithmetic, "multiply")),
    **named("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", _divide),
    **_both("fmod", _fmod),
    **named("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", _remainder),
    **named("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", _power),
    **named("clamp clamp.Tensor hardtanh", _clamp),
    **_both("copysign", _promoting(copy_sign)),
    **_both("__lshift__", _promoting(operator.lshift)),
    **_both("__rshift__", _promoting(_shift_right)),
    **named(
        "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar", _promoting(operator.lshift)
    ),
    **named(
        "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar", _promoting(_shift_right)
    ),
    "prims.fma": _promoting(_op("fma")),
    "abs": _promoting(lambda x: x if x.dtype.kind is Kind.UNSIGNED else abs(x)),
    "sign": _promoting(_sign),
    "reciprocal": _promoting(lambda x: 1 / x),
    "log10": _promoting(partial(logarithm, 10)),
    "floor": _rounding(_op("floor")),
    "ceil": _rounding(_op("ceil")),
    "round": _rounding(_op("round_nearest_even")),
    "trunc": _rounding(truncate),
    "fmax": _promoting(partial(ignoring_nan, "maximum")),
    "fmin": _promoting(partial(ignoring_nan, "minimum")),
    "isnan": lambda result, x: x.is_nan(),
    "isinf": _is_infinite,
    "where.self": _where,
    "relu": lambda result, x: _clamp(result, x, 0, None),
    "gelu": _gelu,
    "elu": _elu,
    "leaky_relu": _leaky_relu,
}
