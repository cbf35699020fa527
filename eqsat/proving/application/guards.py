"""Assumes the guards of a rule, in the form that leaves the solver least to do."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from eqsat.dsl.rewrite import Constant, Rewrite, bound_name
from eqsat.dsl.scopes import binds
from eqsat.dsl.syntax.tree import Clause, Expr, Form
from eqsat.ir.types import DType
from eqsat.proving.application.evaluation import Evaluation
from eqsat.proving.semantics.constants import CONSTANTS
from eqsat.proving.semantics.functions import call, is_plain
from eqsat.proving.symbolic.path import Path, is_integer
from eqsat.proving.symbolic.solver import Obstacle, OutOfBudget
from eqsat.proving.symbolic.terms import at_most, is_a

_OF_SOME = {("min", "<"), ("min", "<="), ("max", ">"), ("max", ">=")}


class Guards(Evaluation):
    def __init__(self, path: Path, rewrite: Rewrite, ops: Mapping[str, str]) -> None:
        super().__init__(path, rewrite, ops)
        self.ignored: list[str] = []  # why a guard or a premise was left out
        self._done: set[int] = set()  # the clauses that were evaluated early

    def _evaluate(self, clause: Clause) -> None:
        try:
            if clause.name:
                self.values[clause.name.head] = self.value(clause.value)
            elif not clause.is_advice:
                self._require(clause.value)
        except Obstacle as obstacle:
            self._ignore(obstacle)
            if clause.name:
                self.values[clause.name.head] = obstacle

    def _ignore(self, obstacle: Obstacle) -> None:
        """A rule that is true without a guard or a premise is true with it."""
        if isinstance(obstacle, OutOfBudget):
            raise obstacle
        self.ignored.append(str(obstacle))

    def _look_ahead(self) -> None:
        """Applies the guards whose names are bound, before the rest of the pattern adds cases."""
        for at, names, settled in _early_guards(self.rewrite):
            if at in self._done:
                continue
            guard = self.rewrite.clauses[at]
            if self.values.keys() >= names:
                self._done.add(at)
                self._evaluate(guard)
            elif settled and self.values.keys() >= settled[1]:
                with suppress(Obstacle):
                    if is_axes(value := self.value(guard.value.parts[1])):
                        self.values[settled[0]] = value

    def _equate(self, a: Any, b: Any) -> None:
        if a is not b and (isinstance(a, Obstacle) or isinstance(b, Obstacle)):
            raise a if isinstance(a, Obstacle) else b
        if is_plain(a) and is_plain(b):
            self.path.same(a, b)
        elif a is not b:
            self.path.that(call(self.path, "==", (a, b)))

    def _require(self, guard: Expr) -> None:
        if (guard.form, guard.head) == (Form.OPERATOR, "=="):
            if self._required_of_each(*guard.parts):
                return
            self._equate(*map(self.value, guard.parts))
        elif guard.form is Form.OPERATOR and (guard.parts[0].head, guard.head) in _OF_SOME:
            self._require_of_some(guard)
        elif (guard.form, guard.head) == (Form.OPERATOR, "!="):
            a, b = self.path.resolved(tuple(map(self.value, guard.parts)))
            if is_a(a, "choice") and isinstance(b, DType | str):  # which saves a path
                self.path.among(a, set(self.path.options(a)) - {b})
            else:
                self.path.that(call(self.path, "!=", (a, b)))
        elif (guard.form, guard.head) == (Form.OPERATOR, "and") or (
            (guard.form, guard.head) == (Form.CALL, "all")
            and not any(part.form is Form.SPREAD for part in guard.parts)
        ):
            for part in guard.parts:
                self._require(part)
        else:
            self.path.that(self._truth(guard))

    def _required_of_each(self, extreme: Expr, end: Expr) -> bool:
        """`max(0, v...) == 0` bounds each of v, which settles those that have the other bound."""
        if extreme.form is not Form.CALL or extreme.head not in ("min", "max"):
            return False
        items, bound = self.value(replace(extreme, form=Form.LIST)), self.value(end)
        if type(bound) is not int or not all(map(is_integer, items)):
            return False
        for item in items:
            self.path.that(at_most(item, bound) if extreme.head == "max" else at_most(bound, item))
        return bound in self.path.resolved(items)

    def _require_of_some(self, guard: Expr) -> None:
        """`min(v...) <= 0` holds of one of v."""
        extreme, end = guard.parts
        items = self.value(replace(extreme, form=Form.LIST)) if extreme.form is Form.CALL else ()
        if items and all(map(is_integer, items)):
            self.path.that(call(self.path, guard.head, (self.path.choose(items), self.value(end))))
        else:
            self.path.that(self._truth(guard))


@lru_cache(maxsize=1 << 6)
def _early_guards(rewrite: Rewrite) -> list[tuple[int, set[str], tuple[str, set[str]] | None]]:
    """The guards on types and attributes, with their names. `name == …` also settles that name."""
    constants = {bound_name(term) for term in rewrite.matched if isinstance(term, Constant)}
    found = []
    for at, clause in enumerate(rewrite.clauses):
        guard, names = clause.value, clause.value.names()
        calls = {expr.head for expr in guard.walk() if expr.form is Form.CALL}
        if clause.name or names & constants or calls & {"eval", *CONSTANTS}:
            continue
        is_settling = (guard.form, guard.head) == (Form.OPERATOR, "==") and binds(
            rewrite, guard.parts[0]
        )
        found.append(
            (at, names, (guard.parts[0].head, guard.parts[1].names()) if is_settling else None)
        )
    return found


def is_axes(value: Any) -> bool:
    return type(value) is int or (type(value) is tuple and all(map(is_axes, value)))
