"""Common-subexpression elimination (CSE) and dead-code elimination."""

from __future__ import annotations

from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import COMMUTATIVE


def expression_key(node: Node) -> Node:
    """Equal for nodes that compute the same, such as `x * y` and `y * x`."""
    if node.op in COMMUTATIVE and node.operands[0] > node.operands[1]:
        return Node(node.op, node.operands[::-1], node.attrs, node.type)
    return node


def without_redundancy(region: Region) -> Region:
    """The region without dead or duplicate nodes. Parameters and effects always stay."""
    live = _live_values(region)
    nodes: list[Node] = []
    positions: dict[Node, int] = {}
    renumbered: dict[int, int] = {}
    for value, node in enumerate(region.nodes):
        if live[value]:
            operands = tuple([renumbered[operand] for operand in node.operands])
            is_in_place = operands == node.operands
            moved = node if is_in_place else Node(node.op, operands, node.attrs, node.type)
            position = len(nodes)
            if not node.has_effects:
                position = positions.setdefault(expression_key(moved), position)
            renumbered[value] = position
            if position == len(nodes):
                nodes.append(moved)
    if len(nodes) == len(region.nodes):
        return region
    results = tuple(renumbered[result] for result in region.results)
    return Region(region.parameters, tuple(nodes), results)


def _live_values(region: Region) -> list[bool]:
    live = [node.op == "parameter" or node.has_effects for node in region.nodes]
    for result in region.results:
        live[result] = True
    for value in reversed(range(len(region.nodes))):
        for operand in region.nodes[value].operands if live[value] else ():
            live[operand] = True
    return live
