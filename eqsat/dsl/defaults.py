"""The default rules, parsed only as programs need them.

A statement of these files starts a line, and its text is skimmed for its name, its requirement and
the ops of its pattern. The statements of one file that are of one kind, such as its exact facts,
are parsed together when the first is needed. A test compares all this with `read_rules`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from eqsat.cache import cached_value
from eqsat.dsl.direction import Direction
from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.properties import Property, declared
from eqsat.dsl.resolve import resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Clause, Declaration, Definition, Expr, Form, Statement
from eqsat.dsl.terms import NAMEABLE
from eqsat.errors import Location, Source
from eqsat.text import decode

_START = re.compile(r"^(?=(?:rule|fact|property|builtin) )", re.MULTILINE)
_NAMES = re.compile(r"(?P<keyword>\w+) (?P<name>\w+)(?:\s+mirrored as (?P<mirror>\w+))?")
_CLAUSE = re.compile(r"\b(?:if|let|pays)\b")
_SYNTAX = ("grammar.lark", "parser.py", "mirror.py", "tree.py")
_PARSER = ("errors.py", "dsl/defaults.py", *(f"dsl/syntax/{name}" for name in _SYNTAX))


class _Group(NamedTuple):
    """Statements that are parsed together."""

    source: Source
    keyword: str
    requires_fast_math: bool


@cache
def builtin_sources() -> list[Source]:
    folders = (folder for folder in files("eqsat.rules").iterdir() if folder.is_dir())
    paths = [path for each in folders for path in each.iterdir() if path.name.endswith(".rules")]
    return [decode(str(path), path.read_bytes()) for path in sorted(paths, key=str)]


@cache
def builtin_properties() -> Mapping[str, Property]:
    groups = (_Group(s, "property", False) for s in builtin_sources() if "\nproperty " in s.text)
    statements = (each for group in groups for each in _statements(group))
    return declared((each for each in statements if isinstance(each, Declaration)), True)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    """In the order of their files and lines."""
    return tuple(rule for source in builtin_sources() for rule in _skimmed(source))


def is_builtin(rule: Rule) -> bool:
    return rule in _builtin_set()


@cache
def _builtin_set() -> frozenset[Rule]:
    return frozenset(builtin_rules())


@dataclass(frozen=True)
class _Unparsed(Sequence[Direction]):
    group: _Group
    name: str
    length: int

    def __getitem__(self, index: Any) -> Any:
        return _resolved(self.group)[self.name].directions[index]

    def __iter__(self) -> Iterator[Direction]:
        return iter(_resolved(self.group)[self.name].directions)

    def __len__(self) -> int:
        return self.length


def _skimmed(source: Source) -> Iterator[Rule]:
    for line, text, group in _pieces(source):
        if group.keyword == "property" or not (names := _NAMES.match(text)):
            continue
        header, _, body = text.partition(":")
        *left, right = re.split("<?=>", _CLAUSE.split(body, maxsplit=1)[0])
        patterns = [*left, right] if "<=>" in body or not left else left
        ops = frozenset.intersection(*map(_ops_named, patterns))
        concluded = re.findall(r"\bis (\w+)", right)[-1] if group.keyword == "fact" else None
        for part in filter(names.group, ("name", "mirror")):
            name, above = names[part], text[: names.start(part)].split("\n")
            location = Location(source, line + len(above) - 1, len(above[-1]) + 1)
            directions = _Unparsed(group, name, len(patterns)) if body else ()
            supersedes = header.rstrip().endswith(" supersedes")
            yield Rule(
                name, location, group.requires_fast_math, supersedes, directions, concluded, ops
            )


def _ops_named(pattern: str) -> frozenset[str]:
    calls = re.findall(r"\b(?!(?:not|and|or)\b)(\w+)\(", pattern)
    if re.search(r"[^\w\s]\.\.\.|(?:as|:) \w+\.\.\.|\beval\(", pattern):
        calls = calls[:1]  # the others may be repeated no times, or not be matched at all
    return frozenset(op for op in calls if op in NAMEABLE and op not in FUNCTIONS)


def _pieces(source: Source) -> Iterator[tuple[int, str, _Group]]:
    """Each statement without its comments, with its first line and its group."""
    line = 1
    for text in _START.split(re.sub("#.*", "", source.text)):
        keyword = text.partition(" ")[0]
        yield line, text, _Group(source, keyword, "requires fast_math" in text)
        line += text.count("\n")


@cache
def _resolved(group: _Group) -> dict[str, Rule]:
    definitions = (each for each in _statements(group) if isinstance(each, Definition))
    return {each.name.head: resolve(each, builtin_properties()) for each in definitions}


def _statements(group: _Group) -> list[Statement]:
    def parsed() -> list[Statement]:
        from eqsat.dsl.syntax.parser import parse_statements

        pieces = _pieces(group.source)
        kept = (text if its == group else "\n" * text.count("\n") for _, text, its in pieces)
        return parse_statements(group.source, "".join(kept))

    return cached_value(
        [_parser_text(), ascii((*group, group.source.text)).encode()],
        (Clause, Declaration, Definition, Expr, Form, Location, Source),
        parsed,
    )


@cache
def _parser_text() -> bytes:
    return b"".join(files("eqsat").joinpath(path).read_bytes() for path in _PARSER)
