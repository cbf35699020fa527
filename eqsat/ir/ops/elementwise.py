"""Ops that compute each result element from the operand elements at the same index."""

from eqsat.errors import Error
from eqsat.ir.definition import Attribute, Op, Trait, element_type, one_of
from eqsat.ir.types import DType, Kind, TensorType

DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")


def _common(first: TensorType, *others: TensorType) -> TensorType:
    for other in others:
        if other != first:
            raise Error(f"operands must have one type, got {first} and {other}")
    return first


def _op(
    name: str,
    arity: int,
    kinds: Kind,
    mlir: str | None = None,
    traits: Trait = Trait.NONE,
    result: DType | None = None,
) -> Op:
    def infer(*operands: TensorType) -> TensorType:
        type = _common(*operands)
        if type.dtype.kind not in kinds:
            raise Error(f"is not defined on {type.dtype}")
        return type.with_dtype(result) if result else type

    return Op(name, mlir or f"stablehlo.{name}", arity, infer, (), traits | Trait.ELEMENTWISE)


def _compare(lhs: TensorType, rhs: TensorType, direction: str, order: str) -> TensorType:
    if order == "total" and not lhs.dtype.is_float:
        raise Error(f"a total order is for floats, not {lhs.dtype}")
    return _common(lhs, rhs).with_dtype(DType.i1)


def _select(predicate: TensorType, on_true: TensorType, on_false: TensorType) -> TensorType:
    if predicate != (expected := on_true.with_dtype(DType.i1)):
        raise Error(f"the predicate must be {expected}, got {predicate}")
    return _common(on_true, on_false)


_COMPARISON: tuple[Attribute, ...] = (
    one_of("direction", DIRECTIONS),
    one_of("order", ("partial", "total"), default="partial"),
)

OPS = [
    _op("negate", 1, Kind.NUMBER),
    _op("abs", 1, Kind.SIGNED | Kind.FLOAT),
    _op("sign", 1, Kind.SIGNED | Kind.FLOAT),
    _op("not", 1, Kind.BITS),
    _op("floor", 1, Kind.FLOAT),
    _op("ceil", 1, Kind.FLOAT),
    _op("round_nearest_even", 1, Kind.FLOAT),
    _op("sqrt", 1, Kind.FLOAT),
    _op("rsqrt", 1, Kind.FLOAT),
    _op("cbrt", 1, Kind.FLOAT),
    _op("exp", 1, Kind.FLOAT, "stablehlo.exponential"),
    _op("expm1", 1, Kind.FLOAT, "stablehlo.exponential_minus_one"),
    _op("log", 1, Kind.FLOAT),
    _op("log1p", 1, Kind.FLOAT, "stablehlo.log_plus_one"),
    _op("logistic", 1, Kind.FLOAT),
    _op("tanh", 1, Kind.FLOAT),
    _op("sin", 1, Kind.FLOAT, "stablehlo.sine"),
    _op("cos", 1, Kind.FLOAT, "stablehlo.cosine"),
    _op("tan", 1, Kind.FLOAT),
    _op("erf", 1, Kind.FLOAT, "chlo.erf"),
    _op("erfc", 1, Kind.FLOAT, "chlo.erfc"),
    _op("lgamma", 1, Kind.FLOAT, "chlo.lgamma"),
    _op("is_finite", 1, Kind.FLOAT, result=DType.i1),
    _op("is_inf", 1, Kind.FLOAT, "chlo.is_inf", result=DType.i1),
    _op("add", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("subtract", 2, Kind.NUMBER),
    _op("multiply", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("divide", 2, Kind.NUMBER),
    _op("remainder", 2, Kind.NUMBER),
    _op("power", 2, Kind.NUMBER),
    _op("atan2", 2, Kind.FLOAT),
    _op("maximum", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("minimum", 2, Kind.ANY, traits=Trait.COMMUTATIVE),
    _op("and", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("or", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("xor", 2, Kind.BITS, traits=Trait.COMMUTATIVE),
    _op("clamp", 3, Kind.ANY),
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
]
