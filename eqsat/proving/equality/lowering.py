"""Simplifies an element under what is known of its indices.

Arithmetic on iotas that cannot wrap becomes arithmetic on indices, a mask becomes a condition on
them, and a branch that cannot be taken goes.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

from eqsat.ir.types import DType
from eqsat.proving.semantics.constants import is_held
from eqsat.proving.semantics.tensor import (
    INTEGERS,
    apply,
    bound_by,
    is_applied,
    is_literal,
    literal,
    truth,
    value_of,
)
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import (
    Choice,
    Condition,
    Int,
    Shape,
    Term,
    at_most,
    both,
    children,
    conjuncts,
    digit,
    equal,
    in_range,
    known_in_range,
    most,
    negation,
    rebuilt,
    substituted,
    term,
    whole_part,
)

Given: TypeAlias = tuple[Condition, ...]
Ranges: TypeAlias = tuple[tuple[Term, Int], ...]

_ARITHMETIC: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "negate": operator.neg,
}
_COMPARISONS: dict[str, Any] = {
    "EQ": equal,
    "NE": lambda a, b: negation(equal(a, b)),
    "LT": lambda a, b: at_most(a + 1, b),
    "LE": at_most,
    "GT": lambda a, b: at_most(b + 1, a),
    "GE": lambda a, b: at_most(b, a),
}
_EXACT_IN_ANY_FLOAT = 256


def inside(given: Given, ranges: Ranges) -> Given:
    return (*given, *(part for each in ranges for part in conjuncts(known_in_range(*each))))


class Lowering:
    def __init__(self, path: Path, is_real: bool) -> None:
        self._path, self._is_real = path, is_real

    def cases(self, values: tuple[Term, ...], given: Given) -> Iterator[tuple[Any, Given]]:
        """The lowered values in each case of their conditions, with what holds in that case."""
        values = tuple(self.lowered(each, given) for each in self._path.resolved(values))
        if (condition := _open_condition(values, frozenset())) is None:
            yield values, given
            return
        if negation(condition) in given:
            raise Obstacle("the solver cannot tell the branches of an element apart")
        self._path.solver.spend(1)
        for side in (condition, negation(condition)):
            yield from self.cases(values, (*given, *conjuncts(side)))

    def lowered(self, x: Term, given: Given) -> Term:
        dtype, *args = x.args
        match x.op:
            case "read":
                return term("read", dtype, args[0], self.index(args[1], given))
            case "count" | "integer":
                value = self.index(args[0], given)
                is_exact = x.op == "integer" or self._holds(dtype, value, given, is_natural=True)
                return term("integer" if is_exact else "count", dtype, value)
            case "given":
                return term("given", dtype, *(self.lowered(each, given) for each in args))
            case "apply":
                operands = [self.lowered(each, given) for each in args[2]]
                return self._applied(dtype, args[0], args[1], operands, given)
            case "cases":
                return self._branches(x, given)
            case "fold":
                return self._folded(x, given)
            case "in order":
                is_free = self._is_real or self._path.is_surely(dtype, INTEGERS)
                return self.lowered(args[0], given) if is_free else x
            case "matrix":
                ranges = tuple(zip(args[0], args[1], strict=True))
                return term(*("matrix", *x.args[:3]), self.lowered(args[2], inside(given, ranges)))
            case "entry":
                return self._entry(x, given)
        return x

    def index(self, value: Any, given: Given) -> Any:
        """Indices or conditions, without the divisions of reshapes that undo one another."""
        if type(value) is tuple:
            return tuple([self.index(each, given) for each in value])
        if type(value) is not Term or "digit" not in value.ops:
            return value
        if value.op == "index":
            return rebuilt("index", (self.lowered(value.args[0], given),))
        args = self.index(value.args, given)
        if value.op == "digit":
            return self._digit(args[0], args[1], args[2], given)
        return rebuilt(value.op, args)

    def _digit(self, offset: Int, shape: Shape, axis: int, given: Given) -> Int:
        if len(shape) > 1 and shape[-1] != 0:
            last = offset - (rest := whole_part(offset, shape[-1])) * shape[-1]
            if self._path.implies(in_range(last, shape[-1]), given):
                return (
                    last if axis == len(shape) - 1 else self._digit(rest, shape[:-1], axis, given)
                )
        return digit(offset, shape, axis)

    def _holds(self, dtype: Choice, value: Int, given: Given, is_natural: bool = False) -> bool:
        path = self._path
        if DType.i1 in path.options(dtype):
            return False
        if is_natural or not path.is_surely(dtype, INTEGERS):
            return path.implies(in_range(value, most(dtype) + 1), given)
        return path.implies(is_held(path, value, dtype), given)

    def _integer(self, x: Term) -> Int | None:
        """The integer that `x` is exactly, if it is known."""
        if x.op == "integer":
            return x.args[1]
        if x.op == "literal" and type(value := value_of(x)) is int:
            is_exact = abs(value) <= _EXACT_IN_ANY_FLOAT or self._path.is_surely(
                x.args[0], INTEGERS
            )
            return value if is_exact else None
        return None

    def _applied(
        self, dtype: Choice, op: Choice, attributes: Any, xs: list[Term], given: Given
    ) -> Term:
        path, first = self._path, xs[0]
        if op in ("convert", "bitcast") and path.resolved(first.args[0]) == path.resolved(dtype):
            return first
        if op == "bitcast" and is_applied(first, "bitcast"):
            return self._applied(dtype, op, attributes, list(first.args[3]), given)
        if op == "bitcast" and self._is_real:
            raise Obstacle("a real number has no bits")
        if op in ("select", "convert"):
            if first.op == "cases":
                return self._of_branches(dtype, op, xs, given)
            if first.op == "literal" and (is_literal(first, 0) or is_literal(first, 1)):
                is_true = is_literal(first, 1)
                return xs[2 - is_true] if op == "select" else literal(dtype, int(is_true))
        values = [self._integer(x) for x in xs]
        if None not in values and any(x.op == "integer" for x in xs):
            if op == "compare" and attributes[1] == "partial":
                condition = _COMPARISONS[path.pick(attributes[0])](*values)
                mask = term("cases", dtype, ((condition, truth(True)),), truth(False))
                return self._branches(mask, given)
            if op == "convert" or (op in _ARITHMETIC and path.is_surely(dtype, INTEGERS)):
                value = values[0] if op == "convert" else _ARITHMETIC[op](*values)
                if self._holds(dtype, value, given):
                    return term("integer", dtype, value)
        return apply(op, dtype, *xs, attributes=attributes)

    def _of_branches(self, dtype: Choice, op: str, xs: list[Term], given: Given) -> Term:
        def applied(value: Term) -> Term:
            return self._applied(dtype, op, (), [value, *xs[1:]], given)

        _, branches, default = xs[0].args
        branches = tuple((condition, applied(value)) for condition, value in branches)
        return term("cases", dtype, branches, default and applied(default))

    def _branches(self, x: Term, given: Given) -> Term:
        implies, (dtype, branches, default) = self._path.implies, x.args
        left = []
        for whole, value in branches:
            if (whole := self.index(whole, given)) is False or negation(whole) in given:
                continue
            condition = both(*(each for each in conjuncts(whole) if not implies(each, given)))
            if condition is True:
                return self.lowered(value, given)
            if not implies(negation(condition), given):
                left.append((condition, value))
        if not left or (default is None and len(left) == 1):
            return self.lowered(default or (left or branches)[0][1], given)
        branches = tuple((c, self.lowered(value, (*given, *conjuncts(c)))) for c, value in left)
        otherwise = (*given, *(negation(condition) for condition, _ in left))
        return term("cases", dtype, branches, default and self.lowered(default, otherwise))

    def _folded(self, x: Term, given: Given) -> Term:
        dtype, kind, init, ranges, body = x.args
        init = self.lowered(init, given)
        if any(extent == 0 for _, extent in ranges):
            return init
        body = substituted(body, {index: 0 for index, extent in ranges if extent == 1})
        ranges = tuple(each for each in ranges if each[1] != 1)
        body = self.lowered(body, inside(given, ranges))
        if not ranges and kind != "dot":
            return apply(kind, dtype, init, body)
        return term("fold", dtype, kind, init, ranges, body)

    def _entry(self, x: Term, given: Given) -> Term:
        dtype, op, attributes, matrices, index = x.args
        matrices = tuple(self.lowered(each, given) for each in matrices)
        return term("entry", dtype, op, attributes, matrices, self.index(index, given))


def _open_condition(value: Any, bound: frozenset[Term]) -> Term | None:
    """The first condition of a branch that no bound index occurs in."""
    for x in children(value):
        if "cases" not in x.ops or x.op in ("index", "in order"):
            continue
        if x.op == "cases":
            for condition, _ in x.args[1]:
                if bound.isdisjoint(condition.free):
                    found: Term = condition
                    return found
        if inner := _open_condition(x.args, bound.union(bound_by(x))):
            return inner
    return None
