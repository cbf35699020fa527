"""What the instances of a rule have covered: the alternatives of its guards, and element types."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from eqsat.dsl.bindings import Bindings, Undefined
from eqsat.dsl.functions import truth
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.errors import Error, Location


class Condition(NamedTuple):
    expr: Expr
    wanted: bool  # false under a `not`

    def holds(self, bindings: Bindings) -> bool:
        try:
            return bool(bindings.value(self.expr, truth)) == self.wanted
        except (Undefined, Error):
            return False


class Alternative(NamedTuple):
    """One way to satisfy a guard: `b` in `a or b`, or in `not (a and b)`."""

    condition: Condition
    rivals: tuple[Condition, ...]  # the other ways, which mask it where they hold

    @property
    def place(self) -> tuple[int, int]:
        """Where its text starts, which is the same in every rewrite of a rule."""
        return min((e.location.line, e.location.column) for e in self.condition.expr.walk())

    def location(self) -> Location:
        return Location(self.condition.expr.location.source, *self.place)


@cache
def alternatives(rewrite: Rewrite) -> tuple[Alternative, ...]:
    guards = (Condition(clause.value, True) for clause in rewrite.clauses if not clause.name)
    return tuple(each for guard in guards for each in _within(guard, ()))


def _operands(condition: Condition, operator: str) -> list[Condition]:
    """Those of a chain of `and` or of `or`, with each `not` pushed inward."""
    expr, wanted = condition
    if expr.form is not Form.OPERATOR:
        return [condition]
    if expr.head == "not":
        return _operands(Condition(expr.parts[0], not wanted), operator)
    if expr.head in ("and", "or") and (expr.head == operator) == wanted:
        return [x for part in expr.parts for x in _operands(Condition(part, wanted), operator)]
    return [condition]


def _within(condition: Condition, rivals: tuple[Condition, ...]) -> Iterator[Alternative]:
    for conjunct in _operands(condition, "and"):
        if len(options := _operands(conjunct, "or")) == 1:
            continue
        for option in options:
            others = (*rivals, *(each for each in options if each is not option))
            inner = list(_within(option, others))
            # `(a or b) and c` starts where `a` does, and is covered once `a` or `b` is.
            yield from inner or [Alternative(option, others)]


def met(rewrite: Rewrite, bindings: Bindings) -> Counter[tuple[int, int]]:
    """By place, the alternatives that hold: 1 if no other does, and otherwise 0."""
    found = Counter[tuple[int, int]]()
    for each in alternatives(rewrite):
        if each.condition.holds(bindings):
            found[each.place] = int(not any(rival.holds(bindings) for rival in each.rivals))
    return found
