"""A sort of which only one end is read, as `top_k`.

`top_k` of an integer rank gives the positions at that end, and a gather takes each result from its
operand. Ranks tie just where the comparator does, so zeros, NaN and equal keys keep the order that
the stable sort gives them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from eqsat.ir.building.batching import inline_batched
from eqsat.ir.building.slicing import index_select, sliced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.sort_keys import SortKey, sort_key
from eqsat.ir.types import DType
from eqsat.optimizer.offers.offer import Offers

TOP_K = "sliced_sort_as_top_k"
_MOST_SELECTED = 128  # beyond this, native code sorts anyway


class _Read(NamedTuple):
    """A value that is part of one result of a sort."""

    value: int
    result: int
    ranges: list[range]  # the positions along each axis, which may run backward
    converts: tuple[DType, ...]


def offer_top_k(offers: Offers) -> None:
    for sort, reads in _reads_of_sorts(offers.region).items():
        node = offers.region.nodes[sort]
        if key := sort_key(node.attrs.regions[0]):
            for is_last in (False, True):
                _offer_end(offers, node, key, reads, is_last)


def _reads_of_sorts(region: Region) -> dict[int, list[_Read]]:
    known: dict[int, tuple[int, _Read]] = {}
    found: defaultdict[int, list[_Read]] = defaultdict(list)
    for value, node in enumerate(region.nodes):
        if node.op == "project" and region.nodes[node.operands[0]].op == "sort":
            whole = list(map(range, node.tensor.shape))
            known[value] = node.operands[0], _Read(value, node.attrs["index"], whole, ())
        elif node.operands and node.operands[0] in known:
            sort, source = known[node.operands[0]]
            if read := _passed(region, node, source._replace(value=value)):
                known[value] = sort, read
                found[sort].append(read)
    return found


def _passed(region: Region, node: Node, read: _Read) -> _Read | None:
    """What `node` makes of `read`, if it only picks or converts elements."""
    attrs = node.attrs
    if node.op == "convert":
        return read._replace(converts=(*read.converts, attrs["dtype"]))
    if node.op == "reverse":
        cuts = [slice(None, None, -1 if a in attrs["axes"] else 1) for a in range(len(read.ranges))]
    elif node.op == "slice":
        cuts = list(map(slice, attrs["start"], attrs["limit"], attrs["stride"]))
    elif node.op == "dynamic_slice":
        starts = [region.nodes[operand] for operand in node.operands[1:]]
        if any(start.op != "constant" for start in starts):
            return None
        cuts = []
        for start, size, whole in zip(starts, attrs["sizes"], read.ranges, strict=True):
            at = min(max(start.attrs["value"].data.item(), 0), len(whole) - size)
            cuts.append(slice(at, at + size))
    else:
        return None
    return read._replace(ranges=[each[cut] for each, cut in zip(read.ranges, cuts, strict=True)])


def _offer_end(offers: Offers, sort: Node, key: SortKey, reads: list[_Read], is_last: bool) -> None:
    """One `top_k` serves all the reads near this end."""
    axis, operands = sort.attrs["axis"], list(map(offers.tensor, sort.operands))
    length, last_axis = operands[0].shape[axis], len(operands[0].shape) - 1
    # Insertion takes about k² steps besides its pass over the row.
    most = min(_MOST_SELECTED, math.isqrt(length), length // 2)
    near: list[tuple[_Read, range]] = []
    for read in reads:
        along = read.ranges[axis]
        if is_last:
            along = range(length - 1 - along.start, length - 1 - along.stop, -along.step)
        if all(read.ranges) and max(along[0], along[-1]) < most:
            near.append((read, along))
    if not near or length >= 2**31:
        return
    # Of equal keys, `top_k` takes the first, and the end of a stable sort has the last.
    rows = [x.swap_axes(axis, last_axis) for x in operands]
    ranks = _places(key, rows).reverse([last_axis]) if is_last else ~_places(key, rows)
    _, positions = ranks.results("top_k", k=1 + max(max(along) for _, along in near))
    if is_last:
        positions = positions.like(length - 1) - positions
    for read, along in near:
        picked = index_select(rows[read.result], positions, last_axis, batch_rank=last_axis)
        ranges = [along if a == axis else each for a, each in enumerate(read.ranges)]
        form = sliced(picked.swap_axes(axis, last_axis), ranges)
        for dtype in read.converts:
            form = form.convert(dtype)
        offers.offer(read.value, form, [TOP_K])


def _places(key: SortKey, operands: list[Tensor]) -> Tensor:
    """Integers that ascend in the order of the sort."""
    pairs = [x.value for x in operands for _ in range(2)]
    (x,) = operands[0].siblings(
        inline_batched(operands[0].builder, key.region, pairs, operands[0].shape)
    )
    if not x.dtype.is_float:
        x = x.convert(DType.ui8) if x.dtype is DType.i1 else x
        return ~x if key.descends else x
    bits = x.op("bitcast", dtype=DType[f"i{x.dtype.bits}"])
    ends = np.iinfo(bits.dtype.numpy)
    places = (bits < 0).select(bits ^ ends.max, bits)
    if not key.is_total:
        places = x.equals(0).select(0, places)
    places = ~places if key.descends else places
    if key.is_total:
        return places
    return x.is_nan().select(ends.min if key.has_nan_first else ends.max, places)
