"""Proves one direction of a rule by cases, at ever higher ranks while the budget lasts."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.direction import Direction
from eqsat.proving.application.matching import Matching
from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.goals import Goals
from eqsat.proving.statements import (
    Statement,
    is_pointwise,
    rewrites_of,
    statements,
    without_commuted,
)
from eqsat.proving.symbolic.path import Doubt, Impossible, Path, paths
from eqsat.proving.symbolic.solver import Obstacle, OutOfBudget, Solver

LOWEST_RANK, HIGHEST_RANK = 2, 4
# In cases and queries: for the lowest rank at which the rule matches, and for each further one.
_BUDGET, _BUDGET_OF_A_FURTHER_RANK = 4_500, 700
_LEAST_GROWTH = 2
_BUDGET_OF_SAMPLES, _PATHS_FOR_A_SAMPLE = 200, 12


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
    if general.is_own or proof.is_out_of_budget or proof.is_found:
        return proof
    return _Attempt(direction, is_real, solver, is_general=False).proof()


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
        if proof.max_rank and proof.max_rank < HIGHEST_RANK and not proof.doubt:
            solver.limit = solver.work + _BUDGET_OF_SAMPLES
            self._sample(range(proof.max_rank + 2))
        solver.limit = math.inf
        proof.is_found &= not proof.doubt
        return proof

    def _sample(self, ranks: range) -> None:
        """Tries some cases of the rank that the budget left out. Only a doubt comes of it."""
        rng, rewrites = Random(0), without_commuted(rewrites_of(self._direction, ranks[-1]))
        all_statements = [
            s for r in rewrites for s in statements(r, self._is_general, self._is_real)
        ]
        try:
            while True:
                statement = rng.choice(all_statements)
                some = islice(paths(self._solver, rng), _PATHS_FOR_A_SAMPLE)
                any(self._is_match(path, statement, ranks) for path in some)
        except Obstacle as obstacle:
            self._proof.obstacle = str(obstacle)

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
                matches += sum(self._is_match(p, statement, ranks) for p in paths(self._solver))
        return matches

    def _is_match(self, path: Path, statement: Statement, ranks: range) -> bool:
        """Shows one case. False if no instance has it."""
        self._solver.spend(1)
        matching = Matching(path, *statement, ranks, self._is_real)
        try:
            _show(matching)
        except (Impossible, NoMatch, Undefined):
            return False
        except Doubt as doubt:
            if not path.is_possible():
                return False
            self._proof.doubt = matching, doubt
            notes = "".join(f"; {each}" for each in dict.fromkeys(matching.ignored))
            raise Obstacle(f"{doubt}{notes}") from None
        if self._proof.example is None and not path.is_possible():
            return False
        self._proof.example = matching
        return True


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
