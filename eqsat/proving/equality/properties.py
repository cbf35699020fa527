"""Shows the properties that are about a whole matrix, from the form of its element."""

from __future__ import annotations

from collections.abc import Iterator

from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.definedness import Definedness
from eqsat.proving.equality.lowering import Given, Ranges
from eqsat.proving.equality.matrices import Algebra, Opened
from eqsat.proving.equality.sums import Summand
from eqsat.proving.semantics.tensor import FLOATS, is_applied
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import Term, both, equal, substituted, symbols

# Each with the result that has orthonormal columns.
_ORTHOGONAL_FACTORS = {("qr", 0), ("eigh", 1), ("svd", 0)}


class Properties:
    def __init__(self, algebra: Algebra, definedness: Definedness) -> None:
        self._algebra, self._definedness, self._path = algebra, definedness, algebra.path

    def has(self, a: Term, property: str, given: Given) -> bool:
        self._algebra.use(Axiom.matrix_properties)
        opened = self._algebra.opened(a, given)
        match property:
            case "symmetric":
                return self._algebra.has(opened, property)
            case "invertible":
                return self._definedness.is_invertible(a, given)
            case "semidefinite":
                return self._is_semidefinite(opened)
            case "positive_definite":
                return self._is_semidefinite(opened) and any(
                    self._definedness.is_invertible(part, given)
                    for part in (
                        [a] if len(opened.summands) == 1 else map(opened.matrix, opened.summands)
                    )
                )
            case "orthogonal":
                return self._is_orthogonal(opened, given)
            case "permutation":
                return self._is_permutation(opened, given)
        raise Obstacle(f"the property '{property}' is not encoded")

    def _is_square(self, a: Opened) -> bool:
        return self._path.implies(equal(*a.extents), a.given)

    def _of_all_parts(self, a: Opened, property: str, given: Given) -> bool:
        parts = self._algebra.form(a).parts if self._algebra.is_real and self._is_square(a) else ()
        return bool(parts) and all(self.has(part, property, given) for part in parts)

    def _is_orthogonal(self, a: Opened, given: Given) -> bool:
        algebra = self._algebra
        whole = algebra.whole(a)
        if whole and "orthogonal" in algebra.properties(whole.factor):
            # The rows of a square one are orthonormal too, though rounding may differ there.
            return not whole.is_transposed or (algebra.is_real and self._is_square(a))
        return algebra.is_real and (
            self._is_factor(a) or self._of_all_parts(a, "orthogonal", given)
        )

    def _is_factor(self, a: Opened) -> bool:
        """Whether it is the first columns of an orthogonal factor, with all their rows."""
        match a.summands:
            case [Summand(1, ((x, 1),), (), ())] if is_applied(x, "qr", "eigh", "svd"):
                dtype, op, (result, _), (operand,), index = x.args
            case _:
                return False
        if index != (a.row, a.column) or {a.row, a.column} & operand.free:
            return False
        self._algebra.use(Axiom.factorizations)
        is_right = (op, result) == ("svd", 2)
        rows = operand.args[2][is_right]
        is_whole = self._path.implies(equal(rows, a.extents[0]), a.given)
        is_known = is_right or (op, result) in _ORTHOGONAL_FACTORS
        return is_known and is_whole and self._path.is_surely(dtype, FLOATS)

    def _is_permutation(self, a: Opened, given: Given) -> bool:
        if whole := self._algebra.whole(a, may_be_reversed=True):
            return "permutation" in self._algebra.properties(whole.factor)
        match a.summands:
            case [Summand(1, (), (), conditions)] if conditions:
                on_diagonal, implies = equal(a.row, a.column), self._path.implies
                return implies(on_diagonal, (*a.given, *conditions)) and implies(
                    both(*conditions), (*a.given, on_diagonal)
                )
        return self._of_all_parts(a, "permutation", given)

    def _is_semidefinite(self, a: Opened) -> bool:
        self._algebra.use(Axiom.semidefinite)
        return all(
            summand.coefficient > 0 and self._is_semidefinite_summand(a, summand)
            for summand in a.summands
        )

    def _is_semidefinite_summand(self, a: Opened, summand: Summand) -> bool:
        given = summand.where(a.given)
        if summand.conditions:
            is_diagonal = self._path.implies(equal(a.row, a.column), given)
            return is_diagonal and all(self._is_weight(*each) for each in summand.factors)
        return any(
            self._is_kernel(summand, {a.row: a.column, **mirror}, given)
            for mirror in _mirrors(summand.ranges)
        )

    def _is_weight(self, factor: Term, exponent: int) -> bool:
        is_nonnegative = exponent % 2 == 0 or "nonnegative" in self._algebra.properties(factor)
        return self._algebra.is_real and is_nonnegative

    def _is_kernel(self, summand: Summand, mirror: dict[Term, Term], given: Given) -> bool:
        """Whether it is Σ w g(u) g(v) Π s(u, v), where v mirrors the row's indices u."""
        ours, theirs = set(mirror), set(mirror.values())
        left, right = [], []
        for factor, exponent in summand.factors:
            match bool(ours & factor.free), bool(theirs & factor.free):
                case True, False:
                    left.append((substituted(factor, mirror), exponent))
                case False, True:
                    right.append((factor, exponent))
                case False, False if self._is_weight(factor, exponent):
                    pass
                case _ if exponent < 0 or not self._is_semidefinite_factor(factor, mirror, given):
                    return False
        return self._algebra.congruence.are_same_factors(left, right, given)

    def _is_semidefinite_factor(self, x: Term, mirror: dict[Term, Term], given: Given) -> bool:
        if is_applied(x, "matrix_inverse"):
            is_known = self._algebra.is_real and self.has(x.args[3][0], "semidefinite", given)
        else:
            is_known = "semidefinite" in self._algebra.properties(x)
        if not is_known:
            return False
        *rest, index = x.args
        if symbols((tuple(rest), index[:-2])) & {*mirror, *mirror.values()}:
            return False
        return any(
            symbols(u).isdisjoint(mirror.values()) and substituted(u, mirror) == v
            for u, v in (index[-2:], index[:-3:-1])
        )


def _mirrors(ranges: Ranges) -> Iterator[dict[Term, Term]]:
    """The ways to pair some bound indices of equal extents, each in either direction."""
    if not ranges:
        yield {}
        return
    (first, extent), rest = ranges[0], ranges[1:]
    yield from _mirrors(rest)
    for at, (second, other) in enumerate(rest):
        for mirror in _mirrors(rest[:at] + rest[at + 1 :]) if extent == other else ():
            yield from ({first: second, **mirror}, {second: first, **mirror})
