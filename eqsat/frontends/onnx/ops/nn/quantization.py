"""Linear quantization to 8 and 16 bits, and products of quantized tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.indexing import take
from eqsat.frontends.onnx.ops.nn.windows import convolution
from eqsat.frontends.onnx.ops.operands import Table, axis_of
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.building.einsum import matmul
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Kind


def _per_element(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point is given for the whole tensor, along an axis, or for blocks."""
    if parameter.type.size == 1:
        return x.like(parameter.reshape())
    axis = axis_of(x, axis)
    if block_size:
        return take(parameter, np.arange(x.shape[axis]) // block_size, axis)
    if len(parameter.shape) == 1:
        return parameter.broadcast(x.shape, [axis])
    return parameter.broadcast_to(x.shape)


def _centered(x: Tensor, zero: Tensor | None, axis: int, block_size: int = 0) -> Tensor:
    x = x.convert(DType.i32)
    return x - _per_element(zero.convert(DType.i32), x, axis, block_size) if zero else x


def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """`saturate` is for 8-bit floats, which are refused."""
    dtype = zero.dtype if zero else element_type(output_dtype) if output_dtype else DType.ui8
    working = element_type(precision) if precision else scale.dtype
    if dtype.kind not in Kind.INTEGER or not working.is_float:
        raise Error(f"cannot quantize to {dtype} with a scale of {working}")
    steps = x.convert(working) / _per_element(scale.convert(working), x, axis, block_size)
    steps = steps.widened().op("round_nearest_even")
    if zero:
        steps += _per_element(zero.convert(steps.dtype), x, axis, block_size)
    return steps.convert(dtype)  # saturates


def dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    factor = _per_element(scale.widened(), x, axis, block_size)
    y = _centered(x, zero, axis, block_size).convert(factor.dtype) * factor
    return y.convert(element_type(output_dtype) if output_dtype else scale.dtype)


def quantize_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`x` as ui8, with the scale and the zero point that cover its elements and 0."""
    axes, origin = tuple(range(len(x.shape))), x.full(0)
    low, high = (
        x.op("reduce", origin, axes=axes, combiner=each) for each in ("minimum", "maximum")
    )
    scale = high.equals(low).select(1, (high - low) / 255)
    zero = quantize(-low, scale)
    return quantize(x, scale, zero), scale, zero


def integer_matmul(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return matmul(_centered(a, a_zero, -2), _centered(b, b_zero, -1))


def _integer_convolution(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    return convolution(_centered(x, x_zero, 1), _centered(w, w_zero, 0), **attributes)


def rescaled(sums: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
    """A product of integer matrices as f32."""
    sums = sums.convert(DType.f32)
    factor = _per_element(a_scale.widened(), sums, -2) * _per_element(b_scale.widened(), sums, -1)
    return sums * factor


def _quantized_matmul(*inputs: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    y = rescaled(integer_matmul(a, b, a_zero, b_zero), a_scale, b_scale)
    return quantize(y, scale.widened(), zero, axis=-2)


def _quantized_convolution(*inputs: Tensor, **attributes: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    sums = convolution(_centered(x, x_zero, 1), _centered(w, w_zero, 0), *bias, **attributes)
    factor = _per_element(x_scale, sums, 1) * _per_element(w_scale, sums, 1)
    return quantize(sums.convert(DType.f32) * factor, scale, zero)


OPS: Table = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": quantize_dynamically,
    "MatMulInteger": integer_matmul,
    "ConvInteger": _integer_convolution,
    "QLinearMatMul": _quantized_matmul,
    "QLinearConv": _quantized_convolution,
}
