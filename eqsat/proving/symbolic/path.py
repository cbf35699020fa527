"""One case of a rule: the choices that led to it, and what they say of its unknowns.

Code that takes a `Path` is written as if for one case. `paths` runs it again for each other way to
choose, so together the runs cover every case.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple, TypeVar

from eqsat.proving.symbolic.solver import Solver
from eqsat.proving.symbolic.terms import (
    Choice,
    Condition,
    Int,
    Shape,
    Term,
    at_most,
    both,
    conjuncts,
    equal,
    in_order,
    is_a,
    monomials,
    negation,
    solved,
    substituted,
    term,
    whole_part,
)

T = TypeVar("T")


class Impossible(Exception):
    """No instance of the rule takes this path."""


class Doubt(Exception):
    """What could not be shown on this path, with what is known of a counterexample."""

    def __init__(
        self, message: str, condition: Condition = True, values: dict[Term, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.condition, self.values = condition, values or {}


class Known(NamedTuple):
    shape: Shape
    properties: set[str]


class Path:
    def __init__(self, solver: Solver, trail: list[list[int]], rng: Random | None = None) -> None:
        self.solver, self._rng = solver, rng
        self.conditions: dict[Term, None] = {}
        self.domains: dict[Term, tuple[Any, ...]] = {}
        self.unknowns: list[Term] = []
        self.known: dict[str, Known] = {}  # by the name of a tensor
        self.numbers: Path | Obligations = self  # assumes or shows that a type holds a number
        self._trail, self._depth = trail, 0
        self._values: dict[Term, Any] = {}
        self._memo: dict[Term, Any] = {}
        self._names = 0

    def choose(self, options: Sequence[T]) -> T:
        if len(options) <= 1:
            if not options:
                raise Impossible
            return options[0]
        if self._depth == len(self._trail):
            self._trail.append([0, len(options), self._first(options)])
        taken, count, first = self._trail[self._depth]
        assert count == len(options), "a replay must meet the same choices"
        self._depth += 1
        return options[(first + taken) % count]

    def _first(self, options: Sequence[Any]) -> int:
        if self._rng is None:
            return 0
        is_highest = isinstance(options, range) and self._rng.random() < 0.5  # mostly of ranks
        return len(options) - 1 if is_highest else self._rng.randrange(len(options))

    def fresh(self, op: str = "variable") -> Term:
        self._names += 1
        return term(op, f"v{self._names}")

    def integer(self, least: int | None = None) -> Term:
        self.unknowns.append(unknown := self.fresh())
        if least is not None:
            self.conditions[at_most(least, unknown)] = None
        return unknown

    def integers(self, count: int, least: int | None = None) -> tuple[Int, ...]:
        return tuple(self.integer(least) for _ in range(count))

    def one_of(self, options: Iterable[Any]) -> Choice:
        """One of `options`. Paths part only when something asks which."""
        self.domains[choice := self.fresh("choice")] = tuple(options)
        return choice

    def resolved(self, value: Any) -> Any:
        """`value` without the unknowns that equations have eliminated."""
        return substituted(value, self._values, self._memo) if self._values else value

    def options(self, choice: Choice) -> tuple[Any, ...]:
        choice = self._values.get(choice, choice)
        return self.domains[choice] if type(choice) is Term else (choice,)

    def pick(self, choice: Choice) -> Any:
        value = self.choose(self.options(choice))
        self.among(choice, [value])
        return value

    def is_among(self, choice: Choice, wanted: Collection[Any]) -> bool:
        options = self.options(choice)
        parts = [[each for each in options if (each in wanted) is side] for side in (True, False)]
        part = self.choose([each for each in parts if each])
        self.among(choice, part)
        return part is parts[0]

    def is_surely(self, choice: Choice, wanted: Collection[Any]) -> bool:
        return all(each in wanted for each in self.options(choice))

    def among(self, choice: Choice, wanted: Collection[Any]) -> None:
        if not (left := tuple(each for each in self.options(choice) if each in wanted)):
            raise Impossible
        if type(choice := self._values.get(choice, choice)) is Term:
            self.domains[choice] = left
            if len(left) == 1:
                self._eliminate(choice, left[0])

    def same(self, a: Any, b: Any) -> None:
        """Assumes that two integers, choices or tuples of them are equal."""
        if type(a) is tuple or type(b) is tuple:
            self.that(type(a) is type(b) and len(a) == len(b))
            for pair in zip(a, b, strict=True):
                self.same(*pair)
        elif a is b or (a := self.resolved(a)) == (b := self.resolved(b)):
            return
        elif is_a(a, "choice") or is_a(b, "choice"):
            a, b = (a, b) if is_a(b, "choice") else (b, a)
            self.among(b, self.options(a) if is_a(a, "choice") else [a])
            self.among(a, self.options(b))
            if is_a(b := self.resolved(b), "choice"):
                self._eliminate(b, a)
        else:
            self.that(is_integer(a) and is_integer(b) and equal(a, b))

    def that(self, condition: Condition) -> None:
        """Assumes `condition`. An equation eliminates an unknown if it can."""
        for part in conjuncts(condition):
            if (part := self.resolved(part)) is True:
                continue
            if part is False or negation(part) in self.conditions:
                raise Impossible
            if part.op in ("zero", "nonnegative") and self._assumed_of_factors(part):
                continue
            if part.op == "nonnegative" and at_most(part.args[0], 0) in self.conditions:
                part = equal(part.args[0], 0)
            if part.op == "zero":
                for unknown in in_order(part.free)[::-1]:
                    value = solved(part.args[0], unknown) if unknown.op == "variable" else None
                    if value is not None:
                        self._eliminate(unknown, value)
                        break
                else:
                    self.conditions[part] = None
            else:
                self.conditions.update(dict.fromkeys(conjuncts(part)))

    def _assumed_of_factors(self, condition: Term) -> bool:
        """Restates a condition on products with fewer factors, which suits the solver."""
        parts = dict(monomials(condition.args[0]))
        if condition.op == "zero" and len(parts) == 2:
            first, second = parts
            for factor in in_order(set(first) & set(second)):
                if self.implies(at_most(1, factor)):
                    self.that(equal(whole_part(condition.args[0], factor), 0))
                    return True
        constant = parts.pop((), 0)
        if list(parts.values()) != [1] or len(factors := next(iter(parts))) < 2:
            return False
        if (condition.op, constant) == ("zero", 0):
            self.same(self.choose(factors), 0)
        elif constant == -1 and all(self.implies(at_most(0, each)) for each in factors):
            for each in factors:
                self.that(equal(each, 1) if condition.op == "zero" else at_most(1, each))
        else:
            return False
        return True

    def _eliminate(self, unknown: Term, value: Any) -> None:
        change = {unknown: value}
        for old, known in self._values.items():
            if type(known) is Term and unknown in known.free:
                self._values[old] = substituted(known, change)
        self._values[unknown], self._memo = value, {}
        changed = [each for each in self.conditions if unknown in each.free]
        for condition in changed:
            del self.conditions[condition]
        for condition in changed:
            self.that(condition)

    def implies(self, condition: Condition, given: tuple[Condition, ...] = ()) -> bool:
        """Whether `condition` is shown to hold on this path, wherever `given` does too."""
        for part in conjuncts(self.resolved(condition)):
            if part is False:
                return False
            is_stated = part in self.conditions or part in given
            if not is_stated and self._may_hold(negation(part), self.resolved(given)):
                return False
        return True

    def _may_hold(self, condition: Term, given: tuple[Condition, ...]) -> bool:
        """Asks only about the conditions that share unknowns with it, so that queries repeat."""
        if False in given:
            return False
        return self.solver.may_hold(frozenset([condition, *self.related(condition.free, given)]))

    def related(self, unknowns: set[Term], given: tuple[Condition, ...]) -> set[Term]:
        """The conditions that constrain these unknowns, directly or by way of others."""
        others = [*self.conditions, *(part for each in given for part in conjuncts(each))]
        related: set[Term] = set()
        unknowns, count = set(unknowns), -1
        while count < len(related):
            count = len(related)
            for each in others:
                if not unknowns.isdisjoint(each.free):
                    related.add(each)
                    unknowns |= each.free
        return related

    def is_possible(self, given: tuple[Condition, ...] = ()) -> bool:
        """False only if the path's conditions contradict `given` or one another."""
        if (everything := both(*self.conditions, *self.resolved(given))) is False:
            return False
        return self.solver.may_hold(frozenset(conjuncts(everything)))

    def decide(self, condition: Condition) -> bool:
        """The truth of `condition`. Where both are possible, paths part."""
        for part in conjuncts(condition):
            if self.implies(part):
                continue
            if self.implies(negation(part)):
                return False
            holds = self.choose([True, False])
            self.that(part if holds else negation(part))
            if not holds:
                return False
        return True

    def are_same(self, a: Any, b: Any) -> bool:
        """Like `decide`. That two open choices differ is not kept, which only adds instances."""
        if type(a) is tuple or type(b) is tuple:
            return type(a) is type(b) and len(a) == len(b) and all(map(self.are_same, a, b))
        if (a := self.resolved(a)) == (b := self.resolved(b)):
            return True
        if is_a(a, "choice") and is_a(b, "choice"):
            if is_same := self.choose([True, False]):
                self.same(a, b)
            return is_same
        if is_a(a, "choice") or is_a(b, "choice"):
            return self.is_among(a, [b]) if is_a(a, "choice") else self.is_among(b, [a])
        return is_integer(a) and is_integer(b) and self.decide(equal(a, b))


