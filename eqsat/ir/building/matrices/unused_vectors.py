"""Dead-code elimination within `eigh` and `svd`, whose vectors are most of their work."""

from __future__ import annotations

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints

# For each op: which result has the values, and the op that computes only those.
_VALUES_ALONE = {"eigh": (0, "eigvalsh"), "svd": (1, "svdvals")}


def without_unused_vectors(region: Region) -> Region:
    """Computes only the eigenvalues or singular values if nothing reads the vectors."""
    narrowed = {value for value, node in enumerate(region.nodes) if node.op in _VALUES_ALONE}
    if not narrowed:
        return region
    read = {*region.results, *(operand for node in region.nodes for operand in node.operands)}
    for part in (node for value in read if (node := region.nodes[value]).op == "project"):
        (whole,) = part.operands
        if whole in narrowed and part.attrs["index"] != _VALUES_ALONE[region.nodes[whole].op][0]:
            narrowed.remove(whole)
    builder = Builder(region.parameters)

    def copy(value: int, node: Node, operands: Ints) -> int | list[int]:
        if value not in narrowed:
            return builder.copy(node, operands)
        attrs = node.attrs if node.op == "eigh" else {}
        return [builder.add(_VALUES_ALONE[node.op][1], *operands, **attrs)] * 3

    return builder.finish(map_nodes(region, range(len(region.parameters)), copy))
