"""The formulas of one query, and the unknown functions in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

import z3

from eqsat.proving.axioms import Axiom

Formula: TypeAlias = Any
Value: TypeAlias = Any  # a formula, or a pair of them for a complex number

ORDERS: dict[str, Callable[[Any, Any], Formula]] = {
    "LT": lambda x, y: x < y,
    "LE": lambda x, y: x <= y,
    "GT": lambda x, y: x > y,
    "GE": lambda x, y: x >= y,
}


def parts(values: Iterable[Value]) -> list[Formula]:
    return [part for each in values for part in (each if type(each) is tuple else (each,))]


class Formulas:
    def __init__(self, context: z3.Context) -> None:
        self.context = context
        self.facts: list[Formula] = []
        self.axioms: set[Axiom] = set()
        self.applications: dict[Hashable, list[tuple[list[Formula], Formula]]] = {}
        self._names = 0

    def truth(self, value: bool) -> Formula:
        return z3.BoolVal(value, self.context)

    def fresh(self, sort: Any) -> Formula:
        self._names += 1
        return z3.Const(f"s{self._names}", sort)

    def applied(self, function: Hashable, sort: Any, *operands: Value) -> Formula:
        """An unknown function, by Ackermann's reduction, which keeps the query in one theory."""
        arguments, known = parts(operands), self.applications.setdefault(function, [])
        for others, result in known:
            if all(map(z3.eq, arguments, others)):
                return result
        new = self.fresh(sort)
        for others, result in known:
            are_same = z3.And([x == y for x, y in zip(arguments, others, strict=True)])
            self.facts.append(z3.Implies(are_same, new == result))
        known.append((arguments, new))
        return new

    def assume(self, axiom: Axiom, *facts: Formula) -> None:
        self.axioms.add(axiom)
        self.facts += facts
