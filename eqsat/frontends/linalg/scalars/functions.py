"""The math dialect, on scalars and on tensors."""

from __future__ import annotations

from functools import partial

from eqsat.errors import Error
from eqsat.frontends.linalg.scalars.arith import Function, apply, on_floats, on_integers, operands
from eqsat.frontends.linalg.scalars.signless import signed
from eqsat.frontends.linalg.splats import uniform
from eqsat.ir.building.derived import copy_sign, logarithm, truncate
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Kind
from eqsat.mlir.read.op_context import OpContext, Reader

_EXACT_IN_EVERY_FLOAT = 256


def _integer_power(site: OpContext) -> int:
    x, n = site.tensors(2)
    if not x.dtype.is_float or n.dtype.kind not in Kind.BITS or x.shape != n.shape:
        raise Error(f"needs floats and as many integers, got {x.type} and {n.type}")
    known = site.known_integers(signed(scalar).value) if (scalar := uniform(n)) else None
    if known and abs(known[0]) <= _EXACT_IN_EVERY_FLOAT:
        return x.op("power", x.like(known[0])).value
    # A float may be too coarse to tell an odd exponent from an even one.
    n = signed(n)
    power = abs(x).convert(DType.f64).op("power", n.convert(DType.f64)).convert(x.dtype)
    return (n & 1).equals(1).select(copy_sign(power, x), power).value


def _counting(count: Function) -> Reader:
    return lambda site: apply(count, *operands(site, 1, Kind.INTEGER)).value


_ALIKE = """
acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log1p log2
rsqrt sin sinh sqrt tan tanh
"""
_UNARY: dict[str, Function] = {
    **{name: name for name in _ALIKE.split()},
    "absf": "abs",
    "round": "round_nearest_afz",
    "roundeven": "round_nearest_even",
    "trunc": truncate,
    "log10": partial(logarithm, 10),
    "isnan": Tensor.is_nan,
    "isinf": "is_inf",
    "isfinite": "is_finite",
}
_OPS: dict[str, Reader] = {
    **{name: on_floats(function) for name, function in _UNARY.items()},
    "atan2": on_floats("atan2", 2),
    "powf": on_floats("power", 2),
    "copysign": on_floats(copy_sign, 2),
    "clampf": on_floats(lambda x, low, high: low.op("clamp", x, high), 3),
    "fma": on_floats("fma", 3),
    "fpowi": _integer_power,
    "ipowi": on_integers("power"),
    "absi": on_integers("abs", 1),
    "ctpop": _counting("popcnt"),
    "ctlz": _counting("count_leading_zeros"),
    "cttz": _counting(lambda x: (~x & (x - 1)).op("popcnt")),
}
READERS = {f"math.{name}": reader for name, reader in _OPS.items()}
