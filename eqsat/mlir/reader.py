"""Reads a module: finds its functions and converts each after those that it calls."""

from __future__ import annotations

import graphlib
from collections.abc import Mapping
from typing import Any

from lark import Token

from eqsat.errors import Error, Location, Source, suggest
from eqsat.ir.graph import Function, Region
from eqsat.ir.ops.control import MAX_NESTING
from eqsat.ir.types import TupleType
from eqsat.mlir import attributes as read
from eqsat.mlir.blocks import read_function_body, walk
from eqsat.mlir.module import Module
from eqsat.mlir.ops import CALLS
from eqsat.mlir.syntax import parse_operations
from eqsat.mlir.tree import Operation, Signature, TokenError
from eqsat.text import locate

_STRUCTURAL = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


def read_module(source: Source) -> Module:
    try:
        return _module(*parse_operations(source))
    except TokenError as error:
        raise Error(error.message, locate(source, error.token)) from None
    except Error as error:
        raise Error(error.message, error.location or Location(source, 1, 1)) from None
    except RecursionError:
        message = f"the text is nested far beyond the limit of {MAX_NESTING} levels"
        raise Error(message, Location(source, 1, 1)) from None


def _module(operations: list[Operation], aliases: Mapping[str, Any]) -> Module:
    attributes: dict[str, Any] = {}
    if operations and operations[0].name == "builtin.module":
        if len(operations) > 1:
            raise TokenError(operations[1].token, "expected the file to end after its module")
        attributes = operations[0].attributes
        operations = [op for region in operations[0].regions for op in region.operations]
    definitions = _definitions(operations)
    bodies: dict[str, Region] = {}
    for name in _callees_first(definitions):
        bodies[name] = _body(definitions[name], bodies)
    functions = tuple(
        _function(name, definition, bodies[name], aliases)
        for name, definition in definitions.items()
        if name == "main" or _is_public(definition)
    )
    if not functions:
        raise Error("there is no @main and no public function")
    module_name = read.unquote(attributes["sym_name"]) if "sym_name" in attributes else None
    return Module(functions, module_name, _carried(attributes, aliases))


def _definitions(operations: list[Operation]) -> dict[str, Operation]:
    definitions: dict[str, Operation] = {}
    for operation in operations:
        if operation.name != "func.func":
            raise TokenError(operation.token, f"expected a function, got {operation.name}")
        if not isinstance(operation.attributes.get("function_type"), Signature):
            raise TokenError(operation.token, "this function has no function_type")
        name = read.unquote(operation.attributes.get("sym_name"))
        if name in definitions:
            raise TokenError(operation.token, f"{read.symbol(name)} is defined twice")
        if len(operation.regions) != 1:
            raise TokenError(operation.token, f"{read.symbol(name)} needs a body")
        definitions[name] = operation
    return definitions


def _is_public(definition: Operation) -> bool:
    token = definition.attributes.get("sym_visibility")
    visibility = "public" if token is None else read.unquote(token)
    if visibility not in ("public", "private", "nested"):
        raise TokenError(definition.token, f"unknown visibility '{visibility}'")
    return visibility == "public"


def _calls(definition: Operation) -> dict[str, Token]:
    calls = {}
    for operation in walk(definition.regions[0]):
        if operation.name in CALLS:
            named = [operation.attributes.get(key) for key in ("callee", "fn")]
            callee = next(filter(None, [*operation.positional, *named]), None)
            if not isinstance(callee, Token):
                raise TokenError(operation.token, f"{operation.name}: needs an @name to call")
            calls[read.unquote(callee)] = callee
    return calls


def _callees_first(definitions: Mapping[str, Operation]) -> list[str]:
    calls = {name: _calls(definition) for name, definition in definitions.items()}
    for callees in calls.values():
        for name, token in callees.items():
            if name not in definitions:
                raise TokenError(token, f"{token} is not defined{suggest(name, list(definitions))}")
    try:
        return list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError as error:
        callee, caller = error.args[1][:2]
        raise TokenError(calls[caller][callee], "recursive calls cannot be inlined") from None


def _body(definition: Operation, callees: Mapping[str, Region]) -> Region:
    block, signature = definition.regions[0], definition.attributes["function_type"]
    body = read_function_body(block, callees)
    if body.parameters != tuple(map(read.tensor_type, signature.operands)):
        raise TokenError(block.start, "the block's arguments do not match the function's type")
    declared = TupleType(tuple(map(read.tensor_type, signature.results)))
    if (returned := TupleType(body.result_types)) != declared:
        message = f"returns {returned}, but the function declares {declared}"
        raise TokenError(block.operations[-1].token, message)
    return body


def _carried(attributes: Mapping[str, Any], aliases: Mapping[str, Any]) -> str:
    kept = {name: value for name, value in attributes.items() if name not in _STRUCTURAL}
    return read.render(kept, aliases) if kept else ""


def _function(
    name: str, definition: Operation, body: Region, aliases: Mapping[str, Any]
) -> Function:
    def each(key: str, number: int) -> tuple[str, ...]:
        lists = definition.attributes.get(key, [{}] * number)
        if not isinstance(lists, list) or [type(item) for item in lists] != [dict] * number:
            raise TokenError(definition.token, f"{key} must list {number} dictionaries")
        return tuple(_carried(item, aliases) for item in lists)

    return Function(
        name,
        body,
        _carried(definition.attributes, aliases),
        each("arg_attrs", len(body.parameters)),
        each("res_attrs", len(body.results)),
    )
