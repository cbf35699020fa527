"""The one loop that walks a region while remapping its values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from eqsat.ir.graph import Node, Region

V = TypeVar("V")


def reordered(region: Region, order: Iterable[int]) -> Region:
    """`region` with its nodes in another topological order, in which the parameters still lead."""
    numbers = {value: number for number, value in enumerate(order)}
    nodes = tuple(
        Node(node.op, tuple([numbers[operand] for operand in node.operands]), node.attrs, node.type)
        for node in map(region.nodes.__getitem__, numbers)
    )
    return Region(region.parameters, nodes, tuple(numbers[value] for value in region.results))


def map_nodes(
    region: Region,
    arguments: Iterable[V],
    replace: Callable[[int, Node, tuple[V, ...]], V | list[V]],
) -> tuple[V, ...]:
    """Maps the values of `region`, starting from `arguments`, and returns the mapped results.

    `replace(value, node, operands)` is called in order on each node but the parameters, with its
    mapped operands. For an op of several results it may return a list, and is then not called on
    that op's projections. Inlining is `lambda _, node, operands: builder.copy(node, operands)`.
    """
    values: list[Any] = list(arguments)
    for value, node in enumerate(region.nodes[len(values) :], len(values)):
        operands = tuple([values[operand] for operand in node.operands])
        if node.op == "project" and type(operands[0]) is list:
            values.append(operands[0][node.attrs["index"]])
        else:
            values.append(replace(value, node, operands))
    return tuple([values[result] for result in region.results])
