"""Loads rule files, the built-in ones among them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from eqsat.dsl.resolve import resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax import parse_definitions
from eqsat.errors import Error, Source
from eqsat.text import decode


def read_rules(source: Source) -> tuple[Rule, ...]:
    rules = []
    for definition in parse_definitions(source):
        try:
            rules.append(resolve(definition))
        except RecursionError:
            raise Error("this rule is nested too deeply", definition.name.location) from None
    return distinct(rules)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    paths = [path for path in files("eqsat.rules").iterdir() if path.name.endswith(".rules")]
    sources = (decode(str(path), path.read_bytes()) for path in sorted(paths, key=str))
    return distinct(rule for source in sources for rule in read_rules(source))


def distinct(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The rules without repeats; two different rules may not share a name."""
    by_name: dict[str, Rule] = {}
    for rule in rules:
        if not isinstance(rule, Rule):
            raise Error(f"expected rules from default_rules() or load_rules(), got {rule!r:.60}")
        first = by_name.setdefault(rule.name, rule)
        if first.location != rule.location:
            raise Error(f"rule '{rule.name}' is already defined at {first.location}", rule.location)
    return tuple(by_name.values())
