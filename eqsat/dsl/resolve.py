"""Resolves a parsed definition to a `Rule`: its op families, clauses and directions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from eqsat.dsl.direction import Direction
from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.properties import Property, with_properties
from eqsat.dsl.rule import Rule
from eqsat.dsl.scopes import RESERVED
from eqsat.dsl.syntax.tree import Clause, Definition, Expr, Form
from eqsat.dsl.terms import NAMEABLE, OPERATOR_OPS, family
from eqsat.errors import Error, count

_MOST_PATTERNS = 4


def resolve(definition: Definition, properties: Mapping[str, Property]) -> Rule:
    definition = replace(definition, lhs=with_properties(definition.lhs, properties))
    requirement = definition.requirement
    if requirement and requirement.head != "fast_math":
        raise Error("a rule can require only 'fast_math'", requirement.location)
    if definition.supersedes and definition.bidirectional:
        raise Error("a rule that supersedes has one direction", definition.supersedes.location)
    families: dict[str, frozenset[str]] = {}
    for variable, members in definition.families:
        # It may hide another op, so that a new op breaks no rule that has its name.
        if variable.head in {*families, *OPERATOR_OPS, *NAMEABLE & FUNCTIONS.keys(), *RESERVED}:
            raise Error(f"the name '{variable.head}' is taken", variable.location)
        families[variable.head] = family(members)
    patterns, terms = definition.lhs.parts, definition.rhs.parts
    name = definition.name
    if not patterns:
        return Rule(name.head, name.location, bool(requirement), False, ())
    if len(patterns) > _MOST_PATTERNS:
        raise Error(f"a rule may have at most {_MOST_PATTERNS} patterns", patterns[-1].location)
    if not terms and patterns[0].form is not Form.FACT:
        raise Error("a fact ends with what it concludes: 'is' and a property", patterns[0].location)
    if terms and len(patterns) != len(terms):
        message = f"expected {count(len(patterns), 'term')}, one for each pattern, got {len(terms)}"
        raise Error(message, definition.rhs.location)
    clauses = tuple(part for clause in definition.clauses for part in _conjuncts(clause))
    directions = tuple(Direction(*sides, families, clauses) for sides in _sides(definition))
    flags = bool(requirement), bool(definition.supersedes)
    concluded = None if terms else patterns[0].head.name
    return Rule(name.head, name.location, *flags, directions, concluded)


def definition_of(property: Property) -> Rule:
    """Its declaration in the form of a rule: `SUBJECT is property(parameters) => MEANING`.

    Without a meaning, the right side is the subject.
    """
    declaration = property.declaration
    name, subject, parameters = declaration.name, declaration.subject, declaration.parameters
    if (variable := _untyped(subject)).form is not Form.NAME:
        raise Error("a property is about a variable, which may have a type", subject.location)
    arguments = Expr(Form.LIST, None, tuple(each for _, each in parameters), name.location)
    sides = (
        Expr(Form.FACT, property, (subject, arguments), name.location),
        declaration.meaning or variable,
    )
    lhs, rhs = (Expr(Form.LIST, None, (side,), side.location) for side in sides)
    return Rule(name.head, name.location, False, False, (Direction(lhs, rhs, {}, ()),))


def _conjuncts(clause: Clause) -> Iterator[Clause]:
    """Splits `if a and b` into `if a if b`, so that the checker can count the guards that hold."""
    if clause.name or (clause.value.form, clause.value.head) != (Form.OPERATOR, "and"):
        yield clause
    else:
        for part in clause.value.parts:
            yield from _conjuncts(replace(clause, value=part))


def _sides(definition: Definition) -> list[tuple[Expr, Expr]]:
    sides = definition.lhs, definition.rhs
    if not definition.bidirectional:
        return [sides]
    # A variable's type, written on either side, holds in both directions.
    annotated = (expr for side in sides for expr in side.walk() if expr.form is Form.ANNOTATED)
    types = {expr.parts[0]: expr for expr in annotated if _is_variable(expr.parts[0])}
    return [(_typed(lhs, types), _untyped(rhs)) for lhs, rhs in (sides, sides[::-1])]


def _is_variable(expr: Expr) -> bool:
    return expr.form is Form.NAME or (expr.form, expr.head) == (Form.OPERATOR, "const")


def _typed(expr: Expr, types: Mapping[Expr, Expr]) -> Expr:
    if _is_variable(expr):
        return types.get(expr, expr)
    if expr.form is Form.ANNOTATED and _is_variable(expr.parts[0]):
        return expr
    if expr.form is Form.CALL and expr.head in FUNCTIONS and expr.head not in NAMEABLE:
        return expr
    return expr.with_parts(_typed(part, types) for part in expr.parts)


def _untyped(expr: Expr) -> Expr:
    if expr.form is Form.ANNOTATED:
        return _untyped(expr.parts[0])
    return expr.with_parts(map(_untyped, expr.parts))
