"""Ops that move, repeat or drop elements and compute nothing."""

from eqsat.errors import Error, count
from eqsat.ir.axes import check_axes, is_permutation, pick
from eqsat.ir.definition import Op, Trait, integers
from eqsat.ir.types import Ints, TensorType


def _transpose(x: TensorType, permutation: Ints) -> TensorType:
    if len(permutation) != x.rank or not is_permutation(permutation):
        raise Error(f"{list(permutation)} is not a permutation of the axes of {x}")
    return x.with_shape(pick(x.shape, permutation))


def _reshape(x: TensorType, shape: Ints) -> TensorType:
    result = x.with_shape(shape)
    if result.size != x.size:
        raise Error(f"{x} has {count(x.size, 'element')}, but {result} has {result.size}")
    return result


def _broadcast(x: TensorType, shape: Ints, axes: Ints) -> TensorType:
    if len(axes) != x.rank:
        raise Error(f"dimensions {list(axes)} must have one entry for each axis of {x}")
    check_axes("dimensions", axes, len(shape))
    for extent, axis in zip(x.shape, axes, strict=True):
        if extent not in (1, shape[axis]):
            raise Error(f"cannot stretch extent {extent} of {x} to {shape[axis]}")
    return x.with_shape(shape)


def _slice(x: TensorType, start: Ints, limit: Ints, stride: Ints) -> TensorType:
    if not len(start) == len(limit) == len(stride) == x.rank:
        raise Error(f"needs one range for each axis of {x}")
    shape = []
    for low, high, step, extent in zip(start, limit, stride, x.shape, strict=True):
        if not 0 <= low <= high <= extent or step < 1:
            raise Error(f"range {low}:{high}:{step} does not fit extent {extent} of {x}")
        shape.append(len(range(low, high, step)))
    return x.with_shape(tuple(shape))


OPS = [
    Op("transpose", "stablehlo.transpose", 1, _transpose, (integers("permutation"),), Trait.VIEW),
    Op("reshape", "stablehlo.reshape", 1, _reshape, (integers("shape"),), Trait.VIEW),
    Op(
        "broadcast",
        "stablehlo.broadcast_in_dim",
        1,
        _broadcast,
        (integers("shape"), integers("axes")),
        Trait.VIEW,
    ),
    Op(
        "slice",
        "stablehlo.slice",
        1,
        _slice,
        (integers("start"), integers("limit"), integers("stride")),
        Trait.VIEW,
    ),
]
