"""Brings the pretty forms of `grammar.lark` to the shape of their generic forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lark import Token, v_args

from eqsat.errors import count
from eqsat.mlir.read.names import unknown_syntax
from eqsat.mlir.syntax.special_forms import Attributes
from eqsat.mlir.syntax.tree import Block, Operation, Signature, TokenError
from eqsat.mlir.syntax.tree_builder import Argument, TreeBuilder
from eqsat.mlir.syntax.types import element_of, predicate_of

Group = tuple[list[Token], list[Token]]  # values and their types

# They allow a compiler more than one answer, among them the exact one.
_LICENCES = ("fastmath<", "overflow<", "exact", "nneg")
_DEFAULT_ROUNDING = "to_nearest_even"
_IREE = {"util.call": "func.call", "util.return": "func.return"}
_CLASSIFIERS = ("math.isnan", "math.isinf", "math.isfinite")


def _indexed(
    token: Token,
    typed: Group,
    result: str,
    rest: Attributes,
    indices: Sequence[Token] | None = None,
    **lists: list[Token],
) -> Operation:
    """An op whose last operands are of type `index`: given as such, or among numbers in `lists`."""
    entries = [*(indices or ()), *(entry for each in lists.values() for entry in each)]
    values = [entry for entry in entries if entry.type == "VALUE"]
    types = typed[1] + [token.update(value="index")] * len(values)
    written = result if isinstance(result, Token) else token.update(value=result)
    signature = Signature(types, [written])
    return Operation(token.value, token, typed[0] + values, signature, lists | (rest or {}))


def _as_func(token: Token) -> Token:
    """IREE has functions of its own."""
    return token.update(value=_IREE[token]) if token in _IREE else token


def _applying(name: Token, attributes: Any, types: list[Token], order: Sequence[int]) -> Block:
    """The body that `{ arith.addf }` stands for."""
    scalars = [type.update(value=element_of(type)) for type in types]
    values = [name.update("VALUE", f"%{index}") for index in range(len(types) + 1)]
    signature = Signature([scalars[index] for index in order], scalars[-1:])
    applied = Operation(name.value, name, [values[index] for index in order], signature)
    applied.attributes = attributes if isinstance(attributes, dict) else {}
    applied.results = [(values[-1], 1)]
    end = Operation("linalg.yield", name, values[-1:], Signature(scalars[-1:], []))
    return Block(name, list(zip(values, scalars, strict=False)), [applied, end])


@v_args(inline=True)
class LinalgBuilder(TreeBuilder):
    def pretty(self, token: Token, items: list[Any], signature: Signature) -> Operation:
        if token.startswith(("arith.", "math.")):
            ignored = (*_LICENCES, _DEFAULT_ROUNDING)
            items = [x for x in items if not (isinstance(x, Token) and x.startswith(ignored))]
        if signature.operands is None:
            types = signature.results
            if token == "math.fpowi":
                signature = Signature(types, types[:1])
            elif token == "linalg.index":
                signature = Signature([], types)
            elif token in _CLASSIFIERS:
                signature = Signature(types, [token.update(value=predicate_of(types[0]))])
        return super().pretty(token, items, signature)

    def op_name(self, token: Token) -> Token:
        return super().op_name(_as_func(token))

    def terminator(self, token: Token, *parts: Any) -> Operation:
        return super().terminator(_as_func(token), *parts)

    def parenthesized(self, name: Token, number: Token) -> tuple[Token, Token]:
        return name, number

    def axes(self, name: Token, _: Token, values: list[Any]) -> dict[str, Any]:
        return {name: values}

    def mixed(self, *entries: Token) -> list[Token]:
        return list(entries)

    def ins(self, values: list[Token] | None, types: list[Token] | None) -> Group:
        if values and types and len(values) != len(types):
            message = f"there are {count(len(values), 'value')} but {count(len(types), 'type')}"
            raise TokenError(values[0], message)
        return values or [], types or []

    outs = ins

    def mapper(self, arguments: list[Argument], body: Block) -> Block:
        body.arguments = [argument[:2] for argument in arguments]
        return body

    def linalg_generic(self, token: Token, attributes: dict[str, Any], *parts: Any) -> Operation:
        ins, outs, rest, body, results = parts
        return self.structured(token, [attributes], ins, outs, None, rest, body, results)

    def elementwise(self, token: Token, *parts: Any) -> Operation:
        *items, ins, outs, results = parts
        return self.structured(token, items, ins, outs, None, None, None, results)

    def structured(self, token: Token, items: list[Any], *parts: Any) -> Operation:
        if not token.startswith("linalg."):
            raise unknown_syntax(token)
        ins, outs, axes, rest, body, results = parts
        values, types = ins or ([], [])
        if any(type.startswith("memref") for type in outs[1]):
            raise TokenError(token, f"{token}: writes to a memref; eqsat reads linalg on tensors")
        if results and len(results) != len(outs[1]):
            raise TokenError(token, f"{token}: needs one result for each of its outs")
        signature = Signature(types + outs[1], results or outs[1])
        operation = self.pretty(token, [*items, *values, *outs[0], axes, rest], signature)
        if not body and token in ("linalg.map", "linalg.reduce") and operation.attributes:
            name: Any = next(iter(operation.attributes))
            order = (len(types), 0) if token == "linalg.reduce" else range(len(types))
            body = _applying(name, operation.attributes.pop(name), types + outs[1], order)
        operation.regions = [body] if body else []
        return operation

    def empty(self, token: Token, sizes: list[Token], rest: Attributes, type: Token) -> Operation:
        return _indexed(token, ([], []), type, rest, sizes)

    def generate(self, token: Token, *parts: Any) -> Operation:
        sizes, body, rest, type = parts
        operation = self.empty(token, sizes, rest, type)
        operation.regions = [body]
        return operation

    def splat(self, token: Token, value: Token, *parts: Any) -> Operation:
        sizes, rest, type = parts
        return _indexed(token, ([value], [type.update(value=element_of(type))]), type, rest, sizes)

    def pad(self, token: Token, x: Token, *parts: Any) -> Operation:
        low, high, body, rest, type, result = parts
        operation = _indexed(token, ([x], [type]), result, rest, static_low=low, static_high=high)
        operation.regions = [body]
        return operation

    def concat(self, token: Token, axis: Token, *parts: Any) -> Operation:
        values, rest, signature = parts
        return self.pretty(token, [("dim", axis), values, rest], signature)

    def reshape(self, token: Token, *parts: Any) -> Operation:
        return self.pretty(token, list(parts[:-1]), parts[-1])

    def regroup(self, token: Token, x: Token, *parts: Any) -> Operation:
        groups, shape, rest, type, result = parts
        lists = {} if shape is None else {"static_output_shape": shape}
        rest = {"reassociation": groups} | (rest or {})
        return _indexed(token, ([x], [type]), result, rest, None, **lists)

    def extract_slice(self, token: Token, x: Token, *parts: Any) -> Operation:
        *box, rest, type, result = parts
        return _indexed(token, ([x], [type]), result, rest, None, **_box(box))

    def insert_slice(self, token: Token, update: Token, x: Token, *parts: Any) -> Operation:
        *box, rest, type, result = parts
        return _indexed(token, ([update, x], [type, result]), result, rest, None, **_box(box))

    def insert(self, token: Token, value: Token, x: Token, *parts: Any) -> Operation:
        indices, rest, type = parts
        types = [type.update(value=element_of(type)), type]
        return _indexed(token, ([value, x], types), type, rest, indices)

    def affine(self, token: Token, map: Token, *parts: Any) -> Operation:
        dimensions, symbols, rest = parts
        rest = {"map": map} | (rest or {})
        return _indexed(token, ([], []), "index", rest, dimensions + (symbols or []))


def _box(lists: Sequence[list[Token]]) -> dict[str, list[Token]]:
    return dict(zip(("static_offsets", "static_sizes", "static_strides"), lists, strict=True))
