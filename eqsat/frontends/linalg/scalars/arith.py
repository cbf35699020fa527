"""The arith dialect, on scalars and on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from eqsat.errors import Error
from eqsat.frontends.linalg.scalars.signless import (
    View,
    cast,
    ceil_divide,
    floor_divide,
    resized,
    signed,
    unsigned,
)
from eqsat.ir.building.derived import ignoring_nan
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.definition import common_type
from eqsat.ir.types import Ints, Kind
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.read.ops.shapes import check_assertion
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import TokenError

Function: TypeAlias = str | Callable[..., Tensor]  # an op of the IR, or a decomposition

# In the order of their numbers.
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def operands(site: OpContext, arity: int, kinds: Kind) -> list[Tensor]:
    """All of one type."""
    if (dtype := common_type(*site.operand_types(arity)).dtype).kind not in kinds:
        raise Error(f"is not defined on {dtype}")
    return site.tensors(arity)


def apply(function: Function, first: Tensor, *others: Tensor) -> Tensor:
    return first.op(function, *others) if isinstance(function, str) else function(first, *others)


def _take_rounding_mode(site: OpContext) -> None:
    if site.integer("roundingmode", default=0):
        raise Error("the only supported rounding mode is to_nearest_even")


def on_floats(function: Function, arity: int = 1) -> Reader:
    def read_op(site: OpContext) -> int:
        _take_rounding_mode(site)
        return apply(function, *operands(site, arity, Kind.FLOAT)).value

    return read_op


def on_integers(function: Function, arity: int = 2, view: View = signed) -> Reader:
    def read_op(site: OpContext) -> int:
        site.take("isExact", default=None)
        xs = operands(site, arity, Kind.BITS)
        return resized(apply(function, *map(view, xs)), xs[0].dtype).value

    return read_op


def _bitwise(op: str) -> Reader:
    return lambda site: apply(op, *operands(site, 2, Kind.BITS)).value


def _predicate(site: OpContext, names: Sequence[str]) -> str:
    given = site.take("predicate", positional=True)
    if given in names:
        return str(given)
    if isinstance(given, str) and given.isalpha():
        raise TokenError(site.operation.token, f"unknown predicate '{given}'")
    if not 0 <= (number := read.integer(given)) < len(names):
        raise Error(f"there is no predicate {number}")
    return names[number]


def _compare_integers(site: OpContext) -> int:
    name = _predicate(site, _INTEGER_PREDICATES)
    x, y = operands(site, 2, Kind.BITS)
    if view := {"s": signed, "u": unsigned}.get(name[0]):
        x, y = view(x), view(y)
    return x.op("compare", y, direction=name[-2:].upper()).value


def _compare_floats(site: OpContext) -> int:
    number = _FLOAT_PREDICATES.index(_predicate(site, _FLOAT_PREDICATES))
    x, y = operands(site, 2, Kind.FLOAT)
    ordered = (
        lambda: x.full(False, x.shape, site.dtype),
        lambda: x.equals(y),
        lambda: x > y,
        lambda: x >= y,
        lambda: x < y,
        lambda: x <= y,
        lambda: (x < y) | (x > y),
        lambda: x.equals(x) & y.equals(y),
    )
    if number < len(ordered):
        return ordered[number]().value
    # Each of the others holds where an ordered one does not: `ugt` is not `ole`.
    return (~ordered[(6, 5, 4, 3, 2, 1, 7, 0)[number - len(ordered)]]()).value


def _select(site: OpContext) -> int:
    predicate, x, y = site.tensors(3)
    return x.like(predicate).op("select", x, y).value


def _cast(source: Kind, target: Kind, view: View = signed) -> Reader:
    def read_op(site: OpContext) -> int:
        site.take("nonNeg", default=None)
        _take_rounding_mode(site)
        (x,) = operands(site, 1, source)
        if site.dtype.kind not in target:
            raise Error(f"cannot give {site.dtype}")
        return cast(x, site.dtype, view).value

    return read_op


def bitcast(site: OpContext) -> int:
    (x,) = site.tensors(1)
    return x.value if x.dtype is site.dtype else site.add("bitcast", dtype=site.dtype)


def _assert(site: OpContext) -> Ints:
    """Native code cannot stop, so only what is known now is checked."""
    site.operand_types(1)
    if site.known_integers(site.operands[0]) is not None:
        return check_assertion(site)
    site.take("msg")
    return ()


_FLOAT: dict[str, Function] = {
    "addf": "add",
    "subf": "subtract",
    "mulf": "multiply",
    "divf": "divide",
    "remf": "remainder",
    "maximumf": "maximum",
    "minimumf": "minimum",
    "maxnumf": partial(ignoring_nan, "maximum"),
    "minnumf": partial(ignoring_nan, "minimum"),
}
_SIGNED: dict[str, Function] = {
    "addi": "add",
    "subi": "subtract",
    "muli": "multiply",
    "divsi": "divide",
    "remsi": "remainder",
    "floordivsi": floor_divide,
    "ceildivsi": ceil_divide,
    "maxsi": "maximum",
    "minsi": "minimum",
    "shli": "shift_left",
    "shrsi": "shift_right_arithmetic",
    "shrui": "shift_right_logical",
}
_UNSIGNED: dict[str, Function] = {
    "divui": "divide",
    "remui": "remainder",
    "ceildivui": ceil_divide,
    "maxui": "maximum",
    "minui": "minimum",
}
_OPS: dict[str, Reader] = {
    **{name: on_floats(function, 2) for name, function in _FLOAT.items()},
    **{name: on_integers(function) for name, function in _SIGNED.items()},
    **{name: on_integers(function, view=unsigned) for name, function in _UNSIGNED.items()},
    **{f"{op}i": _bitwise(op) for op in ("and", "or", "xor")},
    **dict.fromkeys(["extf", "truncf", "convertf"], _cast(Kind.FLOAT, Kind.FLOAT)),
    **dict.fromkeys(["extsi", "trunci", "index_cast"], _cast(Kind.BITS, Kind.BITS)),
    **dict.fromkeys(["extui", "index_castui"], _cast(Kind.BITS, Kind.BITS, unsigned)),
    "sitofp": _cast(Kind.BITS, Kind.FLOAT),
    "uitofp": _cast(Kind.BITS, Kind.FLOAT, unsigned),
    "fptosi": _cast(Kind.FLOAT, Kind.BITS),
    "fptoui": _cast(Kind.FLOAT, Kind.BITS, unsigned),
    "bitcast": bitcast,
    "negf": on_floats("negate"),
    "cmpi": _compare_integers,
    "cmpf": _compare_floats,
    "select": _select,
}
READERS = {f"arith.{name}": reader for name, reader in _OPS.items()} | {"cf.assert": _assert}
