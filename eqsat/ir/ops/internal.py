"""Ops that no text has. They exist only within saturation or on the way to native code."""

from __future__ import annotations

from collections.abc import Callable

from eqsat.ir.graph import Attrs, Node
from eqsat.ir.ops.definition import REGIONS, Attribute, Op, Trait, element_type, integer, integers
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, OpaqueType, TensorType, TupleType, Type, parts_of

TURN = OpaqueType.spelled("!eqsat.turn")


def _effect(*operands: TensorType, node: Node) -> TupleType:
    """`node` with one more result, which the next effect takes as one more operand."""
    return TupleType((*parts_of(node.type), TURN))


def _windows(x: TensorType, axes: Ints, window: Ints, stride: Ints, dilation: Ints) -> TensorType:
    """Each of `axes` counts the window's places, and gets a new last axis that runs within it."""
    shape = list(x.shape)
    for axis, span, step in zip(axes, map(dilated, window, dilation), stride, strict=True):
        shape[axis] = len(range(0, shape[axis] - span + 1, step))
    return x.with_shape((*shape, *window))


def _cumulate(*operands: TensorType, stored: DType | None, **_: object) -> TupleType:
    """A `reduce_with` along one axis that keeps each partial result, as `stored` if that is given.

    An initial value is a scalar, or has an element for each row.
    """
    return TupleType(tuple(x.with_dtype(stored or x.dtype) for x in operands[: len(operands) // 2]))


def _long_sort(*rows: TensorType, **_: object) -> TupleType:
    """The sorted rows, and scratch memory: copies, a digit of each key, and counts of digits."""
    counts = TensorType((64, 256), DType.ui64)  # for each piece of the row, and each digit
    return TupleType((*rows, *rows, rows[0].with_dtype(DType.ui8), counts))


def _alias(x: TensorType, shape: Ints, dtype: DType) -> TensorType:
    """The same memory under another type."""
    result = TensorType(shape, dtype)
    assert result.bytes == x.bytes
    return result


def _complex_function(*parts: TensorType, function: str, part: int) -> TensorType:
    """The real (0) or imaginary (1) part of a function of the C library, from parts in f64."""
    return parts[0]


def _matrix_kernel(
    *operands: TensorType, outputs: tuple[TensorType, ...], updated: int = 0, **_: object
) -> TupleType:
    """A routine on matrices. Its first `updated` operands become results, before `outputs`."""
    return TupleType((*operands[:updated], *outputs))


def _op(
    name: str,
    arity: int | None,
    infer: Callable[..., Type],
    *attributes: Attribute,
    traits: Trait = Trait.NONE,
) -> Op:
    return Op(name, None, arity, infer, attributes, traits | Trait.STRUCTURAL)


_NODE = Attribute("node", "a node", lambda value: isinstance(value, Node))
_STORED = Attribute("stored", "a type", lambda value: isinstance(value, DType | None))
_FUNCTION = Attribute("function", "a name", lambda value: isinstance(value, str))
_ROUTINE = (
    Attribute("routine", "a name", lambda value: isinstance(value, str)),
    Attribute("options", "attributes", lambda value: isinstance(value, Attrs)),
    Attribute("steps", "a count of multiply-adds", lambda value: value >= 0),
    Attribute("outputs", "types", lambda value: isinstance(value, tuple)),
)

OPS = [
    _op("effect", None, _effect, _NODE, traits=Trait.CARRIER),
    _op("windows", 1, _windows, *map(integers, ("axes", "window", "stride", "dilation"))),
    _op("cumulate", None, _cumulate, integer("axis"), _STORED, REGIONS),
    _op("long_sort", None, _long_sort, integer("axis"), REGIONS),
    _op("alias", 1, _alias, integers("shape"), element_type("dtype")),
    _op("complex_function", None, _complex_function, _FUNCTION, integer("part")),
    _op("fourier", None, _matrix_kernel, *_ROUTINE),
    _op("small_matrices", None, _matrix_kernel, *_ROUTINE),
    _op("lapack", None, _matrix_kernel, *_ROUTINE, integer("updated")),
]