class Obligations:
    """Shows what a `Path` would assume. An op states its conditions once, to either."""

    def __init__(self, path: Path, complaint: str) -> None:
        self._path, self._complaint = path, complaint

    def that(self, condition: Condition) -> None:
        for part in conjuncts(condition):
            if not self._path.implies(part):
                raise Doubt(self._complaint, negation(part))

    def among(self, choice: Choice, wanted: Collection[Any]) -> None:
        self.that(self._path.is_among(choice, wanted))

    def same(self, a: Any, b: Any) -> None:
        if type(a) is type(b) is tuple and len(a) == len(b):
            for pair in zip(a, b, strict=True):
                self.same(*pair)
        elif is_integer(a) and is_integer(b):
            self.that(equal(a, b))
        else:
            self.that(self._path.are_same(a, b))


def is_integer(value: Any) -> bool:
    return type(value) is int or (type(value) is Term and value.op != "choice")


def paths(solver: Solver, rng: Random | None = None) -> Iterator[Path]:
    """A new path after each that has been run, in depth-first order. `rng` shuffles that."""
    trail: list[list[int]] = []
    while True:
        yield Path(solver, trail, rng)
        while trail and trail[-1][0] + 1 == trail[-1][1]:
            trail.pop()
        if not trail:
            return
        trail[-1][0] += 1
