"""The ops of MLIR's own dialects with which torch-mlir computes sizes.

A scalar is read as a tensor of rank 0, and `index` as i64. On any other data they pass through.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from eqsat.errors import Error
from eqsat.ir.building.derived import broadcast_shapes
from eqsat.ir.building.tensor import stack
from eqsat.ir.literal import Literal
from eqsat.ir.signature.nests import leaves
from eqsat.ir.types import Ints, Kind, TensorType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.ops.layout import axis_of
from eqsat.mlir.syntax import attributes as read

_ARITHMETIC = {
    "addi": "add",
    "subi": "subtract",
    "muli": "multiply",
    "divsi": "divide",
    "remsi": "remainder",
    "maxsi": "maximum",
    "minsi": "minimum",
    "andi": "and",
    "ori": "or",
    "xori": "xor",
    "select": "select",
}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge")  # in the order of their numbers


def _constant(site: OpContext, values: int | Ints) -> int:
    return site.builder.constant(
        Literal(TensorType(np.shape(values), site.dtype), np.array(values))
    )


def _on_sizes(reader: Reader) -> Reader:
    """Makes it read only an op whose operands are all known integers."""

    def read_op(site: OpContext) -> int | Sequence[int]:
        if not all(map(site.block.constants.size_in, site.operands)):
            raise NotModelled
        return reader(site)

    return read_op


def _of_shapes(function: Callable[[list[Ints]], int | Ints]) -> Reader:
    return _on_sizes(lambda site: _constant(site, function(list(map(site.sizes, site.operands)))))


def _arithmetic(op: str) -> Reader:
    def read_op(site: OpContext) -> int:
        if op not in ("and", "or", "xor", "select"):
            _check_signed(site)
        return site.add(op)

    return read_op


def _check_signed(site: OpContext) -> None:
    """To arith, a true i1 is -1 and its sums wrap around, which is not so in the IR."""
    if any(site.builder.type(operand).dtype.kind is Kind.BOOL for operand in site.operands):
        raise NotModelled


def _compare(site: OpContext) -> int:
    given = site.take("predicate", positional=True)
    number = _PREDICATES.index(given) if given in _PREDICATES else None
    if number is None and not (isinstance(given, str) and given.isalpha()):
        number = read.integer(given)
    if number is None or not 0 <= number < len(_PREDICATES):
        raise NotModelled
    if _PREDICATES[number].startswith("s"):
        _check_signed(site)
    return site.add("compare", direction=_PREDICATES[number][-2:].upper())


def _convert(site: OpContext) -> int:
    (x,) = site.tensors(1)
    if x.dtype.kind is not Kind.SIGNED or site.dtype.kind is not Kind.SIGNED:
        raise NotModelled
    return x.convert(site.dtype).value


def _cast(site: OpContext) -> int:
    if site.operand_types(1)[0].dtype is not site.dtype:
        raise NotModelled
    return site.operands[0]


def _dim(site: OpContext) -> int:
    x, _ = site.operand_types(2)
    if len(axis := site.sizes(site.operands[1])) != 1:
        raise Error("needs one index")
    return _constant(site, x.shape[axis_of(x, axis[0])])


def _extract(site: OpContext) -> int:
    if not site.operands:
        raise Error("needs a tensor")
    x, *indices = site.tensors(len(site.operands))
    for index in (each for operand in indices for each in site.sizes(operand.value)):
        x = x.at(axis_of(x.type, 0), index)
    return x.value


def from_elements(site: OpContext) -> int:
    if not site.operands:
        return site.builder.constant(Literal(site.result.with_shape((0,)), 0))
    return stack(site.tensors(len(site.operands)), 0).reshape(*site.result.shape).value


def _equal(shapes: list[Ints]) -> bool:
    if len(set(shapes)) > 1:
        raise Error(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} differ")
    return True


def _assuming(site: OpContext) -> list[int]:
    """Its witness is checked where it is made."""
    if len(site.regions) != 1:
        raise Error("needs one region")
    return leaves(site.block.read_in_place(site.take_regions()[0]))


def check_assertion(site: OpContext) -> Ints:
    site.operand_types(1)
    message = read.unquote(site.take("msg"))
    if not all(site.sizes(site.operands[0])):
        raise Error(f"fails for these shapes: {message}")
    return ()


READERS: dict[str, Reader] = {
    **{f"arith.{name}": _on_sizes(_arithmetic(op)) for name, op in _ARITHMETIC.items()},
    **{f"arith.{name}": _on_sizes(_convert) for name in ("index_cast", "extsi", "trunci")},
    "arith.cmpi": _on_sizes(_compare),
    "tensor.cast": _cast,
    "tensor.dim": _dim,
    "tensor.extract": _on_sizes(_extract),
    "tensor.from_elements": _on_sizes(from_elements),
    "shape.shape_of": lambda site: _constant(site, site.operand_types(1)[0].shape),
    "shape.const_shape": lambda site: _constant(
        site, read.integers(site.take("shape", positional=True, default=()))
    ),
    "shape.const_witness": lambda site: _constant(
        site, read.boolean(site.take("passing", positional=True))
    ),
    "shape.get_extent": _on_sizes(_extract),
    "shape.broadcast": _of_shapes(broadcast_shapes),
    "shape.num_elements": _of_shapes(lambda shapes: math.prod(map(math.prod, shapes))),
    "shape.cstr_broadcastable": _of_shapes(lambda shapes: broadcast_shapes(shapes) is not None),
    "shape.cstr_eq": _of_shapes(_equal),
    "shape.assuming": _assuming,
    "cf.assert": _on_sizes(check_assertion),
}
