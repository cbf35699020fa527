"""Ops that read or write at positions that are known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eqsat.errors import Error
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import OpContext, Reader, plain
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax import fields


def dimension_numbers(value: Any, names: Sequence[str]) -> dict[str, Any]:
    window, collapsed, ours, theirs, index_map, index_axis = read.fields(value, names)
    if len(index_axis) > 1:
        raise Error("index_vector_dim must be one integer")
    return {
        "window": window,
        "collapsed": collapsed,
        "batch": (ours, theirs),
        "index_map": index_map,
        "index_axis": index_axis[0] if index_axis else 0,
    }


def gather(site: OpContext, sizes: Ints) -> int:
    numbers = dimension_numbers(site.take("dimension_numbers"), fields.GATHER)
    return site.add("gather", **numbers, sizes=sizes, sorted=site.flag("indices_are_sorted"))


def _dynamic_slice(site: OpContext) -> int:
    return site.add("dynamic_slice", sizes=site.integers("sizes", "slice_sizes"))


READERS: dict[str, Reader] = {
    "stablehlo.gather": lambda site: gather(site, site.integers("slice_sizes")),
    "stablehlo.dynamic_slice": _dynamic_slice,
    "stablehlo.dynamic_update_slice": plain("dynamic_update_slice"),
}
