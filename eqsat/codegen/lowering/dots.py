"""Brings a dot into the operand types and the order that its kernels want."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from eqsat.codegen.lowering.narrow_integers import narrowed_operands, with_even_depth
from eqsat.codegen.lowering.weights import folded, unwidened, viewed
from eqsat.codegen.machine import (
    BAND_LARGEST_BLOCK_BYTES,
    CHAIN_THIN,
    CHAIN_WIDENING,
    GEMM_INTEGERS,
)
from eqsat.ir.ancestry import ancestors
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.dot_algorithm import TF32, DotAlgorithm
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType

_FEWEST_COLUMNS = 8  # of a GEMM
_NEAR = 16  # elementwise ops from a softmax's exponential to its reader
_FEWEST_PAIRED, _FEWEST_PAIRED_PRODUCTS = 8, 4096


def _dot_in_parts(lhs: Tensor, rhs: Tensor, algorithm: DotAlgorithm, **axes: Any) -> Tensor:
    wide = algorithm.accumulation.accumulator

    def parts(x: Tensor, format: DType | None) -> Iterator[Tensor]:
        x = x.widened() if x.dtype.is_float else x.convert(DType.f64)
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


def _with_wide_on_left(lhs: Tensor, rhs: Tensor, attrs: dict[str, Any]) -> Tensor | None:
    """Attention's weights as the left operand, which is the one that can go by rows."""
    shape = DotShape.of(lhs.type, rhs.type, Attrs(attrs))
    _, m, n, k = shape.sizes
    is_wide = _FEWEST_COLUMNS <= m <= CHAIN_THIN < n and k >= CHAIN_WIDENING * m
    is_large = n * k * rhs.dtype.bytes > BAND_LARGEST_BLOCK_BYTES
    if not (is_wide and is_large and attrs["contract"][1] == (len(rhs.shape) - 1,)):
        return None
    nodes, source = rhs.builder.nodes, viewed(rhs)[1].value
    steps = itertools.count()
    made_of = ancestors(nodes, [source], (), lambda x: x.op in ELEMENTWISE and next(steps) < _NEAR)
    if not any(nodes[value].op == "exp" for value in made_of):
        return None
    swapped = {role: attrs[role][::-1] for role in ("batch", "contract")}
    product, batch = rhs.op("dot", lhs, **attrs | swapped), len(shape.batch)
    rows = batch + len(shape.columns)
    return product.transpose([*range(batch), *range(rows, len(product.shape)), *range(batch, rows)])


def dot(lhs: Tensor, rhs: Tensor, dtype: DType | None, **attrs: Any) -> Tensor | None:
    """An f16 or bf16 dot as one that accumulates in f32, and an algorithm as dots of parts."""
    if attrs["algorithm"] and (algorithm := DotAlgorithm.parse(attrs["algorithm"])):
        total = _dot_in_parts(lhs, rhs, algorithm, batch=attrs["batch"], contract=attrs["contract"])
        return total.convert(dtype or lhs.dtype)
    typed = {**attrs, "dtype": dtype}
    if turned := _on_untransposed(lhs, rhs, typed) or _with_wide_on_left(lhs, rhs, typed):
        return turned
    if (result := dtype or lhs.dtype) is DType.i32:
        return _integer_dot(lhs, rhs, attrs)
    if not result.is_half:
        stored = unwidened(rhs) if result is DType.f32 else None
        stored = stored or (folded(rhs) if result.is_float else None)
        return lhs.op("dot", stored, dtype=result, **attrs) if stored else None
    return (
        lhs.convert(result).op("dot", rhs.convert(result), dtype=DType.f32, **attrs).convert(result)
    )
