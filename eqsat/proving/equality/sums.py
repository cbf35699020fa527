"""The normal form of an element: a sum of summands, each a product over some bound indices.

`dot(x, pad(y, 0))[i]` is Σₖ x[i, k] · (k - low is inside y) · y[k - low]. A condition that fixes or
shifts a bound index goes into its range, which leaves Σⱼ x[i, j + low] · y[j].

Real numbers and integers that wrap are commutative rings, and booleans a semiring, so sides with
the same summands are equal. Arithmetic on floats that round stays whole, as a factor.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, reduce
from typing import Any, NamedTuple

from eqsat.dsl.functions import splat
from eqsat.ir.types import DType, Kind, TensorType
from eqsat.proving.equality.lowering import Given, Lowering, Ranges, inside
from eqsat.proving.semantics.tensor import (
    COMPLEX,
    FLOATS,
    INEXACT,
    REAL,
    apply,
    bare,
    cases,
    compare,
    is_applied,
    is_literal,
    literal,
    of_kind,
    value_of,
)
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import (
    Choice,
    Int,
    Term,
    both,
    conjuncts,
    in_range,
    monomials,
    negation,
    offset_of,
    solved,
    substituted,
    symbols,
    term,
    walk,
)

_BITS = of_kind(Kind.BITS)
_IDEMPOTENT = "maximum", "minimum", "and", "or"
_MOST_SUMMANDS = 64


class Summand(NamedTuple):
    coefficient: Fraction | int = 1
    factors: tuple[tuple[Term, int], ...] = ()  # each with its exponent
    ranges: Ranges = ()
    conditions: Given = ()

    def times(self, other: Summand) -> Summand:
        """The two must have no bound index in common."""
        exponents = dict(self.factors)
        for factor, exponent in other.factors:
            exponents[factor] = exponents.get(factor, 0) + exponent
        return Summand(
            self.coefficient * other.coefficient,
            tuple(each for each in exponents.items() if each[1]),
            self.ranges + other.ranges,
            self.conditions + other.conditions,
        )

    def substituted(self, values: dict[Term, Int]) -> Summand:
        factors, conditions = substituted((self.factors, self.conditions), values)
        return Summand(self.coefficient, factors, self.ranges, conditions)

    def where(self, given: Given) -> Given:
        """What holds of its factors' indices."""
        return (*inside(given, self.ranges), *self.conditions)

    @property
    def used(self) -> set[Term]:
        return symbols((self.factors, self.conditions))

    def as_term(self, dtype: Choice) -> Term:
        product = term("ratio", dtype, self.coefficient)
        for factor, exponent in self.factors:
            for _ in range(abs(exponent)):
                product = apply("multiply" if exponent > 0 else "divide", dtype, product, factor)
        zero = literal(dtype, 0)
        body = cases([(both(*self.conditions), product)], zero) if self.conditions else product
        return term("fold", dtype, "add", zero, self.ranges, body) if self.ranges else body


def _alone(x: Term) -> list[Summand]:
    return [Summand(factors=((x, 1),))]


def _is_known_zero(x: Term) -> bool:
    return x.op == "given" and x.args[2] is compare(x.args[1], literal(x.args[0], 0), "EQ")


def _indicator(condition: Term) -> list[Summand]:
    """1 or 0. It stays whole, since a sum of booleans is no sum of numbers."""
    return _alone(term("whole", DType.i1, bare(condition)))


@cache
def is_exact(text: str, dtype: DType) -> bool:
    """Whether this number is a finite value of the type."""
    value = int(text) if text.lstrip("-").isdigit() else float(text)
    return math.isfinite(value) and splat(value, TensorType((), dtype)).data.item() == value


