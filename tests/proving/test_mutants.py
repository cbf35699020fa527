"""No mutant of a default rule is both proved and refuted.

`MUTANTS=1000 pytest tests/proving/test_mutants.py` takes a larger sample than the usual.
"""

import os
from dataclasses import replace
from random import Random

import pytest

import eqsat
from eqsat.checking.check import check_rule
from eqsat.dsl.direction import Direction
from eqsat.dsl.syntax.tree import Form
from eqsat.ir.types import parts_of
from eqsat.proving import proof
from eqsat.proving.prove import prove_rule
from eqsat.proving.refutation import Search
from eqsat.proving.symbolic.solver import Solver
from eqsat.proving.symbolic.terms import forget_terms

PAIRS = [
    *(("+", "-"), ("*", "/"), ("<", "<="), (">", ">="), ("==", "!="), ("and", "or")),
    *(("min", "max"), ("plus", "minus"), ("smaller", "larger"), ("maximum", "minimum")),
    *(("LT", "LE"), ("GT", "GE"), ("EQ", "NE"), ("true", "false"), ("lhs_labels", "rhs_labels")),
]
OPPOSITES = dict(PAIRS) | {b: a for a, b in PAIRS}


def mutations(expr):
    if expr.form is Form.CALL and expr.head in ("inverse", "sorted", "ranks", "abs", "transpose"):
        yield expr.parts[0]
    if expr.form in (Form.ANNOTATED, Form.FACT):
        yield expr.parts[0]
    if expr.form in (Form.CALL, Form.OPERATOR, Form.LIST) and len(set(expr.parts[:2])) == 2:
        yield expr.with_parts([expr.parts[1], expr.parts[0], *expr.parts[2:]])
    if isinstance(expr.head, str) and expr.head in OPPOSITES:
        yield replace(expr, head=OPPOSITES[expr.head])
    if expr.form is Form.VALUE and type(expr.head) is int:
        yield replace(expr, head=expr.head + 1)
    for at, part in enumerate(expr.parts):
        for new in mutations(part):
            yield expr.with_parts([*expr.parts[:at], new, *expr.parts[at + 1 :]])


def mutant(rule, rng):
    old = rng.choice(rule.directions)
    lhs, rhs, clauses, is_fast = old.lhs, old.rhs, list(old._clauses), rule.requires_fast_math
    at = rng.choice([at for at, clause in enumerate(clauses) if not clause.is_advice] or [None])
    match rng.choice(["left", "right", "right", "drop", "drop", "clause", "exact"]):
        case "left" if options := [
            m for m in mutations(lhs) if m.parts[0].form is Form.FACT or rhs.parts
        ]:
            lhs = rng.choice(options)
        case "right" if options := list(mutations(rhs)):
            rhs = rng.choice(options)
        case "drop" if at is not None and not clauses[at].name:
            del clauses[at]
        case "clause" if at is not None and (options := list(mutations(clauses[at].value))):
            clauses[at] = replace(clauses[at], value=rng.choice(options))
        case "exact" if is_fast:
            is_fast = False
        case _:
            return None
    try:
        (new := Direction(lhs, rhs, old._families, tuple(clauses))).check()
    except eqsat.Error:
        return None
    return replace(rule, requires_fast_math=is_fast, directions=(new,))


@pytest.mark.parametrize("seed", range(int(os.environ.get("MUTANTS", 12))))
def test_a_refuted_mutant_has_no_proof(seed, monkeypatch):
    rng, rules, rule = Random(seed), [r for r in eqsat.default_rules() if r.directions], None
    while rule is None:
        rule = mutant(rng.choice(rules), rng)
    (direction,) = rule.directions
    monkeypatch.setattr(proof, "_BUDGET", 1000)
    monkeypatch.setattr(proof, "_BUDGET_OF_A_FURTHER_RANK", 200)
    forget_terms()
    # The proof by itself, without the tests that a verdict adds to it.
    found = proof.proof_of(direction, rule.requires_fast_math, Solver())
    if not found.is_found or not check_rule(rule, 30, seed).program:
        return
    if example := Search(rule, direction).at_random(100):
        types = (t for node in example.instance.sides[0].nodes for t in parts_of(node.type))
        assert found.max_rank and max(type.rank for type in types) > found.max_rank, rule.name
    assert prove_rule(rule).verdict != "proved", rule.name
