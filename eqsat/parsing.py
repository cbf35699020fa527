"""Syntax errors from lark, worded for users. The MLIR parser and the rule parser share this."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from eqsat.errors import Error, Location, Source, shorten

_MOST_ALTERNATIVES = 6


def locate(source: Source, token: Token) -> Location:
    return Location(source, token.line or 1, token.column or 1)


def run_parser(parser: Lark, source: Source, terminal_names: Mapping[str, str]) -> Any:
    """Parse. A syntax error calls the grammar's patterns by `terminal_names`."""
    try:
        return parser.parse(source.text)
    except UnexpectedToken as error:
        location = Location(source, error.line, error.column)
        if error.token.type == "$END":
            lines = source.text.rstrip().split("\n")
            location = Location(source, len(lines), len(lines[-1]) + 1)
        raise Error(unexpected(parser, error, terminal_names), location) from None
    except UnexpectedInput as error:
        message = f"unexpected character {source.text[error.pos_in_stream or 0]!r}"
        raise Error(message, Location(source, error.line, error.column)) from None


def unexpected(parser: Lark, error: UnexpectedToken, terminal_names: Mapping[str, str]) -> str:
    found = "end of file" if error.token.type == "$END" else f"'{shorten(error.token)}'"
    expected = {
        terminal_names.get(name) or f"'{parser.get_terminal(name).pattern.value}'"
        for name in error.accepts or error.expected
        if name != "$END"
    }
    if not 0 < len(expected) <= _MOST_ALTERNATIVES:
        return f"unexpected {found}"
    return f"unexpected {found}; expected {' or '.join(sorted(expected))}"
