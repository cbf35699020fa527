"""Turns a written rule into its checked rewrites."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.rule import Apply, Rewrite, Rule, Term, subterms
from eqsat.dsl.scopes import RESERVED, check_scopes
from eqsat.dsl.spreads import expansions
from eqsat.dsl.terms import NAMEABLE, ArityError, TermReader, family
from eqsat.dsl.tree import Definition, Expr, Form
from eqsat.errors import Error
from eqsat.ir.ops import COMMUTATIVE

_LARGEST_PATTERN = 32  # ops, variables and constants
_MOST_COMMUTED_OPS = 8  # each doubles the number of rewrites


def resolve(definition: Definition) -> Rule:
    requirement = definition.requirement
    if requirement and requirement.head != "fast_math":
        raise Error("a rule can require only 'fast_math'", requirement.location)
    families: dict[str, frozenset[str]] = {}
    for variable, members in definition.families:
        if variable.head in {*families, *NAMEABLE, *RESERVED}:
            raise Error(f"the name '{variable.head}' is taken", variable.location)
        families[variable.head] = family(members)
    rewrites = [
        rewrite
        for lhs, rhs in _directions(definition)
        for rewrite in _rewrites(definition, families, lhs, rhs)
    ]
    name = definition.name
    return Rule(name.head, name.location, requirement is not None, tuple(rewrites))


def _directions(definition: Definition) -> list[tuple[Expr, Expr]]:
    sides = definition.lhs, definition.rhs
    if not definition.bidirectional:
        return [sides]
    # A kind that is written on either side holds in both directions.
    annotations = (expr for side in sides for expr in side.walk() if expr.form is Form.ANNOTATED)
    kinds = {annotation.parts[0].head: annotation for annotation in annotations}
    return [(_with_kinds(lhs, kinds), _with_kinds(rhs, {})) for lhs, rhs in (sides, sides[::-1])]


def _rewrites(
    definition: Definition, families: Mapping[str, frozenset[str]], lhs: Expr, rhs: Expr
) -> list[Rewrite]:
    rewrites: list[Rewrite] = []
    misfits: list[ArityError] = []
    # With `...` a rule says itself which positions an operand may have.
    ordered = {e.head for e in lhs.walk() if any(part.form is Form.SPREAD for part in e.parts)}
    for left, right, clauses in expansions(lhs, rhs, definition.clauses, RESERVED):
        reader = TermReader(families)
        try:
            pattern = reader.read(left, pattern=True)
        except ArityError as misfit:
            misfits.append(misfit)
            continue
        if not isinstance(pattern, Apply):
            raise Error("a pattern must start with an op", left.location)
        rewrite = Rewrite(pattern, reader.read(right, pattern=False), reader.families, clauses)
        if len(rewrite.matched) > _LARGEST_PATTERN:
            raise Error(f"a pattern may have at most {_LARGEST_PATTERN} parts", left.location)
        check_scopes(rewrite, left, right)
        rewrites += _commuted(rewrite, left, ordered)
    if not rewrites:
        raise misfits[-1]
    return rewrites


def _with_kinds(expr: Expr, kinds: Mapping[str, Expr]) -> Expr:
    """The expression with these annotations of its names and no others."""
    if expr.form is Form.ANNOTATED:
        expr = expr.parts[0]
    if expr.form is Form.NAME:
        return kinds.get(expr.head, expr)
    if expr.head == "const" or (expr.form is Form.CALL and expr.head in FUNCTIONS):
        return expr
    return replace(expr, parts=tuple(_with_kinds(part, kinds) for part in expr.parts))


def _commuted(rewrite: Rewrite, lhs: Expr, ordered: Collection[str]) -> Iterator[Rewrite]:
    """The rewrite with each order of the operands of its commutative ops."""

    def commutes(term: Term) -> bool:
        return (
            isinstance(term, Apply)
            and term.head not in ordered
            and bool(rewrite.ops(term) & COMMUTATIVE)
            and term.operands != term.operands[::-1]
        )

    def orders(term: Term) -> Iterator[tuple[Term, frozenset[str]]]:
        """Each order, with the heads whose operands it swaps."""
        if not isinstance(term, Apply):
            yield term, frozenset()
            return
        for choice in itertools.product(*map(orders, term.operands)):
            operands = tuple(operand for operand, _ in choice)
            swapped = frozenset[str]().union(*(heads for _, heads in choice))
            yield replace(term, operands=operands), swapped
            if commutes(term):
                yield replace(term, operands=operands[::-1]), swapped | {term.head}

    if sum(map(commutes, subterms(rewrite.lhs))) > _MOST_COMMUTED_OPS:
        raise Error(
            f"a pattern may have at most {_MOST_COMMUTED_OPS} commutative ops", lhs.location
        )
    for pattern, swapped in orders(rewrite.lhs):
        families = {
            name: ops & COMMUTATIVE if name in swapped else ops
            for name, ops in rewrite.families.items()
        }
        yield replace(rewrite, lhs=pattern, families=families)
