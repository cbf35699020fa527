"""The QLinear ops: each dequantizes its operands, applies an op of ONNX, and quantizes the result.

An operand is three inputs: the integers, their scale and their zero point. The last two inputs are
the scale and the zero point of the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.onnx.ops import elementwise, layout, reductions
from eqsat.frontends.onnx.ops.contrib.definition import (
    INT,
    INTS,
    ContribOp,
    Required,
    quantized,
    scaling,
)
from eqsat.frontends.onnx.ops.nn import normalization, quantization, windows
from eqsat.frontends.onnx.ops.nn.quantization import dequantize, quantize
from eqsat.frontends.onnx.ops.operands import move_axis
from eqsat.frontends.onnx.tensors import CODES
from eqsat.ir.building.tensor import Tensor

Function = Callable[..., Tensor]


def _in_floats(function: Function, /, *inputs: Any, **attributes: Any) -> Tensor:
    if len(inputs) % 3 == 1:  # the result has no zero point
        inputs = (*inputs, None)
    *operands, scale, zero = inputs
    y = function(*_dequantized(operands), **attributes)
    return quantize(y, scale, zero, output_dtype=CODES[operands[0].dtype])


def _dequantized(inputs: Sequence[Tensor]) -> list[Tensor]:
    return [dequantize(*inputs[start : start + 3]) for start in range(0, len(inputs), 3)]


def _concat(scale: Tensor, zero: Tensor, *inputs: Tensor, axis: int) -> Tensor:
    if len(inputs) % 3 or not all(x.dtype.is_float for x in inputs[1::3]):
        raise Error("needs a scale and a zero point after each tensor")
    return _in_floats(layout.OPS["Concat"], *inputs, scale, zero, axis=axis)


def _where(condition: Tensor, *inputs: Tensor) -> Tensor:
    return _in_floats(partial(elementwise.OPS["Where"], condition), *inputs)


def _softmax(x: Tensor, *, axis: int, opset: int) -> Tensor:
    y: Tensor = normalization.OPS["Softmax"](x, axis=axis, version=opset)
    return y


def _in_layout(
    function: Function, /, x: Tensor, *others: Any, channels_last: int, **attributes: Any
) -> Tensor:
    if not channels_last:
        return function(x, *others, **attributes)
    return move_axis(function(move_axis(x, -1, 1), *others, **attributes), 1, -1)


def _max_pool(x: Tensor, **attributes: Any) -> Tensor:
    y: Tensor = windows.OPS["MaxPool"](x, storage_order=0, outputs=1, **attributes)[0]
    return y


def _unary(function: Function, **attributes: Any) -> ContribOp:
    return ContribOp(partial(_in_floats, function), _UNARY, **attributes)


def _pooling(function: Function, **attributes: Any) -> ContribOp:
    converter = partial(_in_layout, partial(_in_floats, function))
    return ContribOp(converter, _UNARY, channels_last=0, **attributes)


_UNARY = f"{quantized('X', '?')} {scaling('Y', '?')}"
_BINARY = f"{quantized('A', '?')} {quantized('B', '?')} {scaling('C', '?')}"
_PLACEMENT = {"auto_pad": "NOTSET", "pads": INTS, "strides": INTS}
_POOLING = {**_PLACEMENT, "kernel_shape": Required(INTS), "ceil_mode": 0}

OPS = {
    "QuantizeLinear": ContribOp(quantize, "x:real y_scale:real y_zero_point:quantized?", axis=1),
    "DequantizeLinear": ContribOp(
        dequantize, "x:quantized x_scale:real x_zero_point:quantized?", axis=1
    ),
    "QLinearAdd": ContribOp(partial(_in_floats, elementwise.OPS["Add"]), _BINARY),
    "QLinearMul": ContribOp(partial(_in_floats, elementwise.OPS["Mul"]), _BINARY),
    "QLinearLeakyRelu": _unary(elementwise.OPS["LeakyRelu"], alpha=0.01),
    "QLinearSigmoid": _unary(elementwise.OPS["Sigmoid"]),
    "QLinearSoftmax": _unary(_softmax, axis=-1, opset=Required(INT)),
    "QLinearConcat": ContribOp(_concat, f"{scaling('Y')} inputs:any*", axis=Required(INT)),
    "QLinearWhere": ContribOp(
        _where, f"condition:bool {quantized('X')} {quantized('Y')} {scaling('Z')}"
    ),
    "QLinearGlobalAveragePool": _pooling(reductions.OPS["GlobalAveragePool"]),
    "QLinearAveragePool": _pooling(windows.OPS["AveragePool"], count_include_pad=0, **_POOLING),
    "NhwcMaxPool": ContribOp(
        partial(_in_layout, _max_pool, channels_last=1), "x:q8", dilations=INTS, **_POOLING
    ),
    "QLinearConv": ContribOp(
        partial(_in_layout, quantization.OPS["QLinearConv"]),
        f"{quantized('x')} {quantized('w')} {scaling('y')} B:int32?",
        channels_last=0,
        group=1,
        kernel_shape=INTS,
        dilations=INTS,
        **_PLACEMENT,
    ),
}
