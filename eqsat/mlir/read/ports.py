"""The names and the declared shapes of a function's inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from lark import Token

from eqsat.ir.signature.nests import leaves
from eqsat.ir.signature.ports import Port
from eqsat.ir.signature.sizes import Dims
from eqsat.mlir.read import symbolic
from eqsat.mlir.syntax.attributes import unquote
from eqsat.mlir.syntax.tree import Block, Operation, position
from eqsat.mlir.syntax.types import Leaf, Written

_JAX_NAMES = {"arg_attrs": "jax.arg_info", "res_attrs": "jax.result_info"}
_OUTER_COMMA = re.compile(r",(?![^(]*\))")
_NAMED_LOCATION = re.compile(r'%(arg[0-9]+):[^%]*?\bloc\("([^"\\]+)"\)')


def written_names(block: Block, text: str) -> list[str]:
    """The arguments' names without `%`, or those of their locations, which JAX's debug info has."""
    names = [token[1:] for token, _ in block.arguments]
    if not (names and block.operations):
        return names
    start, end = position(block.arguments[0][0]), block.operations[0].start
    located = dict(_NAMED_LOCATION.findall(text, start, end))
    is_complete = list(located) == names and len(set(located.values())) == len(names)
    return list(located.values()) if is_complete else names


def port_names(
    definition: Operation, key: str, types: Sequence[Written], written: Sequence[str] = ()
) -> tuple[str, ...]:
    """JAX's names, or else those `written`. The leaves of a tuple are `name.0`, `name.1`, ..."""
    names = list(written) or [f"result{number}" for number in range(len(types))]
    lists = definition.attributes.get(key)
    if isinstance(lists, list) and len(lists) == len(names):
        tokens = [each.get(_JAX_NAMES[key]) for each in lists if isinstance(each, dict)]
        own = [unquote(t) for t in tokens if isinstance(t, Token) and t.type == "STRING"]
        if all(own) and len(set(own)) == len(names):
            names = own
    return tuple(
        f"{name}.{number}" if isinstance(type, tuple) else name
        for name, type in zip(names, types, strict=True)
        for number in range(len(leaves([type])))
    )


def declared_ports(
    names: Sequence[str], types: Sequence[Leaf], specifications: Mapping[int, str], dims: Dims
) -> tuple[Port, ...]:
    return tuple(
        Port(name, _shape(type, specifications.get(index, ""), dims), type.dtype.numpy)
        for index, (name, type) in enumerate(zip(names, types, strict=True))
    )


def _shape(type: Leaf, specification: str, dims: Dims) -> tuple[int | str | None, ...] | None:
    """An open size is its expression in JAX's `specification`, or its value if `dims` give one."""
    expressions = [each.strip() for each in _OUTER_COMMA.split(specification[1:-1].rstrip(", "))]
    if type.shape is None or not specification or len(expressions) != len(type.shape):
        return type.shape

    def size(expression: str) -> int | str:
        is_bound = all(name in dims for name in symbolic.names_in(expression))
        return symbolic.evaluate(expression, dims)[0] if is_bound else expression

    pairs = zip(type.shape, expressions, strict=True)
    return tuple(size(expression) if known is None else known for known, expression in pairs)
