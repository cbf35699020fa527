"""Lowers the ops of linear algebra to kernels: our own for small matrices, and else LAPACK's."""

from __future__ import annotations

import math
from typing import Any

from eqsat.codegen.lowering.matrices import large, small
from eqsat.ir.builder import Builder
from eqsat.ir.building.matrices.expansions import expanded
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints

# The largest extents that our own kernels take. A batch fills the lanes of their vectors.
_FULL_BATCH = 4
_LARGEST_ALONE, _LARGEST_IN_BATCH = 12, 24
_LARGEST_FOR_JACOBI = 8
# Jacobi's vectors differ in sign from LAPACK's, which is worth it only for many matrices.
_FEWEST_FOR_JACOBI_VECTORS = 16


def decompose(op: str, *operands: Tensor, **attrs: Any) -> list[Tensor]:
    a = operands[0]
    is_small = _is_small(op, a)
    if op == "qr" and not (is_small or a.dtype.is_half) and a.type.size:
        return large.qr(a, **attrs)  # which keeps the blocks of reflectors between its two steps
    if (results := expanded(op, *operands, **attrs)) is not None:
        return results
    return (small.LOWERINGS if is_small else large.LOWERINGS)[op](*operands, **attrs)


def _is_small(op: str, a: Tensor) -> bool:
    count, extent = math.prod(a.shape[:-2]), max(a.shape[-2:])
    match op:
        case "eigh" | "svd":
            return extent <= _LARGEST_FOR_JACOBI and count >= _FEWEST_FOR_JACOBI_VECTORS
        case "eigvalsh" | "svdvals":
            return extent <= (_LARGEST_FOR_JACOBI if count >= _FULL_BATCH else 3)
    return extent <= (_LARGEST_IN_BATCH if count >= _FULL_BATCH else _LARGEST_ALONE)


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
