"""Ops that accumulate along axes. f16 and bf16 accumulate in f32 and are rounded once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from eqsat.ir.axes import inverse, other_axes, pick
from eqsat.ir.dot_algorithm import TF32, DotAlgorithm
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import Array, DType, Ints
from eqsat.reference.complex_numbers import from_parts
from eqsat.reference.elementwise import ELEMENTWISE, Semantics
from eqsat.reference.formats import convert, reduce_precision, widened
from eqsat.reference.layout import grouped, windows


def _reduce(x: Array, init: Array, axes: Ints, combiner: str) -> Array:
    """Pairwise, which keeps long sums accurate. The initial value is used once."""
    combine, kept = ELEMENTWISE[combiner], other_axes(x.ndim, axes)
    terms = grouped(widened(x), axes, kept)
    total = np.broadcast_to(widened(init), terms.shape[1:])
    while len(terms):
        half, odd = divmod(len(terms), 2)
        if odd:
            total = combine(total, terms[-1])
        terms = combine(terms[:half], terms[half : 2 * half])
    return total.reshape(pick(x.shape, kept)).astype(x.dtype, copy=False)


def _reduce_window(x: Array, init: Array, combiner: str, **attrs: Any) -> Array:
    """One axis after another, and along each by doubling, so a long window is cheap."""
    combine, sliding = ELEMENTWISE[combiner], Sliding.of(attrs)
    places, ones = sliding.places(x.shape), (1,) * x.ndim
    if not math.prod(places):
        return np.empty(places, x.dtype)
    elements = replace(sliding, window=ones, stride=ones)
    runs = windows(widened(x), widened(init), elements).reshape(sliding.padded(x.shape))
    for axis, length in enumerate(sliding.window):
        runs, step = np.moveaxis(runs, axis, 0), sliding.window_dilation[axis]
        total, covered = None, 0
        for power in (1 << bit for bit in range(length.bit_length())):
            if power > 1:  # runs[i] then combines `power` elements from i on
                runs = combine(runs[: -step * power // 2], runs[step * power // 2 :])
            if length & power:
                part = runs[covered * step :: sliding.stride[axis]][: places[axis]]
                total, covered = part if total is None else combine(total, part), covered + power
        assert total is not None
        runs = np.moveaxis(total, 0, axis)
    return np.asarray(combine(widened(init), runs)).astype(x.dtype, copy=False)


def _matmul(left: Array, right: Array) -> Array:
    if left.dtype.kind == "c":
        a, b, c, d = left.real, left.imag, right.real, right.imag
        return from_parts(_matmul(a, c) - _matmul(b, d), _matmul(a, d) + _matmul(b, c))
    # Both precautions keep the NaN of 0 * inf: einsum takes a factor that repeats with stride 0
    # out of the sum, and some BLAS routines skip a zero factor.
    a, b = np.ascontiguousarray(widened(left)), np.ascontiguousarray(widened(right))
    finite = np.isfinite(a).all() and np.isfinite(b).all()
    product: Array = a @ b if finite else np.einsum("bmk,bkn->bmn", a, b)
    # The sum starts from +0.0, so products that are all -0.0 give +0.0.
    product += np.zeros((), product.dtype)
    return product.astype(left.dtype, copy=False)


def _dot(
    lhs: Array,
    rhs: Array,
    batch: tuple[Ints, Ints],
    contract: tuple[Ints, Ints],
    dtype: DType | None,
    algorithm: str | None = None,
    **hints: object,
) -> Array:
    if algorithm and (steps := DotAlgorithm.parse(algorithm)):
        total = _dot_in_parts(lhs, rhs, steps, batch=batch, contract=contract)
        return convert(total, dtype or DType.of(lhs))
    if dtype is not None:
        lhs, rhs = convert(lhs, dtype), convert(rhs, dtype)
    rows = other_axes(lhs.ndim, batch[0] + contract[0])
    columns = other_axes(rhs.ndim, batch[1] + contract[1])
    product = _matmul(
        grouped(lhs, batch[0], rows, contract[0]), grouped(rhs, batch[1], contract[1], columns)
    )
    return product.reshape(pick(lhs.shape, batch[0] + rows) + pick(rhs.shape, columns))


def _dot_in_parts(lhs: Array, rhs: Array, algorithm: DotAlgorithm, **axes: Any) -> Array:
    def parts(x: Array, format: DType | None) -> Iterator[Array]:
        x = widened(x) if DType.of(x).is_float else convert(x, DType.f64)
        for _ in range(algorithm.parts):
            part = convert(x, format) if format else reduce_precision(convert(x, DType.f32), **TF32)
            yield part
            x = x - convert(part, DType.of(x))

    left, right = (list(parts(*pair)) for pair in zip((lhs, rhs), algorithm.formats, strict=True))
    wide = algorithm.accumulation.accumulator
    *small, total = (_dot(left[i], right[j], dtype=wide, **axes) for i, j in algorithm.products)
    if small:  # the rest of an infinity is NaN
        correction = sum(small[1:], small[0])
        total = total + np.where(np.isfinite(correction), correction, 0)
    return convert(np.asarray(total), algorithm.accumulation)


def _convolution(
    lhs: Array, rhs: Array, feature_groups: int, batch_groups: int, **attrs: Any
) -> Array:
    lhs, rhs = lhs.transpose(attrs["lhs_axes"]), rhs.transpose(attrs["rhs_axes"])
    sliding = Sliding.of(attrs, rhs.shape[2:]).with_more_axes(2, 0)
    patches = windows(lhs, np.zeros((), lhs.dtype), sliding)
    patches = patches.squeeze((lhs.ndim, lhs.ndim + 1))  # batch, feature, *place, *window
    contract = (1, *range(lhs.ndim, patches.ndim)), tuple(range(1, rhs.ndim))
    inputs = (
        np.split(patches, batch_groups)
        if batch_groups > 1
        else np.split(patches, feature_groups, 1)
    )
    outputs = [
        _dot(part, kernel, ((), ()), contract, attrs["dtype"])
        for part, kernel in zip(inputs, np.split(rhs, len(inputs)), strict=True)
    ]
    result = np.moveaxis(np.concatenate(outputs, -1), -1, 1)
    return result.transpose(inverse(attrs["result_axes"]))


CONTRACTIONS: dict[str, Semantics] = {
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "dot": _dot,
    "convolution": _convolution,
}
