"""Ops that take sizes as operands. Once those are known, each is its static counterpart."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.read.ops.contraction import convolution
from eqsat.mlir.read.ops.indexing import gather
from eqsat.mlir.read.ops.layout import axis_of


def _result_shape(site: OpContext, arity: int) -> Ints:
    """The last operand says what it is, and so may the result's type."""
    site.operand_types(arity)
    if (result := site.static_result) and site.known_integers(site.operands[-1]) is None:
        site.operands.pop()
        return result.shape
    return site.take_sizes(1)[0]


def _iota(site: OpContext) -> int:
    axis = site.integer("dim", "iota_dimension")
    return site.add("iota", shape=_result_shape(site, 1), axis=axis, dtype=site.dtype)


def _broadcast(site: OpContext) -> int:
    axes = site.integers("dims", "broadcast_dimensions")
    return site.add("broadcast", shape=_result_shape(site, 2), axes=axes)


def _pad(site: OpContext) -> int:
    low, high, interior = site.take_sizes(3)
    return site.add("pad", low=low, high=high, interior=interior)


def _slice(site: OpContext) -> int:
    x, start, limit, _ = site.tensors(4)
    if None not in (site.known_integers(start.value), site.known_integers(limit.value)):
        starts, limits, stride = site.take_sizes(3)
        return site.add("slice", start=starts, limit=limits, stride=stride)
    # A slice of known size at a position that is data.
    node = site.builder.nodes[limit.value]
    if node.op == "add" and start.value in node.operands:
        sizes = site.sizes(node.operands[node.operands[0] == start.value])
    else:
        sizes = site.static_result.shape if site.static_result else site.sizes(limit.value)
    if set(site.take_sizes(1)[0]) - {1} or start.shape != (len(x.shape),):
        raise Error("a start that depends on the arguments needs strides of 1, one for each axis")
    starts_by_axis = (start.at(0, axis) for axis in range(len(x.shape)))
    return x.op("dynamic_slice", *starts_by_axis, sizes=sizes).value


def _set_size(site: OpContext) -> int:
    x, size = site.tensors(2)
    if size.shape:
        raise Error(f"the size must be a scalar, got {size.type}")
    axis = axis_of(x.type, site.integer("dim", "dimension"))
    return x.slice(axis, 0, site.sizes(size.value)[0]).value


READERS: dict[str, Reader] = {
    "stablehlo.dynamic_iota": _iota,
    "stablehlo.dynamic_reshape": lambda site: site.add("reshape", shape=_result_shape(site, 2)),
    "stablehlo.dynamic_broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_pad": _pad,
    "stablehlo.dynamic_gather": lambda site: gather(site, *site.take_sizes(1)),
    "stablehlo.dynamic_conv": lambda site: convolution(site, *site.take_sizes(1)),
    "stablehlo.real_dynamic_slice": _slice,
    "stablehlo.set_dimension_size": _set_size,
}
