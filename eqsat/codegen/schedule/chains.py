"""Finds pairs of thin GEMMs with a wide matrix between them, as attention has.

bands.py runs such a pair on a few rows at a time, so that the wide matrix is never whole. For
that, packing.py lays out their right operands beforehand: each is read once for every few rows.

Example: in softmax(q kᵀ) v with 4,096 tokens and heads of 64, the scores have 4,096 columns and
q and the result 64. Blocks of 48 rows take 768 KiB of scores, in place of 64 MiB for each head.
"""

from __future__ import annotations

from collections import defaultdict

from eqsat.codegen.machine import (
    BAND_LARGEST_BLOCK_BYTES,
    CHAIN_ROWS,
    CHAIN_ROWS_AT_ONCE,
    CHAIN_THIN,
    CHAIN_WIDENING,
)
from eqsat.codegen.schedule.fusion import POINTWISE, gemm_shape
from eqsat.ir.ancestry import ancestors
from eqsat.ir.graph import Region
from eqsat.ir.rewriter import reordered
from eqsat.ir.types import DType


def chained_products(region: Region) -> set[int]:
    """The dots that make a wide matrix, and those whose left operand is made of one."""
    return {dot for reader, makers in _chains(region).items() for dot in (reader, *makers)}


def has_unchained_matrix(region: Region) -> bool:
    """Whether a dot makes a wide matrix that would be stored whole."""
    dots = ((value, node) for value, node in enumerate(region.nodes) if node.op == "dot")
    wide = set()
    for value, node in dots:
        if shape := gemm_shape(node, region.operand_types(node)):
            _, m, n, k = shape.sizes
            if m >= CHAIN_ROWS and _is_wide(m, n, k, node.tensor.dtype):
                wide.add(value)
    return bool(wide) and not wide <= chained_products(region)


def with_chains_together(region: Region) -> Region:
    """`region` with nothing between the ops of a chain, so that they make one band.

    A chain's other inputs come before it, and what reads its row sums after it.
    """
    if region.has_effects or not (chains := _chains(region)):
        return region
    nodes, order = region.nodes, dict.fromkeys(range(len(region.parameters)))
    readers = defaultdict[int, list[int]](list)
    for value, node in enumerate(nodes):
        for operand in node.operands:
            readers[operand].append(value)
    ends = {min(makers): reader for reader, makers in reversed(chains.items())}
    for value in range(len(nodes)):
        if value in ends and value not in order:
            needed, inside = ancestors(nodes, [ends[value]], order), {value: None}
            for each in needed:
                if inside.keys() & nodes[each].operands:
                    inside[each] = None
            order |= dict.fromkeys([*(each for each in needed if each not in inside), *inside])
            pending = [
                each for member in inside if member != ends[value] for each in readers[member]
            ]
            for each in pending:
                waits = (x for x in nodes[each].operands if x not in order and nodes[x].operands)
                is_rowwise = nodes[each].op in POINTWISE or nodes[each].op in ("reduce", "reshape")
                if each not in order and is_rowwise and next(waits, None) is None:
                    order |= dict.fromkeys([*nodes[each].operands, each])
                    pending += readers[each]
        order[value] = None
    return reordered(region, order)


def _chains(region: Region) -> dict[int, set[int]]:
    """For each dot that reads a wide matrix, those that make it."""
    chains: dict[int, set[int]] = {}
    makers: dict[int, set[int]] = {}
    for value, node in enumerate(region.nodes):
        if node.op == "dot" and (shape := gemm_shape(node, region.operand_types(node))):
            batch, m, n, k = shape.sizes
            if batch * m < CHAIN_ROWS or m < 2 * CHAIN_ROWS_AT_ONCE:
                continue
            if _is_wide(m, n, k, node.tensor.dtype):
                makers[value] = {value}
            elif _is_wide(m, k, n, node.tensor.dtype) and node.operands[0] in makers:
                chains[value] = makers[node.operands[0]]
        elif (node.op in POINTWISE or node.op == "reshape") and makers.keys() & node.operands:
            makers[value] = set[int]().union(*(makers.get(x, ()) for x in node.operands))
    return chains


def _is_wide(rows: int, wide: int, thin: int, dtype: DType) -> bool:
    is_large = rows * wide * dtype.bytes > BAND_LARGEST_BLOCK_BYTES
    return is_large and thin <= CHAIN_THIN and wide >= CHAIN_WIDENING * thin
