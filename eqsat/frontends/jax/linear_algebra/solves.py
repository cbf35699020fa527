"""JAX writes `solve` as an LU and a solve with the factors, and `inv` as a solve of `eye`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import VIEWS
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Array, Ints
from eqsat.reference.folding import MAX_FOLDED_ELEMENTS
from eqsat.reference.interpreter import evaluate

_IDENTITY_OPS = VIEWS | {"constant", "iota", "add", "compare", "convert"}
_DEEPEST_IDENTITY = 16


def with_solves_joined(region: Region) -> Region:
    """`region` with one op for each solve or inverse. A transposed solve keeps the factors."""
    if not _has_solves(region):
        return region
    builder = Builder(region.parameters)
    nodes = builder.nodes

    def joined(_: int, node: Node, operands: Ints) -> int:
        if node.op == "lu_solve" and node.attrs["transpose"] == "NO_TRANSPOSE":
            factors, permutation, b = operands
            lu = _lu_with_result(nodes, factors, 0)
            if lu is not None and lu == _lu_with_result(nodes, permutation, 2):
                (a,) = nodes[lu].operands
                if builder.type(a) == builder.type(b) and _is_identity(nodes, b):
                    return builder.add("matrix_inverse", a)
                return builder.add("solve", a, b)
        inner = map(with_solves_joined, node.attrs.regions)
        return builder.copy(node.with_regions(inner), operands)

    results = map_nodes(region, range(len(region.parameters)), joined)
    return without_redundancy(builder.finish(results))


def _has_solves(region: Region) -> bool:
    here = any(node.op == "lu_solve" for node in region.nodes)
    return here or any(map(_has_solves, region.inner_regions()))


def _lu_with_result(nodes: Sequence[Node], value: int, index: int) -> int | None:
    node = nodes[value]
    is_part = node.op == "project" and node.attrs["index"] == index
    return node.operands[0] if is_part and nodes[node.operands[0]].op == "lu" else None


def _is_identity(nodes: Sequence[Node], value: int) -> bool:
    matrices = _evaluated(nodes, value, _DEEPEST_IDENTITY)
    return matrices is not None and bool((matrices == np.eye(matrices.shape[-1], dtype=bool)).all())


def _evaluated(nodes: Sequence[Node], value: int, depth: int) -> Array | None:
    """The value, if it is a constant made of the ops that `jnp.eye` and `vmap` use."""
    node, operands = nodes[value], []
    if not depth or node.op not in _IDENTITY_OPS or node.tensor.size > MAX_FOLDED_ELEMENTS:
        return None
    for operand in node.operands:
        if (array := _evaluated(nodes, operand, depth - 1)) is None:
            return None
        operands.append(array)
    return np.asarray(evaluate(node.op, operands, node.attrs))
