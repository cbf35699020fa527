"""Parses MLIR text into the tree of `tree.py`."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import lark
from lark import Lark, Token, UnexpectedToken

from eqsat.cache import cached_bytes
from eqsat.mlir.syntax.lexer import tokens
from eqsat.mlir.syntax.tree import Definition, Operation, TokenError, position
from eqsat.mlir.syntax.tree_builder import OP_NAME, TreeBuilder, mark_ends
from eqsat.mlir.syntax.vocabulary import Vocabulary
from eqsat.parsing import unexpected

_TOKENS_BETWEEN_REPORTS = 4096
# The terminals that are no fixed text.
_TERMINAL_NAMES = {
    "SYMBOL": "an @name",
    "BLOCK_NAME": "a block label",
    "NUMBER": "a number",
    "STRING": "a string",
    "LAYOUTS": "dimension numbers",
    "RESOURCES": "resources",
    **dict.fromkeys(["VALUE", "ONE_LINE"], "a %value"),
    **dict.fromkeys(["NAME", "SHARDING", "COMPUTATION", "TRUTH"], "a name"),
    **dict.fromkeys(["HASH_NAME", "ANGLES"], "an attribute"),
    **dict.fromkeys(["BANG_NAME", "ANGLED"], "a type"),
}


@dataclass(frozen=True)
class Syntax:
    vocabulary: Vocabulary
    grammars: tuple[str, ...]  # packages whose grammar.lark extends this one's
    builder: type[TreeBuilder]


def parse_items(
    text: str, syntax: Syntax, report: Callable[[float], None]
) -> list[Operation | Definition]:
    """All that stands at the top level. `report` is told the share of the text that is done."""
    parser = _parser(syntax)
    literals = {terminal.pattern.value: terminal.name for terminal in parser.terminals}
    run = parser.parse_interactive("")
    try:
        found = tokens(text, literals, run.choices, syntax.vocabulary.is_known)
        for number, token in enumerate(found, 1):
            run.feed_token(token)
            if not number % _TOKENS_BETWEEN_REPORTS:
                report(position(token) / len(text))
        last = Token("$END", "", len(text.rstrip()))
        items: list[Operation | Definition] = run.feed_token(last)
    except UnexpectedToken as error:
        _blame_op(run.parser_state.value_stack, syntax.vocabulary)
        error.interactive_parser = run
        raise TokenError(error.token, unexpected(parser, error, _TERMINAL_NAMES)) from None
    except TokenError as error:
        if not error.token:  # the lexer found no token
            _blame_op(run.parser_state.value_stack, syntax.vocabulary)
        raise
    mark_ends(items, len(text))
    return items


def _blame_op(stack: list[Any], vocabulary: Vocabulary) -> None:
    """Text that does not parse is likely the syntax of an op that eqsat does not know."""
    names = [item for item in stack if isinstance(item, Token) and item.type == OP_NAME]
    # An op's name is checked only once the next token is read, which may itself be the error.
    match stack:
        case [*_, Token(type="NAME") as name] if "." in name:
            vocabulary.check_spelling(name, name)
            names.append(name)
    if names:
        vocabulary.blame(names[-1])


@cache
def _parser(syntax: Syntax) -> Lark:
    paths = (files(package) / "grammar.lark" for package in (__package__, *syntax.grammars))
    grammar = "".join(path.read_text(encoding="utf-8") for path in paths)

    def build() -> bytes:
        saved = io.BytesIO()
        builder = syntax.builder(syntax.vocabulary)
        Lark(grammar, parser="lalr", lexer="basic", transformer=builder).save(saved)
        return saved.getvalue()

    key = grammar, repr(syntax), lark.__version__, sys.version
    return Lark.load(io.BytesIO(cached_bytes(map(str.encode, key), build)))
