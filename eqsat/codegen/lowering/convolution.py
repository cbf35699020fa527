"""Convolution as a GEMM over a view of windows, or as a direct sum where it is depthwise."""

from __future__ import annotations

from typing import Any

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
    image = lhs.transpose([lhs_axes[0], *lhs_axes[2:], lhs_axes[1]])
    kernel = rhs.transpose([*rhs_axes[2:], rhs_axes[1], rhs_axes[0]])
    (*window, inputs, outputs), groups = kernel.shape, feature_groups * batch_groups
    sliding = Sliding.of(attrs, tuple(window)).with_more_axes(1, 1)
    batch, *places, _ = sliding.places(image.shape)
    rows = (batch // batch_groups, *places)
    back = pick((0, len(rows), *range(1, len(rows))), inverse(result_axes))
    dtype = dtype or lhs.dtype
    if 0 in (*rows, outputs, inputs):
        return lhs.full(0, pick((*rows, outputs), back), dtype)

    framed = padded(image.convert(dtype), lhs.full(0, dtype=dtype), sliding)
    patches = windows(framed if image.value == lhs.value else _stored(framed), sliding)
    # To the axes (*rows, group, *window, input).
    count = len(window)
    patches = patches.reshape(batch_groups, *rows, feature_groups, inputs, *window)
    spans = range(count + 4, 2 * count + 4)
    patches = patches.transpose([*range(1, count + 2), 0, count + 2, *spans, count + 3])
    patches = patches.reshape(*rows, groups, *window, inputs)
    if kernel.value != rhs.value and not (rhs.literal or inputs == 1):
        kernel = _stored(kernel)
    kernel = kernel.convert(dtype).reshape(*window, inputs, groups, outputs // groups)
    is_depthwise = inputs == 1 and groups > 1 and not dtype.is_complex
    product = (_direct_sum if is_depthwise else _product)(patches, kernel, len(rows))
    return product.reshape(*rows, outputs).transpose(back)


def _stored(x: Tensor) -> Tensor:
    return x.op("alias", shape=x.shape, dtype=x.dtype)


def _product(patches: Tensor, kernel: Tensor, rows: int) -> Tensor:
    contract = tuple(range(rows + 1, 2 * rows + 1)), tuple(range(rows))
    product = patches.op("dot", kernel, batch=((rows,), (rows,)), contract=contract)
    if product.shape[0] == 1:  # only a reshape lets what follows fuse into the GEMM
        return product
    return product.transpose([*range(1, rows + 1), 0, rows + 1])


def _direct_sum(patches: Tensor, kernel: Tensor, rows: int) -> Tensor:
    """A depthwise convolution as a multiply and a reduce, which vectorizes along the groups."""
    wide, summed = patches.dtype.accumulator, tuple(range(rows + 2, 2 * rows + 2))
    shape = (*patches.shape[:rows], *kernel.shape[rows:], *kernel.shape[:rows])
    left = patches.convert(wide).broadcast(shape, [*range(rows + 1), *summed])
    terms = left * kernel.convert(wide).broadcast(shape, [*summed, rows, rows + 1])
    return terms.op("reduce", terms.full(0), axes=summed, combiner="add").convert(patches.dtype)
