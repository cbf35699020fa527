"""Equality of elements by their form: the same ops on equal operands, or the same summands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

from eqsat.ir.ops import COMMUTATIVE
from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.lowering import Given, Lowering, inside
from eqsat.proving.equality.sums import Summand, Sums
from eqsat.proving.semantics.matrices import DETERMINANTS, element_of, transposed
from eqsat.proving.semantics.tensor import REAL, apply, bare
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.terms import Shape, Term, at_most, both, equal, term


class Congruence:
    """Each method returns True only for what it has shown."""

    def __init__(self, path: Path, is_real: bool, sums: Sums) -> None:
        self._path, self._is_real, self._sums = path, is_real, sums
        self._lowering = Lowering(path, is_real)

    def are_equal(self, a: Term, b: Term, given: Given) -> bool:
        if a is b:
            return True
        if a.op == b.op == "read":
            return self.are_alike(a, b, given)
        return all(
            self.are_equal_as_lowered(x, y, case) or (case != given and self._is_void(case))
            for (x, y), case in self._lowering.cases((a, b), given)
        )

    def are_equal_as_lowered(self, a: Term, b: Term, given: Given) -> bool:
        a, b = bare(a), bare(b)
        if a is b:
            return True
        if not self._sums.is_ring(a.args[0]) or a.op == b.op == "read":
            return self.are_alike(a, b, given)
        difference: list[Summand] = []
        for sign, side in ((1, a), (-1, b)):
            for summand in self._sums.summands(side, given):
                coefficient = sign * summand.coefficient
                for at, other in enumerate(difference):
                    if self.are_same_summand(other, summand, given):
                        difference[at] = other._replace(coefficient=other.coefficient + coefficient)
                        break
                else:
                    difference.append(summand._replace(coefficient=coefficient))
        return all(not each.coefficient or self._is_void(each.where(given)) for each in difference)

    def _is_void(self, given: Given) -> bool:
        return not self._path.is_possible(given)

    def are_same_summand(self, a: Summand, b: Summand, given: Given) -> bool:
        """But for their coefficients and the names of their bound indices."""
        if len(a.ranges) != len(b.ranges) or _outline(a) != _outline(b):
            return False
        extents, within = tuple(extent for _, extent in a.ranges), inside(given, a.ranges)
        orders = sorted(permutations(b.ranges), key=lambda o: tuple(n for _, n in o) != extents)
        for order in orders:
            if not self.are_same_index(extents, tuple(extent for _, extent in order), given):
                continue
            other = b.substituted({j: i for (i, _), (j, _) in zip(a.ranges, order, strict=True)})
            if (
                self._path.implies(both(*other.conditions), (*within, *a.conditions))
                and self._path.implies(both(*a.conditions), (*within, *other.conditions))
                and self.are_same_factors(a.factors, other.factors, (*within, *a.conditions))
            ):
                return True
        return False

    def are_same_factors(self, ours: Any, theirs: Any, given: Given) -> bool:
        def each_once(factors: Any) -> list[tuple[Term, bool]]:
            return [(x, exponent > 0) for x, exponent in factors for _ in range(abs(exponent))]

        return _can_pair(
            each_once(ours),
            each_once(theirs),
            lambda x, y: x[1] == y[1] and self.are_alike(x[0], y[0], given),
        )

    def are_same_index(self, a: Shape, b: Shape, given: Given) -> bool:
        return a == b or (len(a) == len(b) and self._path.implies(both(*map(equal, a, b)), given))

    def are_alike(self, a: Term, b: Term, given: Given) -> bool:
        """Whether they are the same op on equal operands."""
        if (a := bare(a)) is (b := bare(b)):
            return True
        is_of_reals = self._is_real and a.op in ("entry", "whole")
        if not is_of_reals and self._path.resolved(a.args[0]) != self._path.resolved(b.args[0]):
            return False
        if self._sums.is_idempotent(a) and self._sums.is_idempotent(b) and a.args[1] == b.args[1]:
            return self._have_same_elements(a, b, given)
        if {a.op, b.op} == {"fold", "apply"}:
            a, b = (self._unfolded(x, given) for x in (a, b))
        if {a.op, b.op} <= {"count", "integer"} or a.op == b.op == "unknown":
            return self.are_same_index(a.args[1:], b.args[1:], given)
        if a.op != b.op:
            return False
        if a.op == "whole":
            return self.are_equal(a.args[1], b.args[1], given)
        if a.op not in ("read", "apply", "fold", "entry"):
            return False
        if self._path.resolved(a.args[1]) != self._path.resolved(b.args[1]):
            return False
        match a.op:
            case "read":
                return self._are_same_read(a, b, given)
            case "apply":
                return self._are_same_application(a, b, given)
            case "fold":
                return self._are_same_fold(a, b, given)
        return self._are_same_entry(a, b, given)

    def _unfolded(self, x: Term, given: Given) -> Term:
        """A reduction that meets one element is one op."""
        is_plain = x.op == "fold" and not self._sums.is_idempotent(x)
        match self._sums.combined(x, x.args[1], given) if is_plain else None:
            case [Summand(_, ((element, 1),), (), ())] if x.args[1] != "dot":
                return apply(x.args[1], x.args[0], x.args[2], element)
        return x

    def _are_same_read(self, a: Term, b: Term, given: Given) -> bool:
        ours, theirs, known = a.args[2], b.args[2], self._path.known.get(a.args[1])
        if self.are_same_index(ours, theirs, given):
            return True
        # Only over the reals, since the two may be 0.0 and -0.0.
        is_symmetric = self._is_real and known is not None and "symmetric" in known.properties
        return is_symmetric and self.are_same_index(ours, theirs[:-2] + theirs[:-3:-1], given)

    def _are_same_application(self, a: Term, b: Term, given: Given) -> bool:
        (_, op, attributes, ours), theirs = a.args, b.args[3]
        resolved = self._path.resolved
        if resolved(attributes) != resolved(b.args[2]) or len(ours) != len(theirs):
            return False

        def are_equal(x: Term, y: Term) -> bool:
            return resolved(x.args[0]) == resolved(y.args[0]) and self.are_equal(x, y, given)

        # A complex maximum takes the second of two operands that have no order.
        commutes = op in ("add", "multiply", "product") or (
            op in COMMUTATIVE and self._path.is_surely(a.args[0], REAL)
        )
        return _can_pair(ours, theirs, are_equal) if commutes else all(map(are_equal, ours, theirs))

    def _are_same_fold(self, a: Term, b: Term, given: Given) -> bool:
        self._path.solver.axioms.add(Axiom.order_of_accumulation)
        ours, theirs = (self._sums.combined(x, x.args[1], given) for x in (a, b))
        return self.are_equal(a.args[2], b.args[2], given) and _can_pair(
            ours, theirs, lambda x, y: self._are_same_elements(x, y, given)
        )

    def _are_same_elements(self, a: Summand, b: Summand, given: Given) -> bool:
        def whole(x: Summand) -> Summand:
            return x._replace(factors=tuple((term("whole", f.args[0], f), n) for f, n in x.factors))

        return self.are_same_summand(whole(a), whole(b), given)

    def _have_same_elements(self, a: Term, b: Term, given: Given) -> bool:
        """For an idempotent combiner, which takes no notice of repeats."""
        self._path.solver.axioms.add(Axiom.order_of_accumulation)

        def once(x: Summand, if_present: bool) -> Summand:
            def is_repeat(index: Term, extent: Any) -> bool:
                is_unused = index not in x.used
                return is_unused and (
                    not if_present or self._path.implies(at_most(1, extent), given)
                )

            return x._replace(ranges=tuple(each for each in x.ranges if not is_repeat(*each)))

        def is_among(x: Summand, others: list[Summand]) -> bool:
            forms = dict.fromkeys([once(x, True), once(x, False)])
            return any(
                self._are_same_elements(f, once(y, True), given) for f in forms for y in others
            )

        ours, theirs = (self._sums.combined(x, x.args[1], given) for x in (a, b))
        return all(is_among(x, theirs) for x in ours) and all(is_among(x, ours) for x in theirs)

    def _are_same_entry(self, a: Term, b: Term, given: Given) -> bool:
        (_, op, attributes, ours, index), (theirs, other) = a.args, b.args[3:]
        if attributes != b.args[2]:
            return False
        if self.are_same_index(index, other, given) and all(
            self.are_same_matrix(x, y, given) for x, y in zip(ours, theirs, strict=True)
        ):
            return True
        if not self._is_real or op not in ("matrix_inverse", *DETERMINANTS):
            return False
        self._path.solver.axioms.add(Axiom.determinant if op in DETERMINANTS else Axiom.inverse)
        return self.are_same_index(index, other[::-1], given) and self.are_same_matrix(
            ours[0], transposed(theirs[0]), given
        )

    def are_same_matrix(self, a: Term, b: Term, given: Given) -> bool:
        if not self.are_same_index(a.args[2], b.args[2], given):
            return False
        index = self._path.fresh(), self._path.fresh()
        given = inside(given, tuple(zip(index, a.args[2], strict=True)))
        return self.are_equal(element_of(a, *index), element_of(b, *index), given)


def _outline(summand: Summand) -> tuple[int, int]:
    exponents = [exponent for _, exponent in summand.factors]
    return sum(exponents), sum(map(abs, exponents))


def _can_pair(ours: Sequence[Any], theirs: Sequence[Any], fit: Callable[[Any, Any], bool]) -> bool:
    """Greedily, which suffices for an equivalence."""
    left = list(theirs)
    for x in ours:
        candidates = sorted(range(len(left)), key=lambda at: left[at] != x)
        if (found := next((at for at in candidates if fit(x, left[at])), None)) is None:
            return False
        del left[found]
    return not left
