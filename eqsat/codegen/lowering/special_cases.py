"""Ops that are a special case of another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from eqsat.codegen.lowering.narrow_integers import narrowed_operands, with_even_depth
from eqsat.codegen.lowering.weights import folded, unwidened
from eqsat.codegen.machine import GEMM_INTEGERS
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.dot_algorithm import TF32, DotAlgorithm
from eqsat.ir.graph import Attrs, Region
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType, TensorType

_MOST_INSERTED = 128
_FEWEST_PAIRED, _FEWEST_PAIRED_PRODUCTS = 8, 4096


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


def _dot_in_parts(lhs: Tensor, rhs: Tensor, algorithm: DotAlgorithm, **axes: Any) -> Tensor:
    wide = algorithm.accumulation.accumulator

    def parts(x: Tensor, format: DType | None) -> Iterator[Tensor]:
        x = x.widened()
        for _ in range(algorithm.parts):
            part = x.convert(format or DType.f32)
            part = part if format else part.op("reduce_precision", **TF32)
            yield part.convert(wide)
            x = x - part.convert(x.dtype)

    left, right = (list(parts(*pair)) for pair in zip((lhs, rhs), algorithm.formats, strict=True))
    *small, total = (left[i].op("dot", right[j], **axes) for i, j in algorithm.products)
    if small:  # the rest of an infinity is NaN
        correction = sum(small[1:], small[0])
        total = total + correction.op("is_finite").select(correction, 0)
    return total.convert(algorithm.accumulation)


def _integer_dot(lhs: Tensor, rhs: Tensor, attrs: dict[str, Any]) -> Tensor | None:
    """A product of GEMM's size, with operands of the types that its kernel takes."""
    shape = DotShape.of(lhs.type, rhs.type, Attrs(attrs))
    _, m, n, k = shape.sizes
    is_done = lhs.dtype in GEMM_INTEGERS and rhs.dtype in GEMM_INTEGERS and k % 2 == 0
    if is_done or min(n, k) < _FEWEST_PAIRED or m * n * k < _FEWEST_PAIRED_PRODUCTS:
        return None
    if not (narrow := narrowed_operands(lhs, rhs, DType.i32)):
        return None
    lhs, rhs, axes = with_even_depth(*narrow, attrs["batch"], attrs["contract"])
    return lhs.op("dot", rhs, dtype=DType.i32, **attrs | axes)


def _on_untransposed(lhs: Tensor, rhs: Tensor, attrs: dict[str, Any]) -> Tensor | None:
    """x @ wᵀ as a dot of w itself, since a few rows choose their kernel by how w lies in memory."""
    if (view := rhs.builder.nodes[rhs.value]).op != "transpose":
        return None
    order = view.attrs["permutation"]
    free = pick(order, other_axes(len(order), attrs["batch"][1] + attrs["contract"][1]))
    if list(free) != sorted(free):
        return None
    moved = {role: (attrs[role][0], pick(order, attrs[role][1])) for role in ("batch", "contract")}
    return lhs.op("dot", Tensor(rhs.builder, view.operands[0]), **attrs | moved)


def dot(lhs: Tensor, rhs: Tensor, dtype: DType | None, **attrs: Any) -> Tensor | None:
    """An f16 or bf16 dot as one that accumulates in f32, and an algorithm as dots of parts."""
    if attrs["algorithm"] and (algorithm := DotAlgorithm.parse(attrs["algorithm"])):
        total = _dot_in_parts(lhs, rhs, algorithm, batch=attrs["batch"], contract=attrs["contract"])
        return total.convert(dtype or lhs.dtype)
    if untransposed := _on_untransposed(lhs, rhs, {**attrs, "dtype": dtype}):
        return untransposed
    if (result := dtype or lhs.dtype) is DType.i32:
        return _integer_dot(lhs, rhs, attrs)
    if not result.is_half:
        stored = unwidened(rhs) if result is DType.f32 else None
        stored = stored or (folded(rhs) if result.is_float else None)
        return lhs.op("dot", stored, dtype=result, **attrs) if stored else None
    return (
        lhs.convert(result).op("dot", rhs.convert(result), dtype=DType.f32, **attrs).convert(result)
    )
