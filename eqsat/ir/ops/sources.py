"""Ops without operands."""

from eqsat.errors import Error
from eqsat.ir.axes import check_axes
from eqsat.ir.literal import Literal
from eqsat.ir.ops.definition import Attribute, Op, Trait, element_type, integer, integers
from eqsat.ir.types import DType, Ints, TensorType


def _iota(shape: Ints, axis: int, dtype: DType) -> TensorType:
    check_axes("dimensions", [axis], len(shape))
    if dtype is DType.i1:
        raise Error("cannot count in i1")
    return TensorType(shape, dtype)


_TYPE = Attribute("type", "a tensor type", lambda value: isinstance(value, TensorType))
_VALUE = Attribute("value", "a constant", lambda value: isinstance(value, Literal))

OPS = [
    Op("parameter", None, 0, lambda index, type: type, (integer("index"), _TYPE), Trait.STRUCTURAL),
    Op("constant", "stablehlo.constant", 0, lambda value: value.type, (_VALUE,), Trait.STRUCTURAL),
    Op(
        "iota",
        "stablehlo.iota",
        0,
        _iota,
        (integers("shape"), integer("axis"), element_type("dtype")),
    ),
]