class Sums:
    """`rewritten` gives another form of a factor over the reals, if it has one."""

    def __init__(
        self, path: Path, is_real: bool, rewritten: Callable[[Term, Given], Term | None]
    ) -> None:
        self._path, self._is_real, self._rewritten = path, is_real, rewritten
        self._lowering = Lowering(path, is_real)

    def is_ring(self, dtype: Choice) -> bool:
        return self._is_real or self._path.is_surely(dtype, _BITS)

    def summands(self, x: Term, given: Given) -> list[Summand]:
        found = self._simplified(self._expanded(x, given), given, self.is_ring(x.args[0]))
        return list(found)

    def opened(self, fold: Term) -> tuple[Ranges, Term]:
        """The ranges and the body of a fold, with indices that nothing else has."""
        names = {index: self._path.fresh() for index, _ in fold.args[3]}
        return tuple((names[i], n) for i, n in fold.args[3]), substituted(fold.args[4], names)

    def _expanded(self, x: Term, given: Given) -> list[Summand]:
        x = bare(x)
        dtype, *args = x.args
        if x.op == "cases":
            return self._by_branch(x, given, self._expanded)
        if x.op == "literal":
            return self._number(x)
        if x.op == "read" or not self.is_ring(dtype):
            return _alone(x)
        if x.op == "ratio":
            return [Summand(args[0])]
        if x.op in ("count", "integer"):
            return _counted(args[0])
        if x.op == "neutral":
            if args[0] in ("maximum", "minimum"):
                self._refuse_infinity(dtype)
            return {"add": [], "multiply": [Summand()]}.get(args[0], _alone(x))
        if x.op == "fold" and args[0] in ("add", "dot"):
            ranges, body = self.opened(x)
            over, inner = Summand(ranges=ranges), self._expanded(body, inside(given, ranges))
            return self._expanded(args[1], given) + [over.times(each) for each in inner]
        if self._is_real and (other := self._rewritten(x, given)):
            return self._expanded(self._lowering.lowered(other, given), given)
        return self._arithmetic(x, given) if x.op == "apply" else _alone(x)

    def _number(self, x: Term) -> list[Summand]:
        dtype, text = x.args
        if all(is_exact(text, each) for each in self._path.options(dtype)):
            return [Summand(Fraction(value))] if (value := value_of(x)) else []
        if abs(value_of(x)) > 65504:
            self._refuse_infinity(dtype)
        return _alone(x)

    def _refuse_infinity(self, dtype: Choice) -> None:
        if self._is_real and not self._path.is_surely(dtype, _BITS):
            raise Obstacle("an infinity is no real number")

    def _arithmetic(self, x: Term, given: Given) -> list[Summand]:
        dtype, op, _, operands = x.args
        path = self._path

        def of(at: int) -> list[Summand]:
            return self._expanded(operands[at], given)

        match op:
            case "add":
                return of(0) + of(1)
            case "subtract":
                return of(0) + _product(of(1), [Summand(-1)])
            case "negate":
                return _product(of(0), [Summand(-1)])
            case "multiply" | "product":
                return self._apart(of(0), of(1))
            case "select" if is_literal(operands[2], 0):
                return _product(_indicator(operands[0]), of(1))
            case "convert" if operands[0].args[0] is DType.i1:
                return _indicator(operands[0])
            case "divide" if self._is_real and path.is_among(dtype, INEXACT):
                return _product(of(0), [self._reciprocal(operands[1], given)])
            case "convert" if self._is_real and path.is_surely(dtype, INEXACT):
                source = operands[0].args[0]
                is_complex = path.is_surely(source, COMPLEX) and path.is_surely(dtype, COMPLEX)
                if is_complex or path.is_surely(source, FLOATS):
                    return of(0)
        return _alone(x)

    def _apart(self, first: list[Summand], second: list[Summand]) -> list[Summand]:
        if len(first) * len(second) > _MOST_SUMMANDS:
            raise Obstacle("a product of sums has too many terms")
        return _product(first, second)

    def _reciprocal(self, x: Term, given: Given) -> Summand:
        match self.summands(x, given):
            case [Summand(coefficient, factors, (), ())]:
                return Summand(1 / Fraction(coefficient), tuple((f, -n) for f, n in factors))
        return Summand(factors=((term("whole", x.args[0], x), -1),))

    def _by_branch(
        self, x: Term, given: Given, expand: Callable[[Term, Given], list[Summand]]
    ) -> list[Summand]:
        _, branches, default = x.args
        otherwise = both(*(negation(condition) for condition, _ in branches))
        found = []
        for condition, value in (*branches, (otherwise, default)):
            if value is not None and condition is not False:
                only = Summand(conditions=conjuncts(condition))
                found += _product([only], expand(value, (*given, *only.conditions)))
        return found

    def is_idempotent(self, x: Term) -> bool:
        """A complex maximum is not associative where there is a NaN."""
        is_combined = x.op in ("fold", "apply") and x.args[1] in _IDEMPOTENT
        return is_combined and self._path.is_surely(x.args[0], REAL)

    def combined(self, x: Term, kind: Choice, given: Given) -> list[Summand]:
        """The elements that a fold combines. An idempotent one takes in its like, and its init."""
        is_flat = self.is_idempotent(x)
        # A sum from 0.0 is never -0.0, so there 0.0 is neutral too.
        skips_zero = kind in ("add", "dot") and is_literal(x.args[2], 0)

        def elements(y: Term, given: Given) -> list[Summand]:
            # A zero that is also the initial value is neutral, whatever its sign.
            if kind == "add" and bare(y) is bare(x.args[2]) and _is_known_zero(y):
                return []
            if (y := bare(y)).op == "cases":
                return self._by_branch(y, given, elements)
            if (y.op == "neutral" and y.args[1] == kind) or (skips_zero and is_literal(y, 0)):
                return []
            if y.op == "fold" and (y is x or (is_flat and y.args[1] == kind)):
                ranges, body = self.opened(y)
                inner = _product([Summand(ranges=ranges)], elements(body, inside(given, ranges)))
                return inner + (elements(y.args[2], given) if is_flat else [])
            if is_flat and is_applied(y, kind):
                return [each for operand in y.args[3] for each in elements(operand, given)]
            return _alone(y)

        is_ordered = kind not in ("add", "dot") and not self._path.is_surely(x.args[0], REAL)
        return list(self._simplified(elements(x, given), given, False, is_ordered))

    def _simplified(
        self, summands: Iterable[Summand], given: Given, counts: bool, is_ordered: bool = False
    ) -> Iterator[Summand]:
        for summand in summands:
            changed = False
            while other := self._reindexed(summand):
                summand, changed = other, True
            if not is_ordered:
                summand = _forward(summand)
            if changed or summand.conditions:
                if (tidy := self._tidied(summand, given)) is None:
                    continue
                summand = tidy
            unused = [each for each in summand.ranges if counts and each[0] not in summand.used]
            summand = summand._replace(ranges=tuple(r for r in summand.ranges if r not in unused))
            yield from _product([summand], _counted(math.prod(n for _, n in unused)))

    def _tidied(self, summand: Summand, given: Given) -> Summand | None:
        """Without conditions that always hold, or None if they never do."""
        given, conditions = inside(given, summand.ranges), list[Term]()
        for each in self._lowering.index(summand.conditions, given):
            if each is False:
                return None
            if not self._path.implies(each, (*given, *conditions)):
                conditions.append(each)
        if conditions and self._path.implies(negation(both(*conditions)), given):
            return None
        given, tidy = (*given, *conditions), Summand(summand.coefficient, (), summand.ranges)
        for factor, exponent in summand.factors:
            tidy = tidy.times(Summand(factors=((self._lowering.lowered(factor, given), exponent),)))
        return tidy._replace(conditions=tuple(conditions))

    def _reindexed(self, summand: Summand) -> Summand | None:
        """With one bound index replaced: by its only value, by a shifted one, or by its digits."""
        bound = dict(summand.ranges)
        new: Ranges
        for at, condition in enumerate(summand.conditions):
            if type(condition) is not Term or condition.op not in ("zero", "within"):
                continue
            if not symbols(condition.args[1:]).isdisjoint(bound):
                continue
            for index in bound:
                position, new = condition.args[0], ()
                if solved(position, index) is None:
                    continue
                if condition.op == "within":
                    position -= (counter := self._path.fresh()) * condition.args[1]
                    new = ((counter, condition.args[2]),)
                rest = summand.conditions[:at] + summand.conditions[at + 1 :]
                rest += conjuncts(in_range(index, bound[index]))
                value = solved(position, index)
                return _replaced(summand._replace(conditions=rest), index, value, new)
        for factor, _ in summand.factors:
            for each in walk(factor) if "digit" in factor.ops else ():
                if each.op == "digit" and bound.get(index := each.args[0]) == math.prod(
                    each.args[1]
                ):
                    digits = tuple(self._path.fresh() for _ in each.args[1])
                    new = tuple(zip(digits, each.args[1], strict=True))
                    return _replaced(summand, index, offset_of(digits, each.args[1]), new)
        return None


def _replaced(summand: Summand, index: Term, value: Int, new: Any) -> Summand:
    ranges = (*(each for each in summand.ranges if each[0] is not index), *new)
    return summand.substituted({index: value})._replace(ranges=ranges)


def _forward(summand: Summand) -> Summand:
    """Reverses each bound index that every read runs through backward."""
    if not any("polynomial" in factor.ops for factor, _ in summand.factors):
        return summand
    reads = (x for factor, _ in summand.factors for x in walk(factor) if x.op == "read")
    positions = [dict(monomials(position)) for read in reads for position in read.args[2]]
    backward = {
        index: extent - 1 - index
        for index, extent in summand.ranges
        if {each[index,] for each in positions if (index,) in each} == {-1}
    }
    return summand.substituted(backward)


def _product(first: list[Summand], second: list[Summand]) -> list[Summand]:
    return [a.times(b) for a in first for b in second]


def _counted(value: Int) -> list[Summand]:
    """An integer polynomial, whose unknowns are factors."""
    return [
        reduce(Summand.times, (_alone(term("unknown", None, n))[0] for n in unknowns), Summand(c))
        for unknowns, c in monomials(value)
    ]
