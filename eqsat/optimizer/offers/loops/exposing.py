"""Splits an op of a loop's body in two, so that one half can leave the loop."""

from __future__ import annotations

from collections.abc import Set
from functools import reduce
from itertools import accumulate
from operator import add

from eqsat.ir.ancestry import ancestors
from eqsat.ir.builder import Builder
from eqsat.ir.building.linear_algebra import lu, lu_solve
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints


def with_invariant_factors(loop: Node) -> Node:
    """The loop with `lu` and `lu_solve` for each solve whose matrix no trip changes."""
    condition, body = loop.attrs.regions

    def is_invariant(value: int) -> bool:
        return ancestors(body.nodes, [value])[0] >= len(body.results)

    # A solve in 16 bits keeps its factors in f32, where `lu` would round them.
    solves = (
        at for at, n in enumerate(body.nodes) if n.op == "solve" and not n.tensor.dtype.is_half
    )
    if not (chosen := {at for at in solves if is_invariant(body.nodes[at].operands[0])}):
        return loop
    builder = Builder(body.parameters)

    def factorized(value: int, node: Node, operands: Ints) -> int:
        if value not in chosen:
            return builder.copy(node, operands)
        matrix, sides = (Tensor(builder, operand) for operand in operands)
        factors, _, permutation = lu(matrix)
        return lu_solve(factors, permutation, sides).value

    results = map_nodes(body, range(len(body.parameters)), factorized)
    return loop.with_regions([condition, without_redundancy(builder.finish(results))])


def with_inputs_apart(body: Region, varying: Set[int], carried: Set[int]) -> Region:
    """The body with [x, h] W as x W₁ + h W₂, where only h is `carried` from earlier trips."""

    def joined_side(node: Node) -> int | None:
        for side in (0, 1) if node.op == "dot" and not node.tensor.dtype.is_half else ():
            joined = body.nodes[node.operands[side]]
            if joined.op == "concatenate" and node.operands[1 - side] not in varying:
                kinds = {part in carried for part in joined.operands if part in varying}
                if len(kinds) == 2 and joined.attrs["axis"] in node.attrs["contract"][side]:
                    return side
        return None

    if all(joined_side(node) is None for node in body.nodes):
        return body
    builder = Builder(body.parameters)

    def split(_: int, node: Node, operands: Ints) -> int:
        if (side := joined_side(node)) is None:
            return builder.copy(node, operands)
        joined, matrix = builder.nodes[operands[side]], Tensor(builder, operands[1 - side])
        axis, contract = joined.attrs["axis"], node.attrs["contract"]
        parts, terms = matrix.siblings(joined.operands), []
        for part, end in zip(parts, accumulate(x.shape[axis] for x in parts), strict=True):
            along = contract[1 - side][contract[side].index(axis)]
            block = matrix.slice(along, end - part.shape[axis], end)
            left, right = (block, part) if side else (part, block)
            terms.append(left.op("dot", right, **node.attrs))
        return reduce(add, terms).value

    return without_redundancy(builder.finish(map_nodes(body, range(len(body.parameters)), split)))
