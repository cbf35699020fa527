"""Asks the solver for a counterexample to a claim about scalars, at each choice of their types."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import z3

from eqsat.ir.types import DType
from eqsat.proving.scalars.encoding import Encoding
from eqsat.proving.scalars.formulas import Formula, Value
from eqsat.proving.scalars.reals import Reals
from eqsat.proving.symbolic.path import Doubt, Path
from eqsat.proving.symbolic.solver import Solver
from eqsat.proving.symbolic.terms import (
    Condition,
    Term,
    both,
    in_order,
    substituted,
    symbols,
    term,
    walk,
)

_STEPS_OF_BITS, _STEPS_OF_NUMBERS, _STEPS_OF_POLYNOMIALS = 10_000_000, 100_000, 20_000
_WORK_OF_A_QUERY, _STEPS_FOR_EACH_WORK = 4, 10_000
_BIT_BLASTING = "fpa2bv", "simplify", "bit-blast", "smt"
_SMALL_EXTENTS = 4, 300, 70_000
_ALIKE_AS_REALS = {DType.f16, DType.bf16, DType.f64, DType.complex128}


class Claim(NamedTuple):
    """That `goal` is true wherever the hypotheses are and, over the reals, `left` has a value."""

    goal: Term
    left: Term | None
    hypotheses: tuple[Term, ...]
    leaves: list[Term]  # what each leaf stands for
    given: tuple[Condition, ...]


def show(path: Path, claim: Claim, is_real: bool, complaint: str) -> None:
    elements = claim.goal, claim.left, claim.hypotheses
    counts = [x.args[1] for x in walk(elements) if x.op in ("count", "integer")]
    conditions = in_order(path.related(symbols(tuple(counts)), path.resolved(claim.given)))
    choices = [x for x in dict.fromkeys(walk((elements, conditions))) if x.op == "choice"]
    domains = tuple(path.options(choice) for choice in choices)
    names = {choice: term("choice", at) for at, choice in enumerate(choices)}
    if (key := (substituted((elements, conditions), names), domains)) in path.solver.shown:
        return
    if is_real and not counts and _is_free_of_formats(elements):
        domains = tuple(_representatives(each) for each in domains)
    for chosen in itertools.product(*domains):
        values = dict(zip(choices, chosen, strict=True))
        if (condition := both(*substituted(conditions, values))) is False:
            continue
        query = _Query(path.solver, substituted(elements, values), condition, is_real, bool(counts))
        if (found := query.counterexample()) is not None:
            for x, value in found.items():
                values[claim.leaves[x.args[1]] if x.op == "leaf" else x] = value
            types = " and ".join(
                dict.fromkeys(each.name for each in chosen if isinstance(each, DType))
            )
            why = query.why + (f", in {types}" if types else "")
            raise Doubt(complaint + why, both(*claim.given), values)
    path.solver.shown.add(key)


def _is_free_of_formats(elements: Any) -> bool:
    return all(
        x.args[1] in ("0", "1", "-1", "2", "0.5") if x.op == "literal" else "convert" not in x.ops
        for x in walk(elements)
    )


def _representatives(domain: tuple[Any, ...]) -> tuple[Any, ...]:
    has_own = {DType.f32: DType.f32 in domain, DType.complex64: DType.complex64 in domain}
    return tuple(
        each
        for each in domain
        if not (
            each in _ALIKE_AS_REALS and has_own[DType.f32 if each.is_float else DType.complex64]
        )
    )


class _Query:
    def __init__(
        self, solver: Solver, elements: Any, condition: Condition, is_real: bool, has_indices: bool
    ) -> None:
        self._solver, self._condition = solver, condition
        self._goal, self._left, self._hypotheses = elements
        self._is_real, self._has_indices = is_real, has_indices
        self.why = ""

    def counterexample(self) -> dict[Term, Any] | None:
        """None if there is none. Otherwise as much of one as the solver found."""
        for has_circuits in (False, True):
            encoding = Encoding(self._solver, self._is_real, self._has_indices, has_circuits)
            formulas = self._formulas(encoding)
            answer, model = self._check(formulas)
            if answer == z3.unsat:
                self._solver.axioms |= encoding.formulas.axioms
                return None
            if not encoding.floats.is_abstract:
                break
        if model is None:
            self.why = ": the solver ran out of steps"
            return {}
        if encoding.unknown_ops:
            self.why = f": too little is known of {', '.join(sorted(encoding.unknown_ops))}"
        return self._values(encoding, formulas, model)

    def _formulas(self, encoding: Encoding) -> list[Formula]:
        goal = encoding.value(self._goal)
        known = [encoding.value(each) for each in self._hypotheses]
        if isinstance(encoding.floats, Reals):
            known += [encoding.is_defined(self._left)] if self._left else []
            if self._goal.op == "same":
                goal = z3.And(goal, encoding.is_defined(self._goal.args[2]))
            encoding.floats.finish()
        condition = self._solver.translated(self._condition)
        return [*encoding.formulas.facts, *known, condition, z3.Not(goal)]

    def _check(self, formulas: list[Formula]) -> tuple[Any, Any]:
        """Z3's own portfolios switch tactics by the clock, so each theory gets a fixed one."""
        context = self._solver.context
        goal = z3.Goal(ctx=context)
        goal.add(formulas)
        is_polynomial = self._is_real and z3.Probe("is-qfnra", context)(goal)
        if is_polynomial or not (self._has_indices or self._is_real):
            steps = ("qfnra-nlsat",) if is_polynomial else _BIT_BLASTING
            solver = z3.Then("simplify", "propagate-values", *steps, ctx=context).solver()
        else:
            solver = z3.SimpleSolver(ctx=context)
        most = _STEPS_OF_NUMBERS if self._has_indices or self._is_real else _STEPS_OF_BITS
        solver.set("rlimit", _STEPS_OF_POLYNOMIALS if is_polynomial else most)
        solver.add(formulas)
        before = _steps_so_far(solver)
        answer = solver.check()
        self._solver.spend(
            _WORK_OF_A_QUERY + (_steps_so_far(solver) - before) // _STEPS_FOR_EACH_WORK
        )
        return answer, solver.model() if answer == z3.sat else None

    def _values(self, encoding: Encoding, formulas: list[Formula], model: Any) -> dict[Term, Any]:
        free = in_order(x for x in symbols(self._condition) if x.op == "variable")
        unknowns = {x: self._solver.translated(x) for x in free}
        for limit in _SMALL_EXTENTS if unknowns else ():
            are_small = [z3.Abs(each) <= limit for each in unknowns.values()]
            if (small := self._check(formulas + are_small)[1]) is not None:
                model = small
                break
        return {
            **{x: model.eval(each, True).as_long() for x, each in unknowns.items()},
            **{x: _number(model, value, x.args[0]) for x, value in encoding.leaves.items()},
        }


def _steps_so_far(solver: Any) -> int:
    steps: int = dict(iter(solver.statistics())).get("rlimit count", 0)
    return steps


def _number(model: Any, value: Value, dtype: DType) -> Any:
    if dtype.is_complex:
        return complex(*(_number(model, part, dtype.real) for part in value))
    x = model.eval(value, True)
    if z3.is_bool(x):
        return z3.is_true(x)
    if z3.is_fp(x):
        if x.isNaN():
            return math.nan
        bits = z3.simplify(z3.fpToIEEEBV(x, x.ctx)).as_long()
        return float(np.array(bits, f"u{dtype.bytes}").view(dtype.numpy))
    if z3.is_real(x):
        return float((x.approx(20) if z3.is_algebraic_value(x) else x).as_fraction())
    return x.as_signed_long() if z3.is_bv(x) and dtype.is_signed else x.as_long()
