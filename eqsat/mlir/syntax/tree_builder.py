"""Makes the tree of `tree.py` from what each rule of the grammar matched."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from lark import Token, v_args

from eqsat.mlir.syntax.attributes import integer, unquote
from eqsat.mlir.syntax.one_line import take_apart
from eqsat.mlir.syntax.special_forms import Attributes, SpecialForms
from eqsat.mlir.syntax.tree import (
    Block,
    Definition,
    Operation,
    Signature,
    TokenError,
    Typed,
    position,
)
from eqsat.mlir.syntax.vocabulary import Vocabulary

OP_NAME = "OP_NAME"  # the type of a token once it is known to name an op in pretty form
_SHORT_NAMES = {
    "return": "func.return",
    "call": "func.call",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
}

Argument = tuple[Token, Token, dict[str, Any]]


def mark_ends(items: Sequence[Operation | Definition], end: int) -> None:
    for item in reversed(items):
        item.end, end = end, item.start


def _unique(entries: Iterable[Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in entries:
        if key in result:
            raise TokenError(key, f"attribute '{key}' is given twice")
        result[key] = value
    return result


@v_args(inline=True)
class TreeBuilder(SpecialForms):
    """One method for each rule of the grammar."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._vocabulary = vocabulary

    def _collect(self, *items: Any) -> list[Any]:
        return list(items)

    def _pair(self, first: Any, second: Any) -> tuple[Any, Any]:
        return first, second

    start = results = regions = items = plain_list = plain_pair = ranges = _collect
    successors = parameters = computation_body = reduce_inputs = loop_state = _collect
    arguments = enclosed = value_group = values = _collect
    type_group = lone_type = types = attribute_list = function_results = _collect
    keyword = entry = reduce_input = loop_value = function_result = block_label = _pair

    def alias(self, name: Token, value: Any = None) -> Definition:
        return Definition(name, value)

    resources = alias

    def operation(self, results: list[tuple[Token, int]] | None, operation: Operation) -> Operation:
        operation.results = results or []
        return operation

    def one_line(self, token: Token) -> Operation:
        operation, entries = take_apart(token.value)
        operation.attributes = _unique(entries)
        return operation

    def result(self, name: Token, size: Token | None) -> tuple[Token, int]:
        return name, 1 if size is None else integer(size)

    def module(
        self, token: Token, name: Token | None, attributes: Attributes, body: Block
    ) -> Operation:
        attributes = (attributes or {}) | ({"sym_name": name} if name else {})
        return Operation("builtin.module", token, attributes=attributes, regions=[body])

    def function(
        self,
        token: Token,
        visibility: Token | None,
        name: Token,
        arguments: list[Argument],
        results: list[tuple[Token, Attributes]] | None,
        attributes: Attributes,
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

    def terminator(self, token: Token, *parts: Any) -> Operation:
        _, values, _, types = parts
        name = _SHORT_NAMES.get(token, str(token))
        return Operation(name, token, values or [], Signature(types or [], []))

    def generic(
        self,
        token: Token,
        operands: list[Token],
        _successors: Any,
        properties: Attributes,
        regions: list[Block] | None,
        dictionary: Attributes,
        signature: Signature,
    ) -> Operation:
        self._vocabulary.check_spelling(unquote(token), token)
        attributes = _unique([*(properties or {}).items(), *(dictionary or {}).items()])
        return Operation(unquote(token), token, operands, signature, attributes, [], regions or [])

    def op_name(self, token: Token) -> Token:
        # Checked at once: an unknown op's own syntax would give a less helpful error.
        token.value = _SHORT_NAMES.get(token, token.value)
        self._vocabulary.check_spelling(token.value, token)
        token.type = OP_NAME
        return token

    def pretty(self, token: Token, items: list[Any], signature: Signature) -> Operation:
        operation = Operation(token.value, token, signature=signature)
        entries: list[tuple[str, Any]] = []
        for item in items:
            if isinstance(item, tuple):
                entries.append(item)
            elif isinstance(item, dict):
                entries += item.items()
            elif isinstance(item, Token):
                (operation.operands if item.type == "VALUE" else operation.positional).append(item)
            elif item and all(isinstance(part, Token) and part.type == "VALUE" for part in item):
                operation.operands += item
            elif item:
                operation.positional.append(item)
        operation.attributes = _unique(entries)
        return operation

    def pretty_with_regions(self, token: Token, items: list[Any], *parts: Any) -> Operation:
        regions, dictionary, signature = parts
        operation = self.pretty(token, [*items, dictionary or {}], signature)
        operation.regions = regions
        return operation

    def pretty_call(self, token: Token, enclosed: list[Any], *parts: Any) -> Operation:
        items, signature = parts
        return self.pretty(token, enclosed + items, signature)

    def range(self, *parts: Token | None) -> Any:
        return parts[0] if len(parts) == 1 else list(parts)

    def region(self, start: Token, *rest: Any) -> Block:
        """Its ops stand among the labels, which are pairs of a name and arguments."""
        body = [item for item in rest if isinstance(item, Operation)]
        mark_ends(body, position(rest[-1]))
        labels = [item[1] or [] for item in rest if isinstance(item, tuple)]
        arguments = labels.pop(0) if isinstance(rest[0], tuple) else []
        later = [argument[0] for label in labels for argument in label] if labels else None
        return Block(start, [argument[:2] for argument in arguments], body, later)

    def argument(self, name: Token, type: Token, attributes: Attributes) -> Argument:
        return name, type, attributes or {}

    def unnamed_argument(self, type: Token, attributes: Attributes) -> Argument:
        """Of a function that is only declared."""
        return type, type, attributes or {}

    def function_type(self, operands: list[Token], results: list[Token]) -> Signature:
        return Signature(operands, results)

    def short_signature(self, types: list[Token]) -> Signature:
        return Signature(None, types)

    def dictionary(self, _: Token, *entries: Any) -> dict[str, Any]:
        return _unique(entries[:-1])

    def typed(self, value: Token, type: Token) -> Typed:
        return Typed(value, type)
