"""Parses MLIR text into the tree of `tree.py`."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from eqsat.errors import Source
from eqsat.mlir.attributes import integer, unquote
from eqsat.mlir.ops import check_known
from eqsat.mlir.tree import Block, Operation, Signature, TokenError, Typed
from eqsat.text import run_parser

_BRACKET_DEPTH = 16
_TERMINAL_NAMES = {
    "VALUE": "a %value",
    "SYMBOL": "an @name",
    "NAME": "a name",
    "HASH_NAME": "an attribute",
    "BANG_NAME": "a type",
    "ANGLED": "a type",
    "BLOCK_NAME": "a block label",
    "NUMBER": "a number",
    "STRING": "a string",
}
_SHORT_NAMES = {"return": "func.return", "call": "func.call"}

Argument = tuple[Token, Token, dict[str, Any]]


def parse_operations(source: Source) -> tuple[list[Operation], dict[str, Any]]:
    """The top-level operations, and the attributes that aliases stand for."""
    items = run_parser(_parser(), source, _TERMINAL_NAMES, _blame_earlier_token)
    aliases: dict[str, Any] = dict(item for item in items if isinstance(item, tuple))
    return [item for item in items if isinstance(item, Operation)], aliases


def _blame_earlier_token(error: UnexpectedInput) -> None:
    """An op's name is checked only once the next token is read, which may itself be the error."""
    match getattr(error.state, "value_stack", []):
        case [*_, Token(type="NAME") as name] if "." in name:
            check_known(name, name)
    # Brackets that balance are part of the name before them, so these are left over.
    if (token := getattr(error, "token", None)) == "<":
        raise TokenError(token, "this '<' is never closed, or a space stands before it")


def _balanced(opening: str, closing: str) -> str:
    plain = rf'->|-|[^{opening}{closing}"\-]++|"(?:[^"\\\n]++|\\.)*+"'
    pattern = rf"[{opening}](?:{plain})*+[{closing}]"
    for _ in range(_BRACKET_DEPTH):
        pattern = rf"[{opening}](?:{plain}|{pattern})*+[{closing}]"
    return pattern


@cache
def _parser() -> Lark:
    grammar = (files(__package__) / "grammar.lark").read_text(encoding="utf-8")
    grammar = grammar.replace("BALANCED_ANGLES", _balanced("<", ">"))
    grammar = grammar.replace("BALANCED_PARENTHESES", _balanced("(", ")"))
    return Lark(grammar, parser="lalr", transformer=_TreeBuilder())


