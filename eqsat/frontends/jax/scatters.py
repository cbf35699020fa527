"""JAX drops the whole window of a scatter if any part of it is out of bounds.

JAX's lowering relies on XLA for that. StableHLO, and so the IR, drops only the elements that are
out of bounds. The two agree once every window that sticks out has been moved out altogether.
"""

from __future__ import annotations

import numpy as np

from eqsat.ir.axes import pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import Constants
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import DType, Ints
from eqsat.reference.folding import fold


def with_whole_windows(region: Region) -> Region:
    """`region`, in which each scatter writes all of a window or none of it."""
    if not _may_stick_out(region):
        return region
    builder = Builder(region.parameters)
    constants = Constants(builder, fold)

    def corrected(_: int, node: Node, operands: Ints) -> int:
        if (window := _indexed_window(region, node)) is None:
            inner = map(with_whole_windows, node.attrs.regions)
            return builder.copy(node.with_regions(inner), operands)
        middle = len(operands) // 2
        extents = pick(builder.type(operands[0]).shape, node.attrs["index_map"])
        starts = Tensor(builder, operands[middle])
        moved = _moved_out(starts, node.attrs["index_axis"], extents, window)
        known = constants.value_of(starts.value)
        if known and (new := constants.value_of(moved.value)) and (new.data == known.data).all():
            return builder.copy(node, operands)
        attributes = {**node.attrs, "sorted": False, "unique": False}
        operands = (*operands[:middle], moved.value, *operands[middle + 1 :])
        return builder.add(node.op, *operands, **attributes)

    return builder.finish(map_nodes(region, range(len(region.parameters)), corrected))


def _may_stick_out(region: Region) -> bool:
    here = any(_indexed_window(region, node) for node in region.nodes)
    return here or any(map(_may_stick_out, region.inner_regions()))


def _indexed_window(region: Region, node: Node) -> Ints | None:
    """For a scatter whose window may stick out, the window's extent along each indexed axis."""
    if node.op not in ("scatter", "scatter_with"):
        return None
    x, updates = (region.nodes[node.operands[place]].tensor for place in (0, -1))
    numbers = Indexing.of(node.attrs)
    spans = dict(zip(numbers.spanned(x.rank), pick(updates.shape, numbers.window), strict=True))
    window = tuple(spans.get(axis, 1) for axis in numbers.index_map)
    return window if max(window, default=0) > 1 else None


def _moved_out(starts: Tensor, index_axis: int, extents: Ints, window: Ints) -> Tensor:
    """A start from which the window does not fit becomes the extent of its axis."""
    if max(extents) > np.iinfo(starts.dtype.numpy).max:
        starts = starts.convert(DType.i64)

    def per_entry(values: Ints) -> Tensor:
        if len(values) == 1:
            return starts.like(values[0])
        return starts.table(np.array(values)).broadcast(starts.shape, [index_axis])

    last = tuple(extent - span for extent, span in zip(extents, window, strict=True))
    return ((starts >= 0) & (starts <= per_entry(last))).select(starts, per_entry(extents))
