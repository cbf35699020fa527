"""The default rules, parsed only as programs need them.

A statement of these files starts a line, and its text is skimmed for its name, its requirement and
the ops of its pattern. It is parsed once a program has those ops, or, if a fact, once a rule asks
for its property. A test compares what is skimmed with what is parsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from eqsat.cache import store_value, stored_value
from eqsat.dsl.direction import Direction
from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.properties import Property, declared
from eqsat.dsl.resolve import resolve
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Clause, Declaration, Definition, Expr, Form, Statement
from eqsat.dsl.terms import INFIX, NAMEABLE
from eqsat.errors import Location, Source
from eqsat.ir.ops import VIEWS
from eqsat.text import decode

_START = re.compile(r"^(?=(?:rule|fact|property|builtin) )", re.MULTILINE)
_NAMES = re.compile(r"(?:rule|fact|builtin) (?P<name>\w+)(?:\s+mirrored as (?P<mirror>\w+))?")
_CLAUSE = re.compile(r"\b(?:if|let|pays)\b")
_NOT_TENSORS = re.compile(r"\[[^][]*]|\bis \w+\(.*")  # lists, and from a fact's arguments on
_TREE_CLASSES = Clause, Declaration, Definition, Expr, Form, Location, Source
_SYNTAX = ("grammar.lark", "parser.py", "mirror.py", "tree.py")
_PARSER = ("errors.py", "dsl/defaults.py", *(f"dsl/syntax/{name}" for name in _SYNTAX))


@cache
def builtin_sources() -> list[Source]:
    folders = (folder for folder in files("eqsat.rules").iterdir() if folder.is_dir())
    paths = [path for each in folders for path in each.iterdir() if path.name.endswith(".rules")]
    return [decode(str(path), path.read_bytes()) for path in sorted(paths, key=str)]


@cache
def builtin_properties() -> Mapping[str, Property]:
    statements = (
        file.statements(line)[0]
        for file in _files()
        for line, text in file.texts.items()
        if text.startswith("property ")
    )
    return declared((each for each in statements if isinstance(each, Declaration)), True)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    """In the order of their files and lines."""
    return tuple(rule for file in _files() for line in file.texts for rule in _skimmed(file, line))


def is_builtin(rule: Rule) -> bool:
    return rule in _builtin_set()


@cache
def _builtin_set() -> frozenset[Rule]:
    return frozenset(builtin_rules())


def cache_parsed_rules() -> None:
    """Stores the statements parsed so far, for later processes."""
    for file in _files():
        file.store()


class _File:
    """A file of default rules, with those of its statements that have been parsed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.texts: dict[int, str] = {}  # of its statements without comments, by their first lines
        line = 1
        for text in _START.split(re.sub("#.*", "", source.text)):
            self.texts[line] = text
            line += text.count("\n")
        self._has_news = False

    @cached_property
    def _key(self) -> list[bytes]:
        return [_parser_text(), ascii((self.source.name, self.source.text)).encode()]

    @cached_property
    def _parsed(self) -> dict[int, list[Statement]]:
        return stored_value(self._key, _TREE_CLASSES) or {}

    def statements(self, line: int) -> list[Statement]:
        """The one that starts on this line, and its mirror image if it has one."""
        if line not in self._parsed:
            from eqsat.dsl.syntax.parser import parse_statements

            excerpt = "\n" * (line - 1) + self.texts[line]
            self._parsed[line], self._has_news = parse_statements(self.source, excerpt), True
        return self._parsed[line]

    def store(self) -> None:
        if self._has_news:
            self._has_news = False
            store_value(self._key, dict(self._parsed))


@dataclass(frozen=True)
class _Unparsed(Sequence[Direction]):
    file: _File
    line: int
    is_mirror: bool
    length: int

    @cached_property
    def _directions(self) -> Sequence[Direction]:
        definition = self.file.statements(self.line)[self.is_mirror]
        assert isinstance(definition, Definition)
        return resolve(definition, builtin_properties()).directions

    def __getitem__(self, index: Any) -> Any:
        return self._directions[index]

    def __iter__(self) -> Iterator[Direction]:
        return iter(self._directions)

    def __len__(self) -> int:
        return self.length


def _skimmed(file: _File, line: int) -> Iterator[Rule]:
    text = file.texts[line]
    if not (names := _NAMES.match(text)):
        return
    header, _, body = text.partition(":")
    flags = "requires fast_math" in header, header.rstrip().endswith(" supersedes")
    *left, right = re.split("<?=>", _CLAUSE.split(body, maxsplit=1)[0])
    patterns = [*left, right] if "<=>" in body or not left else left
    ops = frozenset.intersection(*map(_ops_named, patterns))
    concluded = re.findall(r"\bis (\w+)", right)[-1] if text.startswith("fact") else None
    head, _, operands = right.strip().partition("(")
    is_view = head in VIEWS and f"{head}(" in "".join(left)
    may_simplify = "<=>" in body or is_view or not head or not operands or head.startswith("const ")
    for part in filter(names.group, ("name", "mirror")):
        above = text[: names.start(part)].split("\n")
        location = Location(file.source, line + len(above) - 1, len(above[-1]) + 1)
        directions = _Unparsed(file, line, part == "mirror", len(patterns)) if body else ()
        yield Rule(names[part], location, *flags, directions, concluded, ops, may_simplify)


def _ops_named(pattern: str) -> frozenset[str]:
    """Ops that every match of the pattern has."""
    pattern = _NOT_TENSORS.sub("[]", pattern)
    calls = re.findall(r"\b(?!(?:not|and|or)\b)(\w+)\(", pattern)
    if re.search(r"[^\w\s]\.\.\.|(?:as|:) \w+\.\.\.|\beval\(", pattern):
        calls = calls[:1]  # the others may be repeated no times, or not be matched at all
    else:
        calls += (op for symbol, op in INFIX.items() if f" {symbol} " in pattern)
    return frozenset(op for op in calls if op in NAMEABLE and op not in FUNCTIONS)


@cache
def _files() -> list[_File]:
    return list(map(_File, builtin_sources()))


@cache
def _parser_text() -> bytes:
    return b"".join(files("eqsat").joinpath(path).read_bytes() for path in _PARSER)
