"""Loads rule files, the built-in ones among them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from eqsat.dsl.defaults import builtin_properties
from eqsat.dsl.properties import Property, declared
from eqsat.dsl.resolve import definition_of, resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.dsl.syntax.tree import Declaration, Definition, Expr, Form, Include, Statement
from eqsat.errors import Error, Source, suggest
from eqsat.text import read_source


def read_rules(source: Source) -> tuple[Rule, ...]:
    """The rules and facts of a file and of those that it includes, each file once."""
    statements: list[Statement] = []
    seen = {os.path.realpath(source.name)}
    pending = parse_statements(source)[::-1]
    while pending:
        if not isinstance(statement := pending.pop(), Include):
            statements.append(statement)
            continue
        included = _included(statement)
        if (path := os.path.realpath(included.name)) not in seen:
            seen.add(path)
            pending += parse_statements(included)[::-1]
    return distinct(rules_stated(statements))


def rules_stated(statements: Sequence[Statement]) -> list[Rule]:
    """The checked rules of a user's statements, whose own properties hide the default ones."""
    own = declared((each for each in statements if isinstance(each, Declaration)), False)
    for property in own.values():
        definition_of(property).directions[0].check()
    definitions = [each for each in statements if isinstance(each, Definition)]
    asks = any(expr.form is Form.FACT for each in definitions for expr in _parts(each))
    properties = {**(builtin_properties() if asks else {}), **own}
    return [_checked(definition, properties) for definition in definitions]


def _parts(definition: Definition) -> Iterator[Expr]:
    """Without recursion, since a rule may be nested too deeply."""
    pending = [definition.lhs]
    while pending:
        yield (expr := pending.pop())
        pending += expr.parts


def rules_defined_in(source: Source, names: Sequence[str], others: Iterable[Source]) -> list[Rule]:
    """The named rules of one file. `others` stand in for its includes, to declare properties."""
    own = parse_statements(source)
    statements = [*own, *(each for other in others for each in parse_statements(other))]
    wanted = [each for each in own if isinstance(each, Definition) and each.name.head in names]
    return rules_stated([*(each for each in statements if isinstance(each, Declaration)), *wanted])


def _included(include: Include) -> Source:
    try:
        return read_source(
            os.path.join(os.path.dirname(include.location.source.name), include.path)
        )
    except Error as error:
        raise Error(error.message, include.location) from None


def _checked(definition: Definition, properties: Mapping[str, Property]) -> Rule:
    try:
        rule = resolve(definition, properties)
        for direction in rule.directions:
            direction.check()
    except RecursionError:
        raise Error("this rule is nested too deeply", definition.name.location) from None
    return rule


def distinct(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The rules without repeats; two different rules may not share a name."""

    def place(rule: Rule) -> object:  # a file may be reached by several paths
        return rule.location.line, rule.location.column, rule.location.source.text

    by_name: dict[str, Rule] = {}
    for rule in rules:
        if not isinstance(rule, Rule):
            raise Error(f"expected rules from default_rules() or load_rules(), got {rule!r:.60}")
        first = by_name.setdefault(rule.name, rule)
        if place(first) != place(rule):
            raise Error(f"rule '{rule.name}' is already defined at {first.location}", rule.location)
    return tuple(by_name.values())


def named(rules: Sequence[Rule], patterns: Iterable[str]) -> list[Rule]:
    """The rules whose name, or whose file's name, fits one of the shell patterns."""
    found: set[Rule] = set()
    for pattern in patterns:
        fitting = [r for r in rules if fnmatchcase(r.name, pattern) or fnmatchcase(r.file, pattern)]
        if not fitting:
            hint = suggest(pattern, {name for rule in rules for name in (rule.name, rule.file)})
            raise Error(f"no rule or rule file is named '{pattern}'{hint}")
        found.update(fitting)
    return [rule for rule in rules if rule in found]
