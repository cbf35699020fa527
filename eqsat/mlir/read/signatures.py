"""Spells out the types that an op's pretty form leaves implied."""

from __future__ import annotations

from collections.abc import Callable

from lark import Token

from eqsat.errors import Error, count
from eqsat.mlir.read.names import is_later_op
from eqsat.mlir.syntax.tree import Operation
from eqsat.mlir.syntax.types import element_of, predicate_of

Types = tuple[list[str], list[str]]  # of the operands and of the results
# In other dialects there is no telling whose type a lone one after the colon is.
_UNIFORM_DIALECTS = ("stablehlo.", "chlo.", "mhlo.", "sdy.", "arith.", "math.")


def _comparison(types: list[str], _: int) -> Types:
    return types * 2, [predicate_of(types[0])]


def _results_only(types: list[str], _: int) -> Types:
    return [], types


def _uniform(types: list[str], operands: int) -> Types:
    """The last type stands for all the rest."""
    if len(types) > max(1, operands):
        raise Error("has too many types")
    return (types + types[-1:] * operands)[:operands], types[-1:]


# From the types that are written and the number of operands.
_IMPLIED: dict[str, Callable[[list[str], int], Types]] = {
    "stablehlo.tuple": _results_only,
    "stablehlo.complex": _results_only,
    "stablehlo.optimization_barrier": lambda types, _: (types, types),
    "sdy.sharding_group": lambda types, _: (types, []),
    "arith.cmpi": _comparison,
    "arith.cmpf": _comparison,
    "arith.select": lambda types, _: ([*["i1", *types][-2:], types[-1]], types[-1:]),
    "tensor.dim": lambda types, _: ([*types, "index"], ["index"]),
    "tensor.extract": lambda types, n: (types + ["index"] * (n - 1), [element_of(types[0])]),
    "tensor.from_elements": lambda types, n: ([element_of(types[0])] * n, types),
    "shape.const_shape": _results_only,
    "shape.const_witness": lambda *_: ([], ["!shape.witness"]),
    "shape.cstr_broadcastable": lambda types, _: (types, ["!shape.witness"]),
    "shape.cstr_eq": lambda types, _: (types, ["!shape.witness"]),
    "shape.assuming": _results_only,
    "cf.assert": lambda *_: (["i1"], []),
}


def _guessed(operation: Operation) -> tuple[list[Token], list[Token]] | None:
    """By StableHLO's habit, the first type is the first operand's and the last are the results'."""
    types, results = operation.signature.results, sum(size for _, size in operation.results)
    return (types[:1], types[len(types) - results :]) if results <= len(types) else None


def types_of(operation: Operation) -> tuple[list[Token], list[Token]] | None:
    """Those of the operands, if the text gives any, and of the results. None if nobody can tell."""
    written, number = operation.signature, len(operation.operands)
    if written.operands is not None:
        if len(written.operands) != number:
            raise Error(
                f"has {count(number, 'operand')} but {count(len(written.operands), 'type')}"
            )
        return written.operands, written.results
    if operation.name not in _IMPLIED and not operation.name.startswith(_UNIFORM_DIALECTS):
        return None
    if is_later_op(operation.name):
        return _guessed(operation)
    operands, results = _IMPLIED.get(operation.name, _uniform)(list(written.results), number)

    def tokens(types: list[str]) -> list[Token]:
        return [t if isinstance(t, Token) else operation.token.update(value=t) for t in types]

    return tokens(operands), tokens(results)
