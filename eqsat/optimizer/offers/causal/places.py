"""Follows the axes of the queries and of the keys from a value to its operands."""

from __future__ import annotations

import math
from typing import NamedTuple

from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE


class Place(NamedTuple):
    """A value with its axes of rows (queries) and columns (keys), or None where it repeats."""

    value: int
    row: int | None
    column: int | None


def operand_places(region: Region, place: Place) -> list[Place] | None:
    """Those of an elementwise op or of a view that keeps both axes whole, and else None."""
    node = region.nodes[place.value]
    if node.op in ELEMENTWISE:
        return [
            place._replace(value=x) if region.nodes[x].tensor.rank else Place(x, None, None)
            for x in node.operands
        ]
    if node.op not in ("transpose", "broadcast", "reshape"):
        return None
    axes = [None if axis is None else _source_axis(region, node, axis) for axis in place[1:]]
    return None if -1 in axes else [Place(node.operands[0], *axes)]


def _source_axis(region: Region, view: Node, axis: int) -> int | None:
    """None if the view repeats along `axis`, and -1 if that is not one axis of its operand."""
    shape, source = view.tensor.shape, region.nodes[view.operands[0]].tensor.shape
    if view.op == "transpose":
        return int(view.attrs["permutation"][axis])
    if view.op == "broadcast":
        spread = enumerate(view.attrs["axes"])
        return next((at for at, to in spread if to == axis and source[at] == shape[axis]), None)
    before = math.prod(shape[:axis])
    kept = (
        at for at, n in enumerate(source) if (math.prod(source[:at]), n) == (before, shape[axis])
    )
    return next(kept, -1)
