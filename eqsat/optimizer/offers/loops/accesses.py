"""Spells every access to one window as a `dynamic_slice` or a `dynamic_update_slice`.

JAX writes `x.at[i].set(u)` as a scatter, which drops an update that is out of bounds. That is
`dynamic_update_slice(x, select(in_bounds, u, dynamic_slice(x, i)), i)`.
"""

from __future__ import annotations

from collections.abc import Container
from functools import reduce
from operator import and_

import numpy as np

from eqsat.ir.axes import pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints
from eqsat.optimizer.offers.loops.vectorizing.lanes import behind_reshapes


def with_plain_accesses(body: Region, untouched: Container[int] = ()) -> Region:
    """Scatters into the `untouched` parameters stay, as do those into anything but a parameter."""
    if not any(node.op in ("gather", "scatter") or _is_entry(body, node) for node in body.nodes):
        return body
    builder = Builder(body.parameters)
    versions = {value for value in range(len(body.parameters)) if value not in untouched}

    def plain(value: int, node: Node, operands: Ints) -> int:
        is_write = node.op in ("scatter", "dynamic_update_slice") and node.operands[0] in versions
        if is_write:
            versions.add(value)
        if _is_entry(body, node):
            return _entry(Tensor(builder, operands[0]), node.attrs["start"][0]).reshape(1).value
        if node.op == "gather" or (node.op == "scatter" and is_write):
            x, indices, *updates = (Tensor(builder, operand) for operand in operands)
            if window := single_window(node, x, indices, *updates):
                starts, sizes = window
                old = x.op("dynamic_slice", *starts, sizes=sizes)
                if not updates:
                    return old.reshape(*node.tensor.shape).value
                return _scattered(node, x, starts, old, updates[0].reshape(*sizes)).value
        return builder.copy(node, operands)

    results = map_nodes(body, range(len(body.parameters)), plain)
    return without_redundancy(builder.finish(results))


def single_window(
    node: Node, x: Tensor, indices: Tensor, updates: Tensor | None = None
) -> tuple[list[Tensor], Ints] | None:
    """The starts and sizes of a gather or scatter of one window, which is all in or all out."""
    numbers = Indexing.of(node.attrs)
    is_single = 0 < indices.type.size == len(numbers.index_map) and not numbers.batch[0]
    if not is_single or not (updates.type if updates else node.tensor).size or not x.type.size:
        return None
    if updates:
        spanned = numbers.spanned(len(x.shape))
        spans = dict(zip(spanned, pick(updates.shape, numbers.window), strict=True))
        sizes = tuple(spans.get(axis, 1) for axis in range(len(x.shape)))
        if max(pick(sizes, numbers.index_map)) > 1:
            return None
    else:
        sizes = node.attrs["sizes"]
    starts = [indices.full(0)] * len(sizes)
    for position, axis in enumerate(numbers.index_map):
        starts[axis] = _entry(indices, position)
    return starts, sizes


def _is_entry(body: Region, node: Node) -> bool:
    """Whether it takes one index out of a vector of them, as an inner loop's scatter does."""
    is_element = node.op == "slice" and node.tensor.shape == (1,)
    return is_element and body.nodes[node.operands[0]].op == "concatenate"


def _entry(vector: Tensor, position: int) -> Tensor:
    """An element, taken from where it was computed, since the others may be less well known."""
    nodes = vector.builder.nodes
    while True:
        vector = Tensor(vector.builder, behind_reshapes(nodes, vector.value))
        node = nodes[vector.value]
        if node.op != "concatenate" or vector.shape[node.attrs["axis"]] != vector.type.size:
            break
        for vector in vector.siblings(node.operands):  # noqa: B020
            if position < vector.type.size:
                break
            position -= vector.type.size
    size = vector.type.size
    return vector.reshape() if size == 1 else vector.reshape(size).at(0, position)


def _scattered(node: Node, x: Tensor, starts: list[Tensor], old: Tensor, update: Tensor) -> Tensor:
    combiner, largest = node.attrs["combiner"], np.iinfo(starts[0].dtype.numpy).max
    new = update if combiner == "replace" else old.op(combiner, update)
    within = (
        (starts[axis] >= 0) & (starts[axis] <= min(x.shape[axis] - 1, largest))
        for axis in node.attrs["index_map"]
    )
    is_inside = reduce(and_, within).broadcast(old.shape, ())
    return x.op("dynamic_update_slice", is_inside.select(new, old), *starts)