def _unique(entries: Any) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in entries:
        if key in result:
            raise TokenError(key, f"attribute '{key}' is given twice")
        result[key] = value
    return result


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def _collect(self, *items: Any) -> list[Any]:
        return list(items)

    def _pair(self, first: Any, second: Any) -> tuple[Any, Any]:
        return first, second

    start = results = regions = items = plain_list = plain_pair = ranges = range = _collect
    reduce_inputs = loop_state = arguments = value_group = values = _collect
    type_group = lone_type = types = attribute_list = function_results = _collect
    alias = keyword = entry = reduce_input = loop_value = function_result = block_label = _pair

    def operation(self, results: list[tuple[Token, int]] | None, operation: Operation) -> Operation:
        operation.results = results or []
        return operation

    def result(self, name: Token, size: Token | None) -> tuple[Token, int]:
        return name, 1 if size is None else integer(size)

    def module(
        self, token: Token, name: Token | None, attributes: dict[str, Any] | None, body: Block
    ) -> Operation:
        attributes = (attributes or {}) | ({"sym_name": name} if name else {})
        return Operation("builtin.module", token, attributes=attributes, regions=[body])

    def function(
        self,
        token: Token,
        visibility: Token | None,
        name: Token,
        arguments: list[Argument],
        results: list[tuple[Token, dict[str, Any] | None]] | None,
        attributes: dict[str, Any] | None,
        body: Block | None,
    ) -> Operation:
        results = results or []
        attributes = (attributes or {}) | {
            "sym_name": name,
            "function_type": Signature([a[1] for a in arguments], [r[0] for r in results]),
            "arg_attrs": [argument[2] for argument in arguments],
            "res_attrs": [result[1] or {} for result in results],
        }
        if visibility:
            attributes["sym_visibility"] = visibility
        if body:
            body.arguments = [argument[:2] for argument in arguments]
        return Operation("func.func", token, attributes=attributes, regions=[body] if body else [])

    def bare_result(self, type: Token) -> tuple[Token, None]:
        return type, None

    def terminator(
        self, token: Token, values: list[Token] | None, types: list[Token] | None
    ) -> Operation:
        name = _SHORT_NAMES.get(token, str(token))
        return Operation(name, token, values or [], Signature(types or [], []))

    def generic(
        self,
        token: Token,
        operands: list[Token],
        properties: dict[str, Any] | None,
        regions: list[Block] | None,
        dictionary: dict[str, Any] | None,
        signature: Signature,
    ) -> Operation:
        check_known(unquote(token), token)
        attributes = _unique([*(properties or {}).items(), *(dictionary or {}).items()])
        return Operation(unquote(token), token, operands, signature, attributes, [], regions or [])

    def op_name(self, token: Token) -> Token:
        # Checked at once: an unknown op's own syntax would give a less helpful error.
        check_known(_SHORT_NAMES.get(token, str(token)), token)
        return token

    def pretty(self, token: Token, items: list[Any], signature: Signature) -> Operation:
        operation = Operation(_SHORT_NAMES.get(token, str(token)), token, signature=signature)
        entries: list[tuple[str, Any]] = []
        for item in items:
            if isinstance(item, tuple):
                entries.append(item)
            elif isinstance(item, dict):
                entries += item.items()
            elif isinstance(item, Token):
                (operation.operands if item.type == "VALUE" else operation.positional).append(item)
            elif all(isinstance(part, Token) for part in item):
                operation.operands += item
            else:
                operation.positional.append(item)
        operation.attributes = _unique(entries)
        return operation

    def reduce(
        self,
        token: Token,
        inputs: list[tuple[Token, Token]],
        applied: Token | None,
        dimensions: list[Any],
        dictionary: dict[str, Any] | None,
        signature: Signature,
        reducer: Block | None,
    ) -> Operation:
        operands = [pair[0] for pair in inputs] + [pair[1] for pair in inputs]
        attributes = (dictionary or {}) | {"dimensions": dimensions}
        positional, regions = [applied] if applied else [], [reducer] if reducer else []
        return Operation(str(token), token, operands, signature, attributes, positional, regions)

    def reducer(self, *parts: Any) -> Block:
        body: Block = parts[-1]
        # Written as one (accumulator, element) pair for each input.
        pairs = parts[:-1]
        ordered = [a for pair in pairs for a in pair[:1]] + [a for pair in pairs for a in pair[1:]]
        body.arguments = [argument[:2] for argument in ordered]
        return body

    def while_loop(
        self,
        token: Token,
        state: list[tuple[Token, Token]],
        types: list[Token] | None,
        attributes: dict[str, Any] | None,
        condition: Block,
        body: Block,
    ) -> Operation:
        types = types or []
        if len(types) != len(state):
            raise TokenError(token, f"{token}: needs one type for each value of its state")
        names, operands = [pair[0] for pair in state], [pair[1] for pair in state]
        condition.arguments = body.arguments = list(zip(names, types, strict=True))
        signature = Signature(types, types)
        return Operation(
            str(token), token, operands, signature, attributes or {}, [], [condition, body]
        )

    def region(
        self, start: Token, label: tuple[Token, list[Argument] | None] | None, *body: Operation
    ) -> Block:
        arguments = (label[1] or []) if label else []
        return Block(start, [argument[:2] for argument in arguments], list(body))

    def argument(self, name: Token, type: Token, attributes: dict[str, Any] | None) -> Argument:
        return name, type, attributes or {}

    def function_type(self, operands: list[Token], results: list[Token]) -> Signature:
        return Signature(operands, results)

    def short_signature(self, types: list[Token]) -> Signature:
        return Signature(None, types)

    def arrow_signature(self, operands: list[Token], result: Token) -> Signature:
        return Signature(operands, [result])

    def dictionary(self, _: Token, *entries: tuple[Token, Any]) -> dict[str, Any]:
        return _unique(entries)

    def typed(self, value: Token, type: Token) -> Typed:
        return Typed(value, type)
