"""Z3 under a budget of its own steps, and the translation of integer terms for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any

import z3

from eqsat.proving.axioms import Axiom
from eqsat.proving.symbolic.terms import Condition, Term, in_order

_STEPS_OF_A_QUERY = 20_000
_WORK_OF_NO_ANSWER = 25


class Obstacle(Exception):
    """What stands in the way of a proof, in words for the user."""


class OutOfBudget(Obstacle):
    pass


class Solver:
    """One for each rule, so that a verdict does not depend on the rules before it.

    `work` counts cases and queries. Z3 counts the steps of each query itself, as its `rlimit`.
    """

    def __init__(self) -> None:
        self.context = z3.Context()
        self.work, self.limit = 0, math.inf
        self.axioms: set[Axiom] = set()  # those that the proof has used
        self.shown: set[Any] = set()  # claims about elements, which many cases share
        self._solver = z3.SimpleSolver(ctx=self.context)
        self._solver.set("rlimit", _STEPS_OF_A_QUERY)
        self._translated: dict[Term, Any] = {}
        self._answers: dict[frozenset[Term], bool] = {}

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > self.limit:
            raise OutOfBudget("its cases exceed the budget")

    def may_hold(self, conditions: frozenset[Term]) -> bool:
        """False only if the conditions contradict one another."""
        if (answer := self._answers.get(conditions)) is None:
            answer = self._answers[conditions] = self._check(conditions, ()) != z3.Z3_L_FALSE
        return answer

    def model(self, conditions: Iterable[Term], wanted: Collection[Term]) -> dict[Term, int] | None:
        values: dict[Term, int] = {}
        return values if self._check(conditions, wanted, values) == z3.Z3_L_TRUE else None

    def _check(
        self, conditions: Iterable[Term], wanted: Collection[Term], values: Any = None
    ) -> int:
        """Through Z3's C interface, whose Python classes cost more than most of these queries."""
        solver = self.context.ref(), self._solver.solver
        formulas = [self.translated(each).ast for each in in_order(conditions)]
        z3.Z3_solver_push(*solver)
        for formula in formulas:
            z3.Z3_solver_assert(*solver, formula)
        answer: int = z3.Z3_solver_check(*solver)
        if wanted and answer == z3.Z3_L_TRUE:
            model = self._solver.model()
            values |= {each: model.eval(self.translated(each), True).as_long() for each in wanted}
        z3.Z3_solver_pop(*solver, 1)
        self.spend(_WORK_OF_NO_ANSWER if answer == z3.Z3_L_UNDEF else 1)
        return answer

    def translated(self, value: Condition) -> Any:
        if type(value) is not Term:
            return (z3.BoolVal if type(value) is bool else z3.IntVal)(value, self.context)
        if value not in self._translated:
            self._translated[value] = self._translate(value)
        return self._translated[value]

    def _translate(self, value: Term) -> Any:
        of, args = self.translated, value.args
        match value.op:
            case "variable" | "index" | "most":
                unknown = z3.Int(f"n{value.serial}", self.context)
                return z3.If(unknown > 1, unknown, 1) if value.op == "most" else unknown
            case "polynomial":
                return z3.Sum([math.prod(map(of, factors), start=of(c)) for factors, c in args])
            case "digit":
                offset, shape, axis = args
                place = of(offset) / of(math.prod(shape[axis + 1 :]))
                return place % of(shape[axis]) if axis else place
        first, *rest = map(of, args)
        match value.op:
            case "quotient":
                return z3.If(rest[0] == 1, first, first / rest[0])
            # The next two have a linear bound, which changes no value but is easier to use.
            case "steps":
                count, half = (first + rest[0] - 1) / rest[0], (first + 1) / 2
                return z3.If(rest[0] == 1, first, z3.If(count < half, count, half))
            case "dilated":
                extent, twice = (first - 1) * rest[0] + 1, 2 * first - 1
                extent = z3.If(z3.And(rest[0] > 1, first > 0, extent < twice), twice, extent)
                return z3.If(z3.Or(first == 0, first == 1, rest[0] == 1), first, extent)
            case "either":
                return z3.If(first, *rest)
            case "nonnegative":
                return first >= 0
            case "zero":
                return first == 0
            case "within" if args[1] == 1:
                return z3.And(first >= 0, first < rest[1])
            case "within":
                step, count = rest
                is_multiple = z3.And(first <= (count - 1) * step, first % step == 0)
                is_inside = z3.If(
                    step == 1, first < count, z3.If(count == 1, first == 0, is_multiple)
                )
                return z3.And(first >= 0, is_inside)
            case "not":
                return z3.Not(first)
            case "and":
                return z3.And(first, *rest)
        raise AssertionError(value)
