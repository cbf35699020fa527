"""Cuts the text of an op out of its file, so that it can be printed elsewhere."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping

from lark import Token

from eqsat.mlir.syntax.patterns import COMMENT, LOCATION, STRING, VALUE, end_of_brackets
from eqsat.mlir.syntax.tree import Block, Definition, Operation, position

_SCAN = re.compile(rf"{STRING}|({VALUE}|{COMMENT}|(?<![\w$.@!#]){LOCATION})")
_REFERENCE = re.compile(rf"@{STRING}|{STRING}|[@#!][\w$.\-]++|dense_resource<[^>]*+>")
_HOLE = "\0"  # no text that parses has one outside of strings, where it is escaped first


def cut(
    text: str, operation: Operation, replaced: Mapping[int, tuple[Token, str | int]]
) -> list[str | int]:
    """Its text after the `=`, in pieces, with the tokens at some positions `replaced`.

    Comments and locations go. The values that its regions define get names that the printer
    gives to nothing else.
    """
    start = position(operation.token)
    edits = {at: (at + len(token), new) for at, (token, new) in replaced.items()}
    for inner in Block(operation.token, [], [operation]).walk():
        if inner.token in ("call", "return"):  # short only directly inside a function
            at = position(inner.token)
            edits[at] = at + len(inner.token), inner.name
    names: dict[str, str] = {}
    for begin, end in _spans(text, start, operation.end):
        if text[begin] != "%":
            edits[begin] = end, ""
        elif begin not in edits:
            name, mark, index = text[begin:end].partition("#")
            edits[begin] = end, names.setdefault(name, f"%in{len(names)}") + mark + index
    parts, holes, at = [], [], start
    for begin, (end, new) in [*sorted(edits.items()), (operation.end, (0, ""))]:
        parts += [text[at:begin].replace(_HOLE, r"\00"), new if isinstance(new, str) else _HOLE]
        holes += [new] if isinstance(new, int) else []
        at = end
    pieces = _tidied("".join(parts), _indent(text, operation.start)).split(_HOLE)
    pairs = itertools.zip_longest(pieces, holes, fillvalue="")
    return [piece for pair in pairs for piece in pair if piece != ""]


def cut_alias(text: str, alias: Definition) -> str:
    definition = Operation("", alias.token, end=alias.end)
    return "".join(map(str, cut(text, definition, {})))


def _spans(text: str, at: int, limit: int) -> Iterator[tuple[int, int]]:
    """Of the values, comments and locations."""
    while match := _SCAN.search(text, at, limit):
        at = match.end()
        if match[1] and not match[1].startswith(("%", "//")):
            at = min(end_of_brackets(text, at) or at, limit)
        if match[1]:
            yield match.start(), at


def _indent(text: str, at: int) -> str:
    start = at
    while start and text[start - 1] in " \t":
        start -= 1
    return text[start:at]


def _tidied(text: str, indent: str) -> str:
    lines = (line.removeprefix(indent).rstrip() for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def references(text: str) -> list[str]:
    """The symbols, aliases and resources that it may refer to."""
    return [found for found in _REFERENCE.findall(text) if found[0] != '"']
