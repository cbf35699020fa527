"""Gives each rule a verdict: proved, refuted or unknown.

Take `slice(transpose(x, p), …) => transpose(slice(x, …), p)`:

1. `proof.py` enumerates the ranks and the lists of axes, such as p = [1, 0]. Extents, starts and
   strides stay unknowns, and `x` an unknown function of its index.
2. `application/` assumes what makes the pattern valid and the guards true, by the meaning of ops in
   `semantics/`. It then shows that the right side is valid and has the same type.
3. `equality/` shows that both sides have the same element at any index. What is left once indices
   are settled is a claim about scalars, which `scalars/` puts to Z3.
4. If a case stays in doubt, `refutation.py` makes a program of it and runs the interpreter.

Whatever is not encoded is left out of the assumptions, or ends the proof. It is never assumed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from eqsat.checking.processes import mapped_over_rules
from eqsat.dsl.direction import Direction
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.proving.proof import Proof, proof_of
from eqsat.proving.refutation import Search
from eqsat.proving.statements import most_operands
from eqsat.proving.symbolic.path import Doubt
from eqsat.proving.symbolic.solver import Solver
from eqsat.proving.symbolic.terms import forget_terms

# The fewer ranks a proof covers, the more is left to tests.
_INSTANCES_BY_RANK, _INSTANCES = {2: 30, 3: 18, 4: 12}, 10


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["proved", "refuted", "unknown"]
    reason: str | None = None  # the fault, or what stood in the way
    program: str | None = None  # a counterexample, as text
    max_rank: int | None = None  # of a proof; None for any
    max_operands: int | None = None  # of a concatenation with `...`
    axioms: tuple[str, ...] = ()


def prove_rules(rules: Sequence[Rule], jobs: int) -> Iterator[Outcome]:
    return mapped_over_rules(prove_rule, rules, jobs)


def prove_rule(rule: Rule) -> Outcome:
    """The outcome depends only on the rule's text, and on the version of Z3."""
    if not rule.directions:
        return Outcome("unknown", "a builtin has no text to prove")
    outcomes = []
    for number, direction in enumerate(rule.directions):
        outcome = _outcome(rule, direction, " (read from right to left)" * number)
        if outcome.verdict == "refuted":
            return outcome
        outcomes.append(outcome)
    if unknown := [each for each in outcomes if each.verdict == "unknown"]:
        return unknown[0]
    return Outcome(
        "proved",
        max_rank=min((each.max_rank for each in outcomes if each.max_rank), default=None),
        max_operands=min(
            (each.max_operands for each in outcomes if each.max_operands), default=None
        ),
        axioms=tuple(sorted({axiom for each in outcomes for axiom in each.axioms})),
    )


def _outcome(rule: Rule, direction: Direction, remark: str) -> Outcome:
    forget_terms()
    proof, search = proof_of(direction, rule.requires_fast_math, Solver()), Search(rule, direction)
    is_complete = proof.is_found and proof.max_rank is None
    example = search.in_case(*proof.doubt) if proof.doubt else None
    instances = _INSTANCES_BY_RANK.get(proof.max_rank or 0, _INSTANCES)
    example = example or search.at_random(instances, until_witness=is_complete)
    if proof.is_found and proof.example and not (example or search.has_witness):
        example = search.in_case(proof.example, Doubt(""))
    if example:
        return Outcome("refuted", example.complaint(rule) + remark, example.program(rule))
    if not proof.is_found:
        return Outcome("unknown", proof.obstacle + remark)
    if not search.has_witness:
        return Outcome("unknown", "no instance was found that satisfies its conditions" + remark)
    return _proved(proof, direction)


def _proved(proof: Proof, direction: Direction) -> Outcome:
    calls = (each for each in direction.lhs.walk() if each.head == "concatenate")
    is_variadic = any(part.form is Form.SPREAD for call in calls for part in call.parts)
    return Outcome(
        "proved",
        max_rank=proof.max_rank,
        max_operands=most_operands(direction) if is_variadic else None,
        axioms=tuple(axiom.name for axiom in proof.axioms),
    )
