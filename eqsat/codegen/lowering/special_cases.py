"""Ops that are a special case of another."""

from __future__ import annotations

from typing import Any

from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Region
from eqsat.ir.types import DType, TensorType

_MOST_INSERTED = 128


def combiner_body(combiner: str, dtype: DType) -> Region:
    def body(old: Tensor, new: Tensor) -> list[Tensor]:
        return [new if combiner == "replace" else old.op(combiner, new)]

    return region_of(body, [TensorType((), dtype)] * 2)


def scatter(x: Tensor, *others: Tensor, combiner: str, **attrs: Any) -> Tensor:
    return x.op("scatter_with", *others, regions=(combiner_body(combiner, x.dtype),), **attrs)


def top_k(x: Tensor, k: int) -> list[Tensor] | None:
    """Top-k as a sort and a slice, unless k is small enough for the insertion kernel."""
    if k <= _MOST_INSERTED:
        return None
    axis, order = len(x.shape) - 1, "total" if x.dtype.is_float else "partial"
    greater = region_of(
        lambda a, b, *_: [a.op("compare", b, direction="GT", order=order)],
        [TensorType((), dtype) for dtype in (x.dtype, x.dtype, DType.i32, DType.i32)],
    )
    ranked = x.results("sort", x.iota(axis, DType.i32), axis=axis, stable=True, regions=(greater,))
    return [each.slice(axis, 0, k) for each in ranked]


def reinterpret(x: Tensor, dtype: DType) -> Tensor:
    """A bitcast between widths, as an alias. Booleans take a byte each, so they need shifts."""
    rank = len(x.shape)
    if dtype is DType.i1:
        words = x.op("bitcast", dtype=DType[f"ui{x.dtype.bits}"])
        words = words.broadcast((*x.shape, x.dtype.bits), range(rank))
        return (words >> words.iota(rank, words.dtype) & 1).convert(dtype)
    if x.dtype is DType.i1:
        bits = x.convert(DType[f"ui{dtype.bits}"])
        bits <<= bits.iota(rank - 1, bits.dtype)
        words = bits.op("reduce", bits.full(0), axes=(rank - 1,), combiner="or")
        return words.op("bitcast", dtype=dtype)
    shape = x.shape[:-1] if dtype.bits > x.dtype.bits else (*x.shape, x.dtype.bits // dtype.bits)
    return x.op("alias", shape=shape, dtype=dtype)
