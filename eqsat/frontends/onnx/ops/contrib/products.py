"""Products of 8-bit matrices, whose sums are exact, and the LSTM that is made of them."""

from __future__ import annotations

from typing import Any

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.contrib.definition import (
    FLOAT,
    FLOATS,
    INT,
    STRINGS,
    ContribOp,
    quantized,
    scaling,
)
from eqsat.frontends.onnx.ops.nn import recurrent
from eqsat.frontends.onnx.ops.nn.quantization import (
    dequantize,
    integer_matmul,
    quantize,
    quantize_dynamically,
    rescaled,
)
from eqsat.ir.building.tensor import Tensor


def _gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float,
    transA: int,
    transB: int,
) -> Tensor:
    """`c` has the scale of the product, `alpha` included. Without `scale`, the result is float."""
    if len(a.shape) != 2 or len(b.shape) != 2:
        raise Error(f"cannot multiply {a.type} by {b.type}")
    if bool(scale) != bool(zero):
        raise Error("needs both the scale and the zero point of its result, or neither")
    a, b = (x.swap_axes(0, 1) if swaps else x for x, swaps in ((a, transA), (b, transB)))
    sums = integer_matmul(a, b, a_zero, b_zero)
    y = rescaled(sums + c.broadcast_to(sums.shape) if c else sums, a_scale * alpha, b_scale)
    return quantize(y, scale, zero) if scale else y


def matmul_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    if a_scale.type.size != 1 and len(a_scale.shape) == 1:
        raise Error("the scale of A cannot be a vector")
    y = rescaled(integer_matmul(a, b, a_zero, b_zero), a_scale, b_scale)
    return (y + bias.widened().broadcast_to(y.shape) if bias else y).convert(a_scale.dtype)


def _dynamic_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    a, a_scale, a_zero = quantize_dynamically(a)
    return matmul_to_float(a, b, a_scale, b_scale, a_zero, b_zero, bias)


def _dynamic_lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    *inputs: Any,
    direction: str,
    hidden_size: int = 0,
    activations: tuple[str, ...] = (),
) -> list[Tensor]:
    """The input is quantized as a whole, and the hidden state anew at each step."""
    *others, w_scale, w_zero, r_scale, r_zero = inputs
    results: list[Tensor] = recurrent.OPS["LSTM"](
        _rounded(x),
        _lstm_weights(w, w_scale, w_zero),
        _lstm_weights(r, r_scale, r_zero),
        *others,
        direction=direction,
        hidden_size=hidden_size,
        activations=activations,
        round_state=_rounded,
    )
    return results


def _lstm_weights(w: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """They are stored transposed, with a scale for each direction or for each of its columns."""
    scale, zero = (x.reshape(w.shape[0], 1, x.type.size // w.shape[0]) for x in (scale, zero))
    return dequantize(w, scale, zero).swap_axes(1, 2)


def _rounded(x: Tensor) -> Tensor:
    return dequantize(*quantize_dynamically(x))


OPS = {
    "QGemm": ContribOp(
        _gemm,
        f"{quantized('A')} {quantized('B')} C:int32? y_scale:float? y_zero_point:q8?",
        alpha=1.0,
        transA=0,
        transB=0,
    ),
    "MatMulIntegerToFloat": ContribOp(
        matmul_to_float,
        "A:q8 B:q8 a_scale:real b_scale:real a_zero_point:q8? b_zero_point:q8? bias:real?",
    ),
    "DynamicQuantizeMatMul": ContribOp(
        _dynamic_matmul, f"A:float {quantized('B', '?')} bias:float?"
    ),
    "DynamicQuantizeLSTM": ContribOp(
        _dynamic_lstm,
        "X:float W:q8 R:q8 B:float? sequence_lens:int32? initial_h:float? initial_c:float? "
        f"P:float? {scaling('W')} {scaling('R')}",
        direction="forward",
        hidden_size=INT,
        activations=STRINGS,
        activation_alpha=FLOATS,
        activation_beta=FLOATS,
        clip=FLOAT,
        input_forget=0,
    ),
}
