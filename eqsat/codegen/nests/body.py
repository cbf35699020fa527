"""Applies the body of a reduction, a scatter or a sort to values in registers."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.llvm.assembler import Cell, Function
from eqsat.codegen.llvm.values import Value, constant, splat_constant
from eqsat.codegen.math.elementwise import LOWERINGS
from eqsat.errors import Error
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import VIEWS
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import TensorType, parts_of


def takes_vectors(body: Region) -> bool:
    """Whether `body` can be vectorized: it has no control flow, on which lanes could diverge."""
    return not any(body.inner_regions())


def is_taken(node: Node, number: int, selector: Value) -> Value:
    """Whether this region of an `if` or a `case` is the one to run."""
    if node.op == "if":
        return ~selector if number else selector
    if number < len(node.attrs.regions) - 1:
        return selector.equals(number)
    return (selector < 0) | selector.compare("GE", number)


def apply_body(function: Function, body: Region, arguments: Sequence[Value]) -> list[Value]:
    def emit(_: int, node: Node, operands: tuple[Value, ...]) -> Value | list[Value]:
        made = _node(function, node, list(operands))
        return made[0] if isinstance(node.type, TensorType) else made

    return list(map_nodes(body, arguments, emit))


def _node(function: Function, node: Node, operands: list[Value]) -> list[Value]:
    if any(type.size != 1 for type in parts_of(node.type)):
        raise Error(f"cannot compile a body that makes a {node.type}; it must keep to scalars")
    match node.op:
        case "constant":
            return [splat_constant(function, node.attrs["value"])]
        case op if op in LOWERINGS:
            return [LOWERINGS[op](*operands, **node.attrs)]
        case op if op in VIEWS:
            return operands
        case "if" | "case":
            cells = [Cell(constant(function, type.dtype, 0)) for type in parts_of(node.type)]
            for number, region in enumerate(node.attrs.regions):
                with function.when(is_taken(node, number, operands[0])):
                    assign(cells, apply_body(function, region, operands[1:]))
            return [cell.get() for cell in cells]
        case "while":
            condition, step = node.attrs.regions
            cells = list(map(Cell, operands[: len(step.results)]))

            def state() -> list[Value]:
                return [*(cell.get() for cell in cells), *operands[len(cells) :]]

            with function.as_long_as(lambda: apply_body(function, condition, state())[0]):
                assign(cells, apply_body(function, step, state()))
            return state()[: len(cells)]
    raise Error(f"cannot compile {node.op} within the body of another op")


def assign(cells: Sequence[Cell], values: Sequence[Value]) -> None:
    for cell, value in zip(cells, values, strict=True):
        cell.set(value)
