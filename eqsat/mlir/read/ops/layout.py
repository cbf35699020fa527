"""Ops that move, repeat or drop elements."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, TensorType
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read


def _broadcast_in_dim(site: OpContext) -> int:
    axes = site.integers("dims", "broadcast_dimensions")
    return site.add("broadcast", shape=site.result.shape, axes=axes)


def _broadcast(site: OpContext) -> int:
    leading, (x,) = site.integers("sizes", "broadcast_sizes"), site.operand_types(1)
    axes = tuple(range(len(leading), len(leading) + x.rank))
    return site.add("broadcast", shape=leading + x.shape, axes=axes)


def _slice(site: OpContext) -> int:
    if "start_indices" in site.attributes:
        start, limit, stride = map(site.integers, ("start_indices", "limit_indices", "strides"))
    else:
        ranges = site.take("ranges", positional=True, default=[])
        if not all(isinstance(each, list) and len(each) == 3 and each[1] for each in ranges):
            raise Error("needs ranges, as in [0:2, 1:8:3]")
        start, limit, stride = (read.integers([r[i] or "1" for r in ranges]) for i in range(3))
    return site.add("slice", start=start, limit=limit, stride=stride)


def _pad(site: OpContext) -> int:
    low, high = site.integers("low", "edge_padding_low"), site.integers("high", "edge_padding_high")
    interior = site.integers("interior", "interior_padding")
    return site.add("pad", low=low, high=high, interior=interior)


def axis_of(x: TensorType, axis: int) -> int:
    if not 0 <= axis < x.rank:
        raise Error(f"{x} has no dimension {axis}")
    return axis


def _dimension_size(site: OpContext) -> int:
    (x,) = site.operand_types(1)
    extent = x.shape[axis_of(x, site.integer("dim", "dimension"))]
    if extent >= 1 << 31:
        raise Error(f"{extent} does not fit in i32")
    return site.builder.constant(Literal(TensorType((), DType.i32), extent))


READERS: dict[str, Reader] = {
    "stablehlo.transpose": lambda s: s.add(
        "transpose", permutation=s.integers("dims", "permutation")
    ),
    "stablehlo.reshape": lambda s: s.add("reshape", shape=s.result.shape),
    "stablehlo.reverse": lambda s: s.add("reverse", axes=s.integers("dims", "dimensions")),
    "stablehlo.concatenate": lambda s: s.add("concatenate", axis=s.integer("dim", "dimension")),
    "stablehlo.broadcast_in_dim": _broadcast_in_dim,
    "stablehlo.broadcast": _broadcast,
    "stablehlo.slice": _slice,
    "stablehlo.pad": _pad,
    "stablehlo.get_dimension_size": _dimension_size,
}
