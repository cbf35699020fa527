"""The default rules. Those that require fast math are parsed only when one of them is first used.

A rule's name, place and requirement are read from the first words of its statement, which in these
files starts a line. A test makes the checks of `read_rules`, which are as slow as parsing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from eqsat.cache import cached_value
from eqsat.dsl.direction import Direction
from eqsat.dsl.properties import Property, declared
from eqsat.dsl.resolve import resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.dsl.syntax.tree import Clause, Declaration, Definition, Expr, Form, Statement
from eqsat.errors import Location, Source
from eqsat.text import decode

_START = re.compile(r"^(?=(?:rule|fact|property|builtin) )", re.MULTILINE)
_HEADER = re.compile(
    r"(?:rule|fact) (?P<name>\w+)\b(?:\s+mirrored as (?P<mirror>\w+)\b)?"
    r"[^:]*\brequires fast_math\b\s*(?P<supersedes>supersedes)?:"
)
_SYNTAX = ("grammar.lark", "parser.py", "mirror.py", "tree.py")
_PARSER = ("errors.py", *(f"dsl/syntax/{name}" for name in _SYNTAX))


@cache
def builtin_sources() -> list[Source]:
    folders = (folder for folder in files("eqsat.rules").iterdir() if folder.is_dir())
    paths = [path for each in folders for path in each.iterdir() if path.name.endswith(".rules")]
    return [decode(str(path), path.read_bytes()) for path in sorted(paths, key=str)]


@cache
def builtin_properties() -> Mapping[str, Property]:
    return declared((each for each in _statements(False) if isinstance(each, Declaration)), True)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    """In the order of their files and lines."""
    rules = [*_resolved(False).values(), *_unparsed()]
    return tuple(sorted(rules, key=lambda rule: (rule.location.source.name, rule.location.line)))


def is_builtin(rule: Rule) -> bool:
    return rule in _builtin_set()


@cache
def _builtin_set() -> frozenset[Rule]:
    return frozenset(builtin_rules())


@dataclass(frozen=True)
class _Unparsed(Sequence[Direction]):
    name: str

    def __getitem__(self, index: Any) -> Any:
        return _resolved(True)[self.name].directions[index]

    def __len__(self) -> int:
        return len(_resolved(True)[self.name].directions)


def _unparsed() -> Iterator[Rule]:
    for source in builtin_sources():
        line = 1
        for statement in _START.split(source.text):
            if header := _HEADER.match(statement):
                for group in filter(header.group, ("name", "mirror")):
                    name, above = header[group], statement[: header.start(group)].split("\n")
                    location = Location(source, line + len(above) - 1, len(above[-1]) + 1)
                    yield Rule(name, location, True, bool(header["supersedes"]), _Unparsed(name))
            line += statement.count("\n")


@cache
def _resolved(fast_math: bool) -> dict[str, Rule]:
    definitions = (each for each in _statements(fast_math) if isinstance(each, Definition))
    return {each.name.head: resolve(each, builtin_properties()) for each in definitions}


@cache
def _statements(fast_math: bool) -> list[Statement]:
    """Those with a `_HEADER`, or else all the others."""

    def parsed(source: Source) -> list[Statement]:
        kept = (
            text if bool(_HEADER.match(text)) == fast_math else "\n" * text.count("\n")
            for text in _START.split(source.text)
        )
        return parse_statements(source, "".join(kept))

    sources = builtin_sources()
    return cached_value(
        [
            *(files("eqsat").joinpath(path).read_bytes() for path in (*_PARSER, "dsl/defaults.py")),
            *(ascii((source.name, source.text, fast_math)).encode() for source in sources),
        ],
        (Clause, Declaration, Definition, Expr, Form, Location, Source),
        lambda: [statement for source in sources for statement in parsed(source)],
    )
