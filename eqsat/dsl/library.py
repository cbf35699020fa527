"""Loads rule files, the built-in ones among them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

from eqsat.cache import cached_value
from eqsat.dsl.resolve import resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.dsl.syntax.tree import Clause, Definition, Expr, Form, Include
from eqsat.errors import Error, Location, Source, suggest
from eqsat.text import decode, read_source


def read_rules(source: Source) -> tuple[Rule, ...]:
    """The rules of a file and of those that it includes, each file once."""
    rules = []
    seen = {os.path.realpath(source.name)}
    pending = parse_statements(source)[::-1]
    while pending:
        if isinstance(statement := pending.pop(), Definition):
            rules.append(_checked(statement))
            continue
        included = _included(statement)
        if (path := os.path.realpath(included.name)) not in seen:
            seen.add(path)
            pending += parse_statements(included)[::-1]
    return distinct(rules)


def rules_defined_in(source: Source) -> list[Rule]:
    """The rules of one file, without those that it includes."""
    return [_checked(each) for each in parse_statements(source) if isinstance(each, Definition)]


def _included(include: Include) -> Source:
    try:
        return read_source(
            os.path.join(os.path.dirname(include.location.source.name), include.path)
        )
    except Error as error:
        raise Error(error.message, include.location) from None


def _checked(definition: Definition) -> Rule:
    try:
        rule = resolve(definition)
        for direction in rule.directions:
            direction.check()
    except RecursionError:
        raise Error("this rule is nested too deeply", definition.name.location) from None
    return rule


def builtin_sources() -> list[Source]:
    paths = [path for path in files("eqsat.rules").iterdir() if path.name.endswith(".rules")]
    return [decode(str(path), path.read_bytes()) for path in sorted(paths, key=str)]


@cache
def builtin_rules() -> tuple[Rule, ...]:
    """The default rules. Their static checks cost as much as parsing, and are left to a test."""
    sources = builtin_sources()
    code = ("errors.py", "dsl/syntax/grammar.lark", "dsl/syntax/parser.py", "dsl/syntax/tree.py")
    statements = cached_value(
        [
            *(files("eqsat").joinpath(path).read_bytes() for path in code),
            *(ascii((source.name, source.text)).encode() for source in sources),
        ],
        (Clause, Definition, Expr, Form, Location, Source),
        lambda: [statement for source in sources for statement in parse_statements(source)],
    )
    return distinct(resolve(each) for each in statements if isinstance(each, Definition))


def is_builtin(rule: Rule) -> bool:
    return rule in _builtin_set()


@cache
def _builtin_set() -> frozenset[Rule]:
    return frozenset(builtin_rules())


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
