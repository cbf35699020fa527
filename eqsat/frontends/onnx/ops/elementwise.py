"""Arithmetic, logic, casts and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Table, choose
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.building.derived import broadcast_together, broadcasting
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Kind

_SAME_NAME = "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor Log Log1p Not Sin Sinh"
_UNARY = {name: name.lower() for name in f"{_SAME_NAME} Sqrt Tan Tanh Erf".split()} | {
    "BitwiseNot": "not",
    "Neg": "negate",
    "Round": "round_nearest_even",
    "Sigmoid": "logistic",
}
_VARIADIC = {
    "Add": "add",
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
    "And": "and",
    "Or": "or",
    "Xor": "xor",
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
}
_COMPARISONS = {
    "Equal": "EQ",
    "Less": "LT",
    "LessOrEqual": "LE",
    "Greater": "GT",
    "GreaterOrEqual": "GE",
}


def _unary(op: str) -> Callable[[Tensor], Tensor]:
    return lambda x: x.op(op)


def _variadic(op: str, **attributes: Any) -> Callable[..., Tensor]:
    return lambda *xs: reduce(lambda x, y: broadcasting(op, x, y, **attributes), xs)


def absolute(x: Tensor) -> Tensor:
    return x if x.dtype.kind is Kind.UNSIGNED else abs(x)


def _sign(x: Tensor) -> Tensor:
    return (x > 0).convert(x.dtype) if x.dtype.kind is Kind.UNSIGNED else x.op("sign")


def _is_exact_in_f32(x: Tensor) -> bool:
    """Rounding an exponent could make it an integer, or change its parity."""
    if x.dtype.accumulator is DType.f32 or not x.literal:
        return x.dtype.accumulator is DType.f32
    values = x.literal.data.astype(float)
    return bool((abs(values) < 1 << 24).all() and (values.astype("float32") == values).all())


def _power(x: Tensor, y: Tensor) -> Tensor:
    """The exponent may have another type than the base."""
    if x.dtype is y.dtype:
        return broadcasting("power", x, y)
    common = DType.f64 if x.dtype.is_float or y.dtype.is_float else DType.i64
    if x.dtype.accumulator is DType.f32 and _is_exact_in_f32(y):
        common = DType.f32
    return broadcasting("power", x.convert(common), y.convert(common)).convert(x.dtype)


def _modulo(x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    x, y = broadcast_together([x, y])
    rest = x.op("remainder", y)
    if fmod or x.dtype.kind is Kind.UNSIGNED:
        return rest
    zero = (y < 0).select(-x.like(0), 0)  # with the sign of the divisor, as every other result
    return rest.equals(0).select(zero, ((rest < 0) ^ (y < 0)).select(rest + y, rest))


def _shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    right = "shift_right_arithmetic" if x.dtype.is_signed else "shift_right_logical"
    return broadcasting(
        choose("direction", direction, {"LEFT": "shift_left", "RIGHT": right}), x, y
    )


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """onnx's version converter gives bounds of f32, whatever the type of `x`."""
    for op, bound in (("maximum", low), ("minimum", high)):
        if bound:
            x = x.op(op, x.like(bound.reshape().convert(x.dtype)))
    return x


def _is_infinite(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    negative = x.equals(-math.inf) & bool(detect_negative)
    return negative | (x.equals(math.inf) & bool(detect_positive))


def _cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """`saturate` and `round_mode` are for 8-bit floats, which are refused."""
    return x.convert(element_type(to))


def _dropout(
    x: Tensor,
    rate: Tensor | None = None,
    training: bool = False,
    *,
    scope: GraphScope,
    ratio: float = 0,
    seed: int = 0,
) -> list[Tensor]:
    if training and not (rate and scope.computed(rate) == 0):
        raise Error("training mode is supported only with a constant ratio of 0")
    return [x, x.full(True, x.shape, DType.i1)]


def relu(x: Tensor) -> Tensor:
    return x.op("maximum", x.like(0))


def _softplus(x: Tensor) -> Tensor:
    """Without the overflow of log(exp(x) + 1)."""
    wide = x.widened()
    return (relu(wide) + (-abs(wide)).op("exp").op("log1p")).convert(x.dtype)


def _shrink(x: Tensor, *, bias: float, lambd: float) -> Tensor:
    """The attributes keep their fractions for integers too."""
    y = x.widened() if x.dtype.is_float else x.convert(DType.f64)
    return (y < -lambd).select(y + bias, (y > lambd).select(y - bias, 0)).convert(x.dtype)


OPS: Table = {
    **{name: _unary(op) for name, op in _UNARY.items()},
    **{name: _variadic(op) for name, op in _VARIADIC.items()},
    **{name: _variadic("compare", direction=way) for name, way in _COMPARISONS.items()},
    "Abs": absolute,
    "Sign": _sign,
    "Reciprocal": lambda x: 1 / x,
    "Mean": lambda *xs: (_variadic("add")(*map(Tensor.widened, xs)) / len(xs)).convert(xs[0].dtype),
    "Pow": _power,
    "Mod": _modulo,
    "BitShift": _shift,
    "Clip": _clip,
    "Where": lambda condition, x, y: broadcasting("select", condition, x, y),
    "IsNaN": Tensor.is_nan,
    "IsInf": _is_infinite,
    "Identity": lambda x: x,
    "Cast": _cast,
    "CastLike": lambda x, model, *, saturate=1, round_mode="up": x.convert(model.dtype),
    "BitCast": lambda x, *, to: x.op("bitcast", dtype=element_type(to)),
    "Dropout": _dropout,
    "Relu": relu,
    "LeakyRelu": lambda x, *, alpha: (x < 0).select(x * alpha, x),
    "PRelu": lambda x, slope: (x < 0).select(x * slope.broadcast_to(x.shape), x),
    "Shrink": _shrink,
    "Softplus": _softplus,
}
