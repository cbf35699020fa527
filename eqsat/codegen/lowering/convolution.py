"""Convolution as a GEMM over a view of windows, or as a direct sum where it is depthwise."""

from __future__ import annotations

import math
from typing import Any

from eqsat.codegen.lowering.narrow_integers import narrowed_operands
from eqsat.codegen.lowering.weights import as_constant, folded
from eqsat.codegen.lowering.windows import padded, windows
from eqsat.codegen.machine import LANES
from eqsat.ir.axes import inverse, pick, replaced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType, Ints

_FEWEST_PADDED_TERMS = 64


def convolution(
    lhs: Tensor,
    rhs: Tensor,
    lhs_axes: Ints,
    rhs_axes: Ints,
    result_axes: Ints,
    feature_groups: int,
    batch_groups: int,
    dtype: DType | None,
    **attrs: Any,
) -> Tensor:
    """An implicit im2col in channels-last layout, so that a window's row is contiguous."""
    dtype = dtype or lhs.dtype
    narrow = None if rhs.shape[rhs_axes[1]] == 1 else narrowed_operands(lhs, rhs, dtype)
    lhs, rhs = narrow or (lhs, folded(rhs) or rhs)
    wanted = rhs.shape[rhs_axes[0]]
    if feature_groups * batch_groups == 1 and not narrow:
        rhs = _with_outputs_for_gemm(rhs, rhs_axes)
    image = lhs.transpose([lhs_axes[0], *lhs_axes[2:], lhs_axes[1]])
    kernel = rhs.transpose([*rhs_axes[2:], rhs_axes[1], rhs_axes[0]])
    if narrow and feature_groups == 1 and image.shape[-1] % 2:  # integers go in pairs
        image, kernel = _with_zero_feature(image, -1), _with_zero_feature(kernel, -2)
    (*window, inputs, outputs), groups = kernel.shape, feature_groups * batch_groups
    sliding = Sliding.of(attrs, tuple(window)).with_more_axes(1, 1)
    batch, *places, _ = sliding.places(image.shape)
    rows = (batch // batch_groups, *places)
    back = pick((0, len(rows), *range(1, len(rows))), inverse(result_axes))
    if 0 in (*rows, outputs, inputs):
        return lhs.full(0, pick((*rows, wanted), back), dtype)

    converted = image if narrow else image.convert(dtype)
    framed = padded(converted, converted.full(0), sliding)
    patches = windows(framed if image.value == lhs.value else _stored(framed), sliding)
    # To the axes (*rows, group, *window, input).
    count = len(window)
    patches = patches.reshape(batch_groups, *rows, feature_groups, inputs, *window)
    spans = range(count + 4, 2 * count + 4)
    patches = patches.transpose([*range(1, count + 2), 0, count + 2, *spans, count + 3])
    patches = patches.reshape(*rows, groups, *window, inputs)
    is_depthwise = inputs == 1 and groups > 1 and not dtype.is_complex
    if kernel.value != rhs.value and (is_depthwise or not (rhs.literal or inputs == 1)):
        kernel = _stored(kernel)
    kernel = kernel if narrow else kernel.convert(dtype)
    kernel = kernel.reshape(*window, inputs, groups, outputs // groups)
    if is_depthwise:
        product = _direct_sum(patches, kernel, len(rows))
    else:
        product = _product(patches, kernel, len(rows), dtype if narrow else None)
    product = product.reshape(*rows, outputs)
    return (product.slice(len(rows), 0, wanted) if wanted < outputs else product).transpose(back)


def _with_outputs_for_gemm(kernel: Tensor, axes: Ints) -> Tensor:
    """A few output features, as of an RGB image, are faster as a GEMM with some to spare."""
    outputs, inputs, *window = pick(kernel.shape, axes)
    is_deep = math.prod(window) > 1 and inputs * math.prod(window) >= _FEWEST_PADDED_TERMS
    if not (1 < outputs < LANES and is_deep and kernel.literal and kernel.dtype.is_float):
        return kernel
    zeros = (0,) * len(axes)
    spare = replaced(zeros, axes[0], LANES - outputs)
    return as_constant(kernel.pad(kernel.full(0), zeros, spare))


def _with_zero_feature(x: Tensor, axis: int) -> Tensor:
    high = [0] * len(x.shape)
    high[axis] = 1
    return x.pad(x.full(0), (0,) * len(high), tuple(high))


def _stored(x: Tensor) -> Tensor:
    return x.op("alias", shape=x.shape, dtype=x.dtype)


def _product(patches: Tensor, kernel: Tensor, rows: int, dtype: DType | None) -> Tensor:
    contract = tuple(range(rows + 1, 2 * rows + 1)), tuple(range(rows))
    product = patches.op("dot", kernel, batch=((rows,), (rows,)), contract=contract, dtype=dtype)
    if product.shape[0] == 1:  # only a reshape lets what follows fuse into the GEMM
        return product
    return product.transpose([*range(1, rows + 1), 0, rows + 1])


def _direct_sum(patches: Tensor, kernel: Tensor, rows: int) -> Tensor:
    """A depthwise convolution as a dot of batch axes alone, which vectorizes along the groups."""
    kept, summed = tuple(range(rows + 2)), tuple(range(rows + 2, 2 * rows + 2))
    shape = (*patches.shape[:rows], *kernel.shape[rows:], *kernel.shape[:rows])
    left = patches.broadcast(shape, [*range(rows + 1), *summed])
    right = kernel.broadcast(shape, [*summed, rows, rows + 1])
    return left.op("dot", right, batch=(kept, kept), contract=(summed, summed))
