"""Takes apart an op of the commonest shape, which would cost lark some thirty steps.

The grammar reads the same text to the same tree, so all that does not match here is left to it.
"""

from __future__ import annotations

import re
from typing import Any

from lark import Token

from eqsat.mlir.syntax.tree import Operation, Signature, make_token

_VALUE = r"%[\w$.\-]++"
_TYPE = r'tensor<[^<>"\n]*+>'
_WORD = r"(?:-?[0-9]++|[A-Z]++)"
_LIST = rf"\[(?:{_WORD}(?:, {_WORD})*+)?\]"
_KEYWORD = rf", [a-z_]++ = (?:{_WORD}|{_LIST}(?: x {_LIST})?)"
ONE_LINE = re.compile(
    rf"(?P<result>{_VALUE}) = (?P<name>stablehlo\.[a-z_0-9]++) "
    rf"(?:(?P<operands>{_VALUE}(?:, {_VALUE})*+)(?P<keywords>(?:{_KEYWORD})*+)"
    rf"|(?P<literal>dense<[\w.+\-]++>))"
    rf" : (?:\((?P<types>{_TYPE}(?:, {_TYPE})*+)\) -> )?(?P<type>{_TYPE})"
    rf"(?=(?: loc\(#\w++\))?\n *+(?:%|(?:stablehlo\.)?return ))"
)
_VALUES = re.compile(_VALUE)
_TYPES = re.compile(_TYPE)
_KEYWORD_PARTS = re.compile(rf"(?P<key>[a-z_]++) =|(?P<word>{_WORD})|(?P<open>\[)|\]")


def take_apart(line: re.Match[str]) -> tuple[Operation, list[tuple[Token, Any]]]:
    """The op, and the entries of its attributes."""
    types = _tokens(line, "ANGLED", "types", _TYPES) if line["types"] else None
    operation = Operation(
        line["name"],
        _token(line, "NAME", "name"),
        _tokens(line, "VALUE", "operands", _VALUES) if line["operands"] else [],
        Signature(types, [_token(line, "ANGLED", "type")]),
        positional=[_token(line, "ANGLED", "literal")] if line["literal"] else [],
        results=[(_token(line, "VALUE", "result"), 1)],
        form=line.group("name", "keywords", "literal", "types", "type"),
    )
    return operation, _keywords(line) if line["keywords"] else []


def _token(line: re.Match[str], kind: str, group: str) -> Token:
    return make_token(kind, line[group], line.start(group))


def _tokens(line: re.Match[str], kind: str, group: str, pattern: re.Pattern[str]) -> list[Token]:
    found = pattern.finditer(line.string, *line.span(group))
    return [make_token(kind, each[0], each.start()) for each in found]


def _keywords(line: re.Match[str]) -> list[tuple[Token, Any]]:
    keywords: list[tuple[Token, list[Any]]] = []
    for part in _KEYWORD_PARTS.finditer(line.string, *line.span("keywords")):
        if part.lastgroup == "key":
            values: list[Any] = []
            keywords.append((make_token("NAME", part["key"], part.start()), values))
            innermost = values
        elif part.lastgroup == "word":
            innermost.append(
                make_token("NAME" if part[0].isalpha() else "NUMBER", part[0], part.start())
            )
        elif part.lastgroup == "open":
            values.append(innermost := [])
    return [(key, values[0] if len(values) == 1 else values) for key, values in keywords]
