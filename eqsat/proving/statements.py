"""What is proved of a direction: each of its rewrites, with each op of each family.

A more general statement is tried first, since it has fewer cases. It implies the rule's own.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from eqsat.checking.instances import without_advice
from eqsat.dsl.direction import Direction, arities_up_to
from eqsat.dsl.rewrite import Apply, Constant, Rewrite, Term, Variable, subterms
from eqsat.dsl.syntax.tree import Clause, Expr, Form
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.proving.application.evaluation import ANY_ELEMENTWISE

_FEWEST_OPERANDS = 3
_LARGE_FAMILY = 9
_FREE_OF_SHAPES = frozenset(
    """dtype holds is_integer lowest highest min max all any eval splat scalar is_splat is_neutral
    is_power_of_two is_finite_constant least least_magnitude positions negated""".split()  # noqa: SIM905
)


class Statement(NamedTuple):
    rewrite: Rewrite
    ops: Mapping[str, str]


def most_operands(direction: Direction) -> int:
    """Of a concatenation. Other ops have as many as their ranks ask for."""
    return max(_FEWEST_OPERANDS, direction.widest)


def rewrites_of(direction: Direction, rank: int) -> list[Rewrite]:
    arities = {
        **arities_up_to(most_operands(direction)),
        "dynamic_slice": range(1, rank + 2),
        "dynamic_update_slice": range(2, rank + 3),
    }
    return list(map(without_advice, direction.rewrites(arities)))


def without_commuted(rewrites: list[Rewrite]) -> list[Rewrite]:
    """The orders of one rewrite's operands share its right side, and the written one is first."""
    first: dict[tuple[int, int], Rewrite] = {}
    for rewrite in rewrites:
        first.setdefault((id(rewrite.rhs), id(rewrite.conclusion)), rewrite)
    return list(first.values())


def statements(rewrite: Rewrite, is_general: bool, is_real: bool) -> Iterator[Statement]:
    """If general, one unknown function stands for the elementwise ops of a large family."""
    rewrite = _generalized(rewrite) if is_general else rewrite
    words = _words(*rewrite.lhs)
    families = {name: ops for name, ops in rewrite.families.items() if name in words}

    def cases(ops: frozenset[str]) -> list[str]:
        alike = ops & ELEMENTWISE - ({"bitcast"} if is_real else set())
        if is_general and len(alike) >= _LARGE_FAMILY:
            return [ANY_ELEMENTWISE, *sorted(ops - alike)]
        return sorted(ops)

    for ops in itertools.product(*map(cases, families.values())):
        yield Statement(rewrite, dict(zip(families, ops, strict=True)))


def _expressions(term: Term) -> Iterator[Expr]:
    yield from [term.shape] if term.shape else []
    yield from (claim.arguments for claim in term.claims)
    if isinstance(term, Apply):
        yield from (expr for _, expr in term.attributes)
    elif isinstance(term, Constant):
        yield term.value


def _words(*terms: Term) -> set[str]:
    """The names and heads in these terms."""
    found: set[str | None] = set()
    for term in subterms(*terms):
        found.add(term.name if isinstance(term, Apply | Variable) else None)
        found.add(term.head if isinstance(term, Apply) else None)
        found.update(*map(_heads, _expressions(term)))
    return {word for word in found if word and word != "_"}


def _heads(expr: Expr) -> set[str]:
    return {each.head for each in expr.walk() if each.form in (Form.NAME, Form.CALL)}


def _generalized(rewrite: Rewrite) -> Rewrite:
    """Without guards on sizes, and with a variable for an op whose parts nothing builds on."""
    needed = _words(*rewrite.rhs)
    for clause in reversed(rewrite.clauses):
        if clause.name and clause.name.head in needed:
            needed |= _heads(clause.value)
    needed -= OPS.keys() - rewrite.families.keys()

    def general(term: Term) -> Term:
        if not isinstance(term, Apply):
            return term
        inner = _words(replace(term, name=None, shape=None, claims=()))
        if term.name in needed and inner.isdisjoint(needed):
            return Variable(
                str(term.name), dtypes=term.dtypes, shape=term.shape, claims=term.claims
            )
        return replace(term, operands=tuple(map(general, term.operands)))

    clauses = tuple(clause for clause in rewrite.clauses if not _weighs_sizes(clause))
    candidate = replace(rewrite, lhs=tuple(map(general, rewrite.lhs)), clauses=clauses)
    if candidate.lhs == rewrite.lhs or _carried(candidate) != _carried(rewrite):
        return rewrite if clauses == rewrite.clauses else replace(rewrite, clauses=clauses)
    return candidate


def _carried(rewrite: Rewrite) -> set[tuple[str, str]]:
    """The attributes that pass from the pattern to the right side."""
    return {
        (term.head, attribute.name)
        for term in rewrite.matched
        if isinstance(term, Apply) and term.head in OPS.keys() & _words(*rewrite.rhs)
        for attribute in OPS[term.head].attributes
        if attribute.optional and attribute.name not in dict(term.attributes)
    }


def _weighs_sizes(clause: Clause) -> bool:
    """Such a guard is nonlinear, and mostly says where a rule saves work."""
    return not clause.name and any(
        each.form is Form.OPERATOR
        and each.head in ("<", "<=", ">", ">=")
        and bool(_heads(each) & {"size", "products"})
        and not any(part.form is Form.VALUE and part.head == 0 for part in each.parts)
        for each in clause.value.walk()
    )


def is_pointwise(rewrite: Rewrite) -> bool:
    """Whether nothing in it can tell one shape from another, so that one element stands for all."""
    claims = [*(claim for _, claim in rewrite.premises), *filter(None, [rewrite.conclusion])]
    declarations = [claim.property.declaration for claim in claims]
    terms = list(subterms(*rewrite.lhs, *rewrite.rhs))
    if not all(each.meaning for each in declarations) or any(term.shape for term in terms):
        return False
    subjects = [expr for each in declarations for expr in each.subject.walk()]
    if any(expr.form is Form.ANNOTATED and len(expr.parts) > 1 for expr in subjects):
        return False
    roots = [
        *(expr for term in terms for expr in _expressions(term)),
        *(clause.value for clause in rewrite.clauses),
        *(claim.arguments for claim in claims),
        *(each.meaning for each in declarations if each.meaning),
    ]
    calls = {expr.head for root in roots for expr in root.walk() if expr.form is Form.CALL}
    calls |= {term.head for term in terms if isinstance(term, Apply)}
    ops = {op for head in calls for op in rewrite.families.get(head, [head])}
    return len(rewrite.lhs) == 1 and ops <= ELEMENTWISE | _FREE_OF_SHAPES
