"""Ops that move, repeat or drop elements and compute nothing."""

from eqsat.errors import Error, count
from eqsat.ir.axes import check_axes, is_permutation, pick, replaced
from eqsat.ir.ops.definition import Op, Trait, check_lengths, element_type, integer, integers
from eqsat.ir.types import DType, Ints, TensorType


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


def _reverse(x: TensorType, axes: Ints) -> TensorType:
    check_axes("dimensions", axes, x.rank)
    return x


def dilated(extent: int, dilation: int) -> int:
    """The extent of that many elements when they stand `dilation` apart."""
    return extent and (extent - 1) * dilation + 1


def _pad(x: TensorType, value: TensorType, low: Ints, high: Ints, interior: Ints) -> TensorType:
    """Negative `low` or `high` padding cuts elements off."""
    if value != x.with_shape(()):
        raise Error(f"the padding value must be {x.with_shape(())}, got {value}")
    check_lengths(x.rank, low=low, high=high, interior=interior)
    if any(gap < 0 for gap in interior):
        raise Error(f"interior padding {list(interior)} is negative")
    axes = zip(x.shape, low, high, interior, strict=True)
    return x.with_shape(tuple(a + dilated(extent, gap + 1) + b for extent, a, b, gap in axes))


def _concatenate(first: TensorType, *others: TensorType, axis: int) -> TensorType:
    check_axes("dimensions", [axis], first.rank)

    def with_extent(x: TensorType, extent: int) -> TensorType:
        return x.with_shape(replaced(x.shape, axis, extent))

    for other in others:
        if other.rank != first.rank or with_extent(other, 1) != with_extent(first, 1):
            raise Error(f"cannot join {first} and {other} along axis {axis}")
    return with_extent(first, sum(x.shape[axis] for x in (first, *others)))


def _reinterpret(x: TensorType, dtype: DType) -> TensorType:
    """A bitcast to another width, which splits each element along a new last axis or joins one."""
    if dtype.bits == x.dtype.bits or dtype.is_complex != x.dtype.is_complex:
        raise Error(f"cannot read the bits of {x.dtype} as {dtype}")
    if dtype.bits < x.dtype.bits:
        return TensorType((*x.shape, x.dtype.bits // dtype.bits), dtype)
    if x.shape[-1:] != (dtype.bits // x.dtype.bits,):
        raise Error(f"the last axis of {x} does not hold the bits of one {dtype}")
    return TensorType(x.shape[:-1], dtype)


OPS = [
    Op("reverse", "stablehlo.reverse", 1, _reverse, (integers("axes"),), Trait.VIEW),
    Op("pad", "stablehlo.pad", 2, _pad, (integers("low"), integers("high"), integers("interior"))),
    Op(
        "concatenate",
        "stablehlo.concatenate",
        None,
        _concatenate,
        (integer("axis"),),
        least_operands=1,
    ),
    Op("reinterpret", "stablehlo.bitcast_convert", 1, _reinterpret, (element_type("dtype"),)),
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
