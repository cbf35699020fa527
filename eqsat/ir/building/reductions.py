"""Reductions of a tensor under construction, and what other languages build from them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from eqsat.ir.axes import other_axes, replaced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import Ints

Reduction = Callable[[Tensor, Ints], Tensor]


def identity(combiner: str, like: Tensor) -> Tensor:
    return like.full(identity_of(combiner, like.dtype).data)


def initial(combiner: str, like: Tensor) -> Tensor:
    """The result for no elements: the identity, except that a sum starts from +0.0."""
    return like.full(0) if combiner == "add" else identity(combiner, like)


def reduced(combiner: str, x: Tensor, axes: Ints) -> Tensor:
    return x.op("reduce", initial(combiner, x), axes=axes, combiner=combiner) if axes else x


total, largest = partial(reduced, "add"), partial(reduced, "maximum")


def along(reduction: Reduction, x: Tensor, axes: Ints) -> Tensor:
    """The reduction's result at each element of `x`."""
    return reduction(x, axes).broadcast(x.shape, other_axes(len(x.shape), axes))


def softmax(x: Tensor, axes: Ints) -> Tensor:
    weights = (x - along(largest, x, axes)).op("exp")
    return weights / along(total, weights, axes)


def position_of(combiner: str, x: Tensor, axes: Ints, last: bool = False) -> Tensor:
    """Of the extreme along one axis. A NaN beats every number."""
    (axis,) = axes
    hits = x.equals(along(partial(reduced, combiner), x, axes)) | x.is_nan()
    positions = hits.select(x.iota(axis), 0 if last else x.shape[axis])
    return reduced("maximum" if last else "minimum", positions, axes)


def reduce_window(combiner: str, x: Tensor, start: Tensor, **sliding: Ints) -> Tensor:
    """Unless `sliding` says otherwise, it has no padding, stride or dilation."""
    zeros, ones = (0,) * len(x.shape), (1,) * len(x.shape)
    plain = dict.fromkeys(("stride", "base_dilation", "window_dilation"), ones)
    sliding = {"low": zeros, "high": zeros, **plain, **sliding}
    return x.op("reduce_window", start, combiner=combiner, **sliding)


def sliding_total(combiner: str, x: Tensor, axis: int, before: int, after: int) -> Tensor:
    """Of each element and that many neighbours along an axis."""
    zeros = (0,) * len(x.shape)
    window = replaced((1,) * len(zeros), axis, before + 1 + after)
    low, high = replaced(zeros, axis, before), replaced(zeros, axis, after)
    return reduce_window(combiner, x, identity(combiner, x), window=window, low=low, high=high)
