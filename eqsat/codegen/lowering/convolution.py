"""Convolution as a GEMM over a view of windows, or as a direct sum where it is depthwise."""

from __future__ import annotations

from typing import Any

from eqsat.codegen.lowering.narrow_integers import narrowed_operands
from eqsat.codegen.lowering.weights import folded
from eqsat.codegen.lowering.windows import padded, windows
from eqsat.ir.axes import inverse, pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType, Ints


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
        return lhs.full(0, pick((*rows, outputs), back), dtype)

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
    return product.reshape(*rows, outputs).transpose(back)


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
