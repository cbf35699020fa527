"""Proves one direction of a rule by cases, at ever higher ranks while the budget lasts."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.direction import Direction
from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.goals import Goals
from eqsat.proving.matching import Matching
from eqsat.proving.statements import (
    Statement,
    is_pointwise,
    rewrites_of,
    statements,
    without_commuted,
)
from eqsat.proving.symbolic.path import Doubt, Impossible, paths
from eqsat.proving.symbolic.solver import Obstacle, OutOfBudget, Solver

LOWEST_RANK, HIGHEST_RANK = 2, 4
# In cases and queries: for the lowest rank at which the rule matches, and for each further one.
_BUDGET, _BUDGET_OF_A_FURTHER_RANK = 4_500, 700
_LEAST_GROWTH = 2


@dataclass
class Proof:
    """What was shown, if anything, and what stopped the proof from going further."""

    is_found: bool = False
    max_rank: int | None = None
    axioms: set[Axiom] = field(default_factory=set)
    obstacle: str = "no instance satisfies its conditions"
    doubt: tuple[Matching, Doubt] | None = None
    example: Matching | None = None  # a case whose conditions can hold
    is_out_of_budget: bool = False


def proof_of(direction: Direction, is_real: bool, solver: Solver) -> Proof:
    general = _Attempt(direction, is_real, solver, is_general=True)
    proof = general.proof()
    if general.is_own or proof.is_out_of_budget or (proof.is_found and not proof.doubt):
        return proof
    own = _Attempt(direction, is_real, solver, is_general=False).proof()
    return own if own.is_found or not proof.is_found else proof


class _Attempt:
    def __init__(
        self, direction: Direction, is_real: bool, solver: Solver, is_general: bool
    ) -> None:
        self._direction, self._is_real, self._solver = direction, is_real, solver
        self._is_general = is_general
        self._proof = Proof()
        self.is_own = True  # whether its statements are the rule's own

    def proof(self) -> Proof:
        proof, solver = self._proof, self._solver
        solver.axioms, solver.shown = set(), set()
        try:
            if all(map(is_pointwise, rewrites_of(self._direction, 1))):
                solver.limit = solver.work + _BUDGET
                proof.is_found = self._cover(range(1, 2), is_commuted=True) > 0
                proof.axioms = set(solver.axioms)
            else:
                self._climb()
        except Obstacle as obstacle:
            proof.obstacle, proof.is_out_of_budget = (
                str(obstacle),
                isinstance(obstacle, OutOfBudget),
            )
        finally:
            solver.limit = math.inf
        return proof

    def _climb(self) -> None:
        proof, solver = self._proof, self._solver
        cases, start = 1, solver.work
        for rank in range(1, HIGHEST_RANK + 1):
            before, fewer = solver.work, cases
            solver.limit = before + _BUDGET_OF_A_FURTHER_RANK if proof.is_found else start + _BUDGET
            cases = self._cover(range(rank + 1), is_commuted=False)
            if rank >= LOWEST_RANK and cases:
                proof.is_found, proof.max_rank, proof.axioms = True, rank, set(solver.axioms)
                growth = max(cases / max(fewer, 1), _LEAST_GROWTH)
                if (solver.work - before) * growth > _BUDGET_OF_A_FURTHER_RANK:
                    return

    def _cover(self, ranks: range, is_commuted: bool) -> int:
        """Shows every case at these ranks. Gives the number of those that match."""
        rewrites = chosen = rewrites_of(self._direction, ranks[-1])
        if not is_commuted and len(chosen := without_commuted(rewrites)) < len(rewrites):
            self._solver.axioms.add(Axiom.commutativity)
        matches = 0
        for rewrite in chosen:
            for statement in statements(rewrite, self._is_general, self._is_real):
                is_own = set(statement.ops.values()) <= set().union(*rewrite.families.values())
                self.is_own &= is_own and statement.rewrite is rewrite
                matches += self._cover_statement(statement, ranks)
        return matches

    def _cover_statement(self, statement: Statement, ranks: range) -> int:
        matches = 0
        for path in paths(self._solver):
            self._solver.spend(1)
            matching = Matching(path, *statement, ranks, self._is_real)
            try:
                _show(matching)
            except (Impossible, NoMatch, Undefined):
                continue
            except Doubt as doubt:
                if not path.is_possible():
                    continue
                self._proof.doubt = matching, doubt
                notes = "".join(f"; {each}" for each in dict.fromkeys(matching.ignored))
                raise Obstacle(f"{doubt}{notes}") from None
            if matches or path.is_possible():
                matches += 1
                self._proof.example = matching
        return matches


def _show(matching: Matching) -> None:
    """Raises `Doubt` unless the rule holds in this case, or no instance has it."""
    rewrite, path, results = matching.rewrite, matching.path, matching.match()
    goals = Goals(path, matching.is_real)
    if not rewrite.conclusion:
        built = list(map(matching.built, rewrite.rhs, results))
        for left, right in zip(results, built, strict=True):
            goals.equal(left, right)
        return
    property = rewrite.conclusion.property
    complaint = f"its value may not be {property.name}"
    meaning = matching.conclusion(results[0])
    is_of_matrices = meaning is None or (property.is_builtin and property.name == "symmetric")
    if is_of_matrices and goals.has(results[0], property.name):
        return
    if meaning is None:
        raise Doubt(complaint)
    goals.all_true(meaning, results[0], property.is_builtin, complaint)
