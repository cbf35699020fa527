"""Over the reals, the right side must have a value wherever the left side has one.

Both are broken down into demands: that a factor is not zero, that a matrix is invertible, or that
some other function is applied within its domain. Each on the right must be one of the left's.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.lowering import Given, Ranges, inside
from eqsat.proving.equality.matrices import Algebra
from eqsat.proving.equality.sums import Summand
from eqsat.proving.scalars.reals import is_partial, may_be_undefined
from eqsat.proving.semantics.matrices import element_of, transposed
from eqsat.proving.semantics.tensor import INEXACT, bare, bound_by, is_applied
from eqsat.proving.symbolic.terms import (
    Term,
    at_most,
    both,
    children,
    conjuncts,
    in_order,
    in_range,
    substituted,
    symbols,
    term,
)

_MOST_BOUND_INDICES = 3


class Demand(NamedTuple):
    kind: str  # "nonzero", "invertible" or "defined"
    subject: Term
    ranges: Ranges  # it is for each value of these indices
    given: Given


class Definedness:
    def __init__(self, algebra: Algebra, left: Term | None, given: Given) -> None:
        self._algebra, self._left, self._given = algebra, left, given
        self._met: list[Demand] | None = None

    def is_defined(self, x: Term) -> bool:
        return all(map(self._is_met, self._demands(x, (), self._given, is_known=False)))

    def is_invertible(self, a: Term, given: Given) -> bool:
        return all(map(self._is_met, self._invertible(a, (), given)))

    def _demands(self, x: Term, ranges: Ranges, given: Given, is_known: bool) -> Iterator[Demand]:
        """If `x` is known to have a value, only the demands that follow from that."""
        algebra, x = self._algebra, bare(x)
        if not may_be_undefined(x):
            return
        if x.op in ("fold", "matrix"):
            if x.op == "fold":
                yield from self._demands(x.args[2], ranges, given, is_known)
                inner, body = algebra.sums.opened(x)
            else:
                inner = tuple((algebra.path.fresh(), extent) for extent in x.args[2])
                body = element_of(x, inner[0][0], inner[1][0])
            yield from self._demands(body, ranges + inner, inside(given, inner), is_known)
        elif x.op == "cases":
            for condition, value in () if is_known else (*x.args[1], (True, x.args[2])):
                if value is not None:
                    yield from self._demands(value, ranges, (*given, *conjuncts(condition)), False)
        elif x.op in ("apply", "entry"):
            operands = x.args[3][:1] if is_known and is_applied(x, "select") else x.args[3]
            for operand in operands:
                yield from self._demands(operand, ranges, given, is_known)
            yield from self._own(x, ranges, given, is_known)

    def _own(self, x: Term, ranges: Ranges, given: Given, is_known: bool) -> Iterator[Demand]:
        algebra, (dtype, op, attributes, operands) = self._algebra, x.args[:4]
        first = bare(operands[0])
        if not is_partial(op):
            return
        if x.op == "entry":
            is_inverting = op in ("matrix_inverse", "log_determinant")
            if system := operands[0] if is_inverting else algebra.system(x, given):
                # A solve inverts its matrix, however few columns it has.
                columns = symbols(x.args[4]) - system.free
                ranges = tuple(each for each in ranges if each[0] not in columns)
                yield from self._invertible(system, ranges, given)
            else:
                yield Demand(
                    "defined", term("entry", dtype, op, attributes, operands, ()), ranges, given
                )
        elif op == "divide":
            if algebra.path.is_among(dtype, INEXACT):
                yield from self._nonzero(operands[1], ranges, given)
        elif op == "log" and is_applied(first, "abs"):
            yield from self._nonzero(first.args[3][0], ranges, given)
        else:
            yield Demand("defined", x, ranges, given)
            if op == "log" and is_known:
                yield from self._nonzero(first, ranges, given)

    def _nonzero(self, x: Term, ranges: Ranges, given: Given) -> Iterator[Demand]:
        algebra = self._algebra
        if is_applied(x := bare(x), "determinant"):
            yield from self._invertible(x.args[3][0], ranges, given)
            return
        match algebra.sums.summands(algebra.lowering.lowered(x, given), given):
            case [Summand(_, factors, (), ())]:
                yield from (Demand("nonzero", factor, ranges, given) for factor, _ in factors)
            case _:
                yield Demand("nonzero", term("whole", x.args[0], x), ranges, given)

    def _invertible(self, a: Term, ranges: Ranges, given: Given) -> Iterator[Demand]:
        algebra = self._algebra
        opened = algebra.opened(a, given)
        if algebra.has(opened, "invertible") or algebra.has(opened, "orthogonal"):
            return
        if not algebra.is_real:
            yield Demand("invertible", a, ranges, given)
        elif algebra.is_triangular(opened):
            inner = ((opened.row, opened.extents[0]),)
            diagonal = element_of(a, opened.row, opened.row)
            yield from self._nonzero(diagonal, ranges + inner, inside(given, inner))
        elif parts := algebra.form(opened).parts:
            algebra.use(Axiom.matrix_properties)
            for part in parts:
                yield from self._invertible(part, ranges, given)
        else:
            yield Demand("invertible", a, ranges, given)

    def _is_met(self, demand: Demand) -> bool:
        algebra, subject = self._algebra, demand.subject
        if demand.kind == "nonzero":
            if "nonzero" in algebra.properties(subject):
                return True
            is_factor = is_applied(subject, "cholesky", "shifted_cholesky")
            if is_factor and subject.args[4][0] == subject.args[4][1]:
                algebra.use(Axiom.factorizations)
                return True
        if self._met is None:
            left = self._left if algebra.is_real else None
            self._met = list(self._demands(left, (), self._given, is_known=True)) if left else []
        is_void = not algebra.path.is_possible(demand.given)
        return is_void or any(self._covers(each, demand) for each in self._met)

    def _covers(self, known: Demand, wanted: Demand) -> bool:
        """Whether `wanted` is `known` at some values of its bound indices."""
        path, congruence = self._algebra.path, self._algebra.congruence
        used = [each for each in known.ranges if each[0] in known.subject.free]
        is_present = both(*(at_most(1, n) for i, n in known.ranges if (i, n) not in used))
        if known.kind != wanted.kind or len(used) > _MOST_BOUND_INDICES:
            return False
        if not path.implies(is_present, wanted.given):
            return False
        for values in product([*_indices(wanted.subject), 0], repeat=len(used)):
            pairs = list(zip(used, values, strict=True))
            if not path.implies(both(*(in_range(v, n) for (_, n), v in pairs)), wanted.given):
                continue
            subject = substituted(known.subject, {index: value for (index, _), value in pairs})
            if known.kind != "invertible":
                if congruence.are_alike(subject, wanted.subject, wanted.given):
                    return True
            elif any(
                congruence.are_same_matrix(each, wanted.subject, wanted.given)
                for each in (subject, transposed(subject))
            ):
                return True
        return False


def _indices(x: Term, bound: frozenset[Term] = frozenset()) -> tuple[Term, ...]:
    """The positions that `x` reads at, but for those that it binds itself."""
    if x.op == "read":
        return in_order({each for each in children(x.args[2]) if bound.isdisjoint(each.free)})
    bound = bound.union(bound_by(x))
    return in_order({i for each in children(x.args) for i in _indices(each, bound)})
