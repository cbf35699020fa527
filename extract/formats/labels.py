"""What a drawing of an e-graph shows: the names of e-nodes, and which of them a program uses."""

from __future__ import annotations

from collections.abc import Hashable

from eqsat.ir.effects import chained
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import OPS
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Ints

_UNSHOWN = ("shape", "regions")  # The type tells the shape.


def node_label(node: Node) -> str:
    match node.op:
        case "effect":
            return node_label(node.attrs["node"])
        case "opaque":
            return str(node.attrs["foreign"].name)
        case "parameter":
            return f"parameter {node.attrs['index']}"
        case "constant":
            literal = node.attrs["value"]
            return f"constant {literal.data!s}" if literal.is_splat else "constant [...]"
    attributes = [
        f"{each.name}={str(value).replace(' ', '').replace(',)', ')')}"
        for each in OPS[node.op].attributes
        if (value := node.attrs[each.name]) != each.default
        and value not in ((), ((), ()))
        and each.name not in _UNSHOWN
    ]
    return " ".join([node.op, *attributes])


def used_nodes(snapshot: Snapshot, region: Region) -> set[tuple[int, int]]:
    """The e-class and position of each node of `region` that the e-graph has."""
    places = {
        _key(node, node.operands): (eclass, position)
        for eclass, nodes in enumerate(snapshot.classes)
        for position, node in enumerate(nodes)
    }
    found: list[tuple[int, int]] = []
    for node in chained(region).nodes:
        operands = tuple(found[operand][0] for operand in node.operands)
        found.append(places.get(_key(node, operands), (-1, -1)))
    return set(found) - {(-1, -1)}


def _key(node: Node, operands: Ints) -> Hashable:
    """The identity of an e-node without its bodies, since those are optimized separately."""
    inner = node.attrs["node"] if node.op == "effect" else node
    attributes = tuple(value for name, value in inner.attrs.items() if name != "regions")
    return inner.op, attributes, operands
