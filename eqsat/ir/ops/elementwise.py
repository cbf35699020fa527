"""Ops that compute each result element from the operand elements at the same index."""

from collections.abc import Callable

from eqsat.errors import Error
from eqsat.ir.ops.definition import Attribute, Op, Trait, common_type, element_type, integer, one_of
from eqsat.ir.types import DType, Kind, TensorType

DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")


def _op(
    name: str,
    arity: int,
    kinds: Kind,
    mlir: str | None = None,
    traits: Trait = Trait.NONE,
    result: Callable[[DType], DType] = lambda dtype: dtype,
) -> Op:
    def infer(*operands: TensorType) -> TensorType:
        type = common_type(*operands)
        if type.dtype.kind not in kinds:
            raise Error(f"is not defined on {type.dtype}")
        return type.with_dtype(result(type.dtype))

    return Op(name, mlir or f"stablehlo.{name}", arity, infer, (), traits | Trait.ELEMENTWISE)


def _compare(lhs: TensorType, rhs: TensorType, direction: str, order: str) -> TensorType:
    if order == "total" and not lhs.dtype.is_float:
        raise Error(f"a total order is for floats, not {lhs.dtype}")
    return common_type(lhs, rhs).with_dtype(DType.i1)


def _select(predicate: TensorType, on_true: TensorType, on_false: TensorType) -> TensorType:
    if predicate != (expected := on_true.with_dtype(DType.i1)):
        raise Error(f"the predicate must be {expected}, got {predicate}")
    return common_type(on_true, on_false)


def _bitcast(x: TensorType, dtype: DType) -> TensorType:
    if dtype.bits != x.dtype.bits or dtype.is_complex != x.dtype.is_complex:
        raise Error(f"cannot read the bits of {x.dtype} as {dtype}")
    return x.with_dtype(dtype)


def _reduce_precision(x: TensorType, exponent_bits: int, mantissa_bits: int) -> TensorType:
    if not x.dtype.is_float:
        raise Error(f"is not defined on {x.dtype}")
    if exponent_bits < 1 or mantissa_bits < 0:
        raise Error(f"there is no format e{exponent_bits}m{mantissa_bits}")
    return x


def _boolean(_: DType) -> DType:
    return DType.i1


def _real(dtype: DType) -> DType:
    return dtype.real


_COMPARISON: tuple[Attribute, ...] = (
    one_of("direction", DIRECTIONS),
    one_of("order", ("partial", "total"), default="partial"),
)

OPS = [
    _op("negate", 1, Kind.NUMBER),
    _op("abs", 1, Kind.SIGNED | Kind.INEXACT, result=_real),
    _op("sign", 1, Kind.SIGNED | Kind.INEXACT),
    _op("not", 1, Kind.BITS),
    _op("popcnt", 1, Kind.INTEGER),
    _op("count_leading_zeros", 1, Kind.INTEGER),
    _op("real", 1, Kind.INEXACT, result=_real),
    _op("imag", 1, Kind.INEXACT, result=_real),
    _op("floor", 1, Kind.FLOAT),
    _op("ceil", 1, Kind.FLOAT),
    _op("round_nearest_even", 1, Kind.FLOAT),
    _op("round_nearest_afz", 1, Kind.FLOAT),
    _op("sqrt", 1, Kind.INEXACT),
    _op("rsqrt", 1, Kind.INEXACT),
    _op("cbrt", 1, Kind.INEXACT),
    _op("exp", 1, Kind.INEXACT, "stablehlo.exponential"),
    _op("exp2", 1, Kind.INEXACT),
    _op("expm1", 1, Kind.INEXACT, "stablehlo.exponential_minus_one"),
    _op("log", 1, Kind.INEXACT),
    _op("log2", 1, Kind.INEXACT),
    _op("log1p", 1, Kind.INEXACT, "stablehlo.log_plus_one"),
    _op("logistic", 1, Kind.INEXACT),
    _op("tanh", 1, Kind.INEXACT),
    _op("sin", 1, Kind.INEXACT, "stablehlo.sine"),
    _op("cos", 1, Kind.INEXACT, "stablehlo.cosine"),
    _op("tan", 1, Kind.INEXACT),
    _op("asin", 1, Kind.INEXACT, "chlo.asin"),
    _op("acos", 1, Kind.INEXACT, "chlo.acos"),
    _op("atan", 1, Kind.INEXACT, "chlo.atan"),
    _op("sinh", 1, Kind.INEXACT, "chlo.sinh"),
    _op("cosh", 1, Kind.INEXACT, "chlo.cosh"),
    _op("asinh", 1, Kind.INEXACT, "chlo.asinh"),
    _op("acosh", 1, Kind.INEXACT, "chlo.acosh"),
    _op("atanh", 1, Kind.INEXACT, "chlo.atanh"),
    _op("erf", 1, Kind.FLOAT, "chlo.erf"),
    _op("erfc", 1, Kind.FLOAT, "chlo.erfc"),
    _op("lgamma", 1, Kind.FLOAT, "chlo.lgamma"),
    _op("digamma", 1, Kind.FLOAT, "chlo.digamma"),
    _op("erf_inv", 1, Kind.FLOAT, "chlo.erf_inv"),
    _op("bessel_i1e", 1, Kind.FLOAT, "chlo.bessel_i1e"),
    _op("is_finite", 1, Kind.FLOAT, result=_boolean),
    _op("is_inf", 1, Kind.FLOAT, "chlo.is_inf", result=_boolean),
    _op("add", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("subtract", 2, Kind.NUMBER),
    _op("multiply", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("divide", 2, Kind.NUMBER),
    _op("remainder", 2, Kind.INTEGER | Kind.FLOAT),
    _op("power", 2, Kind.NUMBER),
    _op("atan2", 2, Kind.INEXACT),
    _op("maximum", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("minimum", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("and", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("or", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("xor", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("shift_left", 2, Kind.INTEGER),
    _op("shift_right_arithmetic", 2, Kind.INTEGER),
    _op("shift_right_logical", 2, Kind.INTEGER),
    _op("complex", 2, Kind.FLOAT, result=lambda dtype: dtype.complex),
    _op("next_after", 2, Kind.FLOAT, "chlo.next_after"),
    _op("polygamma", 2, Kind.FLOAT, "chlo.polygamma"),
    _op("zeta", 2, Kind.FLOAT, "chlo.zeta"),
    _op("clamp", 3, Kind.ANY),
    _op("fma", 3, Kind.FLOAT),
    Op("compare", "stablehlo.compare", 2, _compare, _COMPARISON, Trait.ELEMENTWISE),
    Op("select", "stablehlo.select", 3, _select, (), Trait.ELEMENTWISE),
    Op(
        "convert",
        "stablehlo.convert",
        1,
        TensorType.with_dtype,
        (element_type("dtype"),),
        Trait.ELEMENTWISE,
    ),
    Op(
        "bitcast",
        "stablehlo.bitcast_convert",
        1,
        _bitcast,
        (element_type("dtype"),),
        Trait.ELEMENTWISE,
    ),
    Op(
        "reduce_precision",
        "stablehlo.reduce_precision",
        1,
        _reduce_precision,
        (integer("exponent_bits"), integer("mantissa_bits")),
        Trait.ELEMENTWISE,
    ),
]
