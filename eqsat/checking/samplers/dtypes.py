"""Bounds on the element types in a pattern, so that few drafts start with a hopeless one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from eqsat.dsl.rewrite import Apply, Rewrite, Term, operands_of
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.types import DType, TensorType, as_tensor

ALL_DTYPES = frozenset(DType)
# How many operands of each op, at most, have the element type of its result.
_KEEP_DTYPE = {
    **dict.fromkeys(["transpose", "reshape", "broadcast", "slice", "reverse", "gather"], 1),
    **dict.fromkeys(["dynamic_slice", "scatter"], 1),
    **dict.fromkeys(["pad", "reduce", "reduce_window", "dynamic_update_slice", "solve"], 2),
    "concatenate": 32,
}


@cache
def _signatures(op: str, attrs: Attrs) -> dict[DType, DType]:
    """The result type of an elementwise op, for each type that all its operands may have."""
    found = {}
    for dtype in DType:
        with suppress(Error):
            operands = [TensorType((), dtype)] * (OPS[op].arity or 0)
            found[dtype] = as_tensor(OPS[op].result_type(operands, attrs)).dtype
    return found


def operand_dtypes(op: str, attrs: Attrs, result: DType) -> list[DType]:
    return [dtype for dtype, given in _signatures(op, attrs).items() if given is result]


@cache
def term_dtypes(rewrite: Rewrite, ops: tuple[tuple[str, str], ...]) -> dict[int, frozenset[DType]]:
    """By the `id` of each term of the patterns, with these ops for the family variables."""
    return {id(term): _of_term(term, dict(ops)) for term in rewrite.matched}


def _of_term(term: Term, ops: Mapping[str, str]) -> frozenset[DType]:
    possible = term.dtypes or ALL_DTYPES
    if not isinstance(term, Apply):
        return possible
    op, operands = ops.get(term.head, term.head), [_of_term(x, ops) for x in term.operands]
    if op == "compare":
        return possible & {DType.i1}
    stated = dict(term.attributes).get("dtype")
    if stated and stated.form is Form.NAME and stated.head in DType.__members__:
        return possible & {DType[stated.head]}
    if op == "select":
        return possible.intersection(*operands[1:])
    if op in ELEMENTWISE and not OPS[op].attributes:
        signatures = _signatures(op, Attrs({}))
        return possible & {signatures[t] for t in ALL_DTYPES.intersection(signatures, *operands)}
    return possible.intersection(*operands[: _KEEP_DTYPE.get(op, 0)])


def leaf_dtypes(rewrite: Rewrite) -> set[DType]:
    """Those that the annotations allow at some leaf of the pattern."""
    leaves = (term for term in rewrite.matched if not operands_of(term))
    return {dtype for term in leaves for dtype in term.dtypes or ALL_DTYPES}
