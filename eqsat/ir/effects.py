"""Effect tokens: the order of effects as data dependences, which are all that an e-graph keeps."""

from __future__ import annotations

from dataclasses import replace

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops.internal import TURN
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, parts_of


def chained(region: Region) -> Region:
    """The region with a token threaded through its effects. The last token is an extra result."""
    if not region.has_effects:
        return region
    builder = Builder(region.parameters)
    token: list[int] = []

    def link(_: int, node: Node, operands: Ints) -> int:
        if not node.has_effects:
            return builder.append(node.op, operands, node.attrs)
        # The wrapped node keeps its arity but not its operands, which are positions in this region.
        shell = replace(node, operands=(0,) * len(operands))
        effect = builder.add("effect", *operands, *token, node=shell)
        token[:] = [builder.add("project", effect, index=len(parts_of(node.type)))]
        return effect

    results = map_nodes(region, range(len(region.parameters)), link)
    return builder.finish([*results, *token])


def unchained(region: Region) -> Region:
    """The inverse of `chained`."""
    if not any(node.op == "effect" for node in region.nodes):
        return region
    builder = Builder(region.parameters)

    def unlink(_: int, node: Node, operands: Ints) -> int:
        if node.op == "effect":
            node = node.attrs["node"]
            operands = operands[: len(node.operands)]
        elif node.op == "project" and node.type == TURN:
            return -1  # only effects read it
        return builder.append(node.op, operands, node.attrs)

    return builder.finish(map_nodes(region, range(len(region.parameters)), unlink)[:-1])
