"""What XLA, which may run the printed program, pays around a contraction and we do not."""

from __future__ import annotations

from eqsat.codegen.cost.strides import operand_strides, row_major
from eqsat.codegen.machine import PER_CACHED_BYTE
from eqsat.ir.axes import pick
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.work import PRODUCTS

# Nanoseconds.
_PER_INNER_PRODUCT = 50.0
_PER_COMPUTED_AND_TRANSPOSED = 3.0


def cost_elsewhere(region: Region) -> float:
    copied = _gathered_bytes(region) + _epilogue_bytes(region) + _turned_bytes(region)
    dots = sum(_dot_cost(region, node) for node in region.nodes if node.op == "dot")
    return 2 * PER_CACHED_BYTE * copied + dots


def _dot_cost(region: Region, dot: Node) -> float:
    """A batch of inner products runs slower than a sum of products. So does the transpose that
    brings an operand's batch to the front, once arithmetic is fused into it."""
    nodes, batches = region.nodes, dot.attrs["batch"]
    if not batches[0]:
        return 0.0
    cost = _PER_INNER_PRODUCT * dot.tensor.size * (dot.tensor.rank == len(batches[0]))
    for operand, batch in zip((nodes[value] for value in dot.operands), batches, strict=True):
        while operand.op == "transpose":
            operand, batch = nodes[operand.operands[0]], pick(operand.attrs["permutation"], batch)
        is_turned = max(batch) >= len(batch) or any(
            nodes[x].op == "transpose" for x in operand.operands
        )
        if operand.op in ELEMENTWISE and is_turned:
            cost += _PER_COMPUTED_AND_TRANSPOSED * operand.tensor.size
    return cost


def _gathered_bytes(region: Region) -> int:
    """Of the scattered slices that products read. Other compilers copy those first."""
    read = {value for node in region.nodes if node.op in PRODUCTS for value in node.operands}
    total = 0
    for value in reversed(range(len(region.nodes))):
        node = region.nodes[value]
        if value in read and node.op in VIEWS:
            read.update(node.operands)
            if node.op == "slice":
                own, source = row_major(node.tensor.shape), region.nodes[node.operands[0]].tensor
                total += node.tensor.bytes * (operand_strides(node, 0, source.shape, own) != own)
    return total


def _turned_bytes(region: Region) -> int:
    """Other compilers store each value but the last from a transpose to a reduction, and a
    transpose that both a product and an elementwise op read."""
    nodes, turned = region.nodes, set[int]()
    for value, node in enumerate(nodes):
        order = node.attrs["permutation"] if node.op == "transpose" else ()
        moves_rows = order and order[-1] != len(order) - 1
        if moves_rows or (node.op in ELEMENTWISE and not turned.isdisjoint(node.operands)):
            turned.add(value)
    reduced = {node.operands[0] for node in nodes if node.op == "reduce"}
    stored = set[int]()
    for value in sorted(turned, reverse=True):
        if nodes[value].op in ELEMENTWISE and (value in reduced or value in stored):
            stored |= turned.intersection(nodes[value].operands)
    multiplied = {x for node in nodes if node.op in PRODUCTS for x in node.operands}
    mapped = {x for node in nodes if node.op in ELEMENTWISE for x in node.operands}
    stored |= {value for value in turned & multiplied & mapped if nodes[value].op == "transpose"}
    return sum(nodes[value].tensor.bytes for value in stored)


def _epilogue_bytes(region: Region) -> int:
    """Of the products that an elementwise op reads. Other compilers make another pass of that."""
    products: dict[int, int] = {}  # for each value that is one or a view of one
    finished = set[int]()
    for value, node in enumerate(region.nodes):
        sources = [products[operand] for operand in node.operands if operand in products]
        if node.op in PRODUCTS:
            products[value] = value
        elif node.op in VIEWS and sources:
            products[value] = sources[0]
        elif node.op in ELEMENTWISE:
            finished.update(sources)
    return sum(region.nodes[value].tensor.bytes for value in finished)
