"""Reads a file: finds the functions that its modules offer, and what their text carries."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from dataclasses import replace

from lark import Token

from eqsat.errors import Error, Location, Source
from eqsat.ir.building.constants import Folder
from eqsat.ir.function import Function
from eqsat.ir.graph import Region
from eqsat.ir.module import Module
from eqsat.ir.ops.control import MAX_NESTING
from eqsat.ir.signature.nests import has_tuples, leaves, nested_like
from eqsat.ir.signature.ports import Interface
from eqsat.ir.signature.sizes import Sizes
from eqsat.ir.types import OpaqueType
from eqsat.mlir.read.arguments import bind_arguments, symbolic_specifications
from eqsat.mlir.read.dialects import STABLEHLO, Dialects
from eqsat.mlir.read.functions import Functions
from eqsat.mlir.read.ports import declared_ports, port_names, written_names
from eqsat.mlir.read.units import carried_attributes, split_units
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.abridged import Abridged, abridge
from eqsat.mlir.syntax.parser import parse_items
from eqsat.mlir.syntax.tree import Lines, Operation, TokenError
from eqsat.mlir.syntax.types import Leaf, Loose
from eqsat.progress import PARSING
from eqsat.text import text_chunks


def read_module(
    source: Source, fold: Folder, sizes: Sizes, dialects: Dialects = STABLEHLO
) -> Module:
    """`fold` evaluates the ops that compute sizes."""
    if not isinstance(source, Abridged):
        source = abridge(source.name, text_chunks(source.text))
    lines = Lines(source)
    collecting = gc.isenabled()
    gc.disable()  # it would scan the growing tree again and again, and find nothing
    try:
        units = split_units(lines, parse_items(source.text, dialects.syntax, PARSING.report))
        functions = [
            f
            for i, unit in enumerate(units)
            for f in _read_unit(i, Functions(unit, fold, dialects), sizes)
        ]
        if not functions:
            raise Error("there is no @main and no public function")
    except TokenError as error:
        raise Error(error.message, lines.locate(error.token)) from None
    except Error as error:
        raise Error(error.message, error.location or Location(source, 1, 1)) from None
    except RecursionError:
        message = f"the text is nested far beyond the limit of {MAX_NESTING} levels"
        raise Error(message, Location(source, 1, 1)) from None
    finally:
        if collecting:
            gc.enable()
    sizes.check_used()
    return Module(tuple(functions))


def _read_unit(index: int, functions: Functions, sizes: Sizes) -> list[Function]:
    unit = functions.unit
    defined = [name for name in unit.functions if functions.has_body(name)]
    public = [name for name in defined if _is_public(unit.functions[name]) or name == "main"]
    # A dump from a pass over functions may hold nothing but a private one.
    called = {callee for calls in functions.calls.values() for callee in calls}
    roots = public or [name for name in defined if name not in called]
    if not roots and (rest := [*unit.functions.values(), *unit.others]):
        raise TokenError(rest[0].token, "this module has no function with a body")
    functions.prepare(roots)
    # What the user gives is meant for the entry function, and for any other that lacks sizes.
    sized = {"main" if "main" in roots else roots[0], *functions.dynamic} if roots else set()
    found = [_function(functions, name, sizes if name in sized else Sizes()) for name in roots]
    scope = unit.scope(index, roots, (text for each in found for text in _carried_text(each)))
    return [replace(function, scope=scope, is_private=not public) for function in found]


def _is_public(definition: Operation) -> bool:
    token = definition.attributes.get("sym_visibility")
    visibility = "public" if token is None else read.unquote(token)
    if visibility not in ("public", "private", "nested"):
        raise TokenError(definition.token, f"unknown visibility '{visibility}'")
    return visibility == "public"


def _function(functions: Functions, name: str, sizes: Sizes) -> Function:
    definition = functions.unit.functions[name]
    arguments, results = functions.signature(name)
    block = definition.regions[0]
    if len(block.arguments) != len(arguments):
        raise TokenError(block.start, "the block's arguments do not match the function's type")
    pairs = zip(block.arguments, arguments, strict=True)
    named: list[tuple[Token, Leaf]] = []
    for (token, _), argument in pairs:
        parts: list[Leaf] = leaves([argument])
        named += [(token, part) for part in parts]
    is_dynamic = name in functions.dynamic
    text = functions.unit.text[definition.start : definition.end] if is_dynamic else ""
    declared: list[Leaf] = leaves(results)
    inputs = port_names(
        definition, "arg_attrs", arguments, written_names(block, functions.unit.text)
    )
    outputs = port_names(definition, "res_attrs", results)
    specifications = symbolic_specifications(named, text)
    if is_dynamic and (sizes.declared is None or name == "main"):
        types_in = [type for _, type in named]
        sizes.declared = Interface(
            declared_ports(inputs, types_in, specifications, sizes.dims),
            declared_ports(outputs, declared, {}, {}),
        )
    types = bind_arguments(sizes, named, specifications)
    body = functions.body(name, types, {})
    for written, type in zip(declared, body.result_types, strict=True):
        if isinstance(written, Loose) and written.static and not isinstance(type, OpaqueType):
            raise TokenError(definition.token, f"cannot return {written}, which is no tensor")

    def each(key: str, number: int) -> tuple[str, ...]:
        lists = definition.attributes.get(key, [{}] * number)
        if not isinstance(lists, list) or [isinstance(x, dict) for x in lists] != [True] * number:
            raise TokenError(definition.token, f"{key} must list {number} dictionaries")
        return tuple(map(carried_attributes, lists))

    return Function(
        name,
        body,
        carried_attributes(definition.attributes),
        each("arg_attrs", len(arguments)),
        each("res_attrs", len(results)),
        nested_like(arguments, types) if has_tuples(arguments) else (),
        nested_like(results, body.result_types) if has_tuples(results) else (),
        input_names=inputs,
        output_names=outputs,
    )


def _carried_text(function: Function) -> Iterator[str]:
    """All that will be printed of it and may refer to something else in the file."""
    yield from (function.attributes, *function.argument_attributes, *function.result_attributes)
    yield from (type.text for type in function.body.parameters if isinstance(type, OpaqueType))
    pending: list[Region] = [function.body] * function.body.has_effects
    while pending:
        for node in pending.pop().nodes:
            pending += node.attrs.regions
            if node.op == "opaque":
                yield "".join(map(str, node.attrs["foreign"].pieces))
