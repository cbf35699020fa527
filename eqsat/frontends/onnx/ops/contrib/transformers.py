"""The fused layers of a transformer that went through ONNX Runtime's optimizer and quantizer."""

from __future__ import annotations

import math
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.onnx.ops import indexing
from eqsat.frontends.onnx.ops.contrib.definition import INT, ContribOp, Required
from eqsat.frontends.onnx.ops.contrib.products import matmul_to_float
from eqsat.frontends.onnx.ops.nn import normalization
from eqsat.frontends.onnx.ops.nn.quantization import dequantize
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.tensors import CODES
from eqsat.ir.building.einsum import matmul
from eqsat.ir.building.reductions import softmax, total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType

_layer_norm = partial(normalization.OPS["LayerNormalization"], axis=-1, stash_type=CODES[DType.f32])


def _attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weights_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weights_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: int,
    unidirectional: int,
    scale: float,
    mask_filter_value: float,
) -> list[Tensor]:
    """The result, and the keys and values of all tokens. A `scale` of 0 is the usual one."""
    y = matmul_to_float(x, weights, x_scale, weights_scale, x_zero, weights_zero, bias)
    batch, length, width = y.shape
    size = width // (3 * num_heads)
    heads = y.reshape(batch, length, 3, num_heads, size).transpose((2, 0, 3, 1, 4))
    present = past.op("concatenate", heads.slice(0, 1, 3), axis=3) if past else heads.slice(0, 1, 3)
    queries, keys, values = (each.widened() for each in (heads.at(0, 0), *_pair(present)))
    scores = matmul(queries, keys.swap_axes(2, 3)) * (scale or size**-0.5)
    if mask:
        scores += _is_attended(mask, scores).select(scores.like(0), mask_filter_value)
    if unidirectional:
        is_visible = scores.iota(3) <= scores.iota(2) + (keys.shape[2] - length)
        scores = is_visible.select(scores, -math.inf)
    attended = matmul(softmax(scores, (3,)), values).swap_axes(1, 2)
    return [attended.reshape(batch, length, num_heads * size).convert(y.dtype), present]


def _pair(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.at(0, 0), x.at(0, 1)


def _is_attended(mask: Tensor, scores: Tensor) -> Tensor:
    """The mask has a flag for each key or pair, or else the ends and maybe the starts of rows."""
    batch, keys = scores.shape[0], scores.iota(3, DType.i32)
    match mask.shape:
        case [_, 1]:  # the same for all keys, which leaves the softmax as it is
            return scores.full(True, scores.shape, DType.i1)
        case [_, _]:
            return mask.broadcast(scores.shape, [0, 3]) > 0
        case [_, _, _]:
            return mask.broadcast(scores.shape, [0, 2, 3]) > 0
        case [count] if count == batch:
            return keys < mask.broadcast(scores.shape, [0])
        case [count] if count == 2 * batch:
            ends, starts = (x.broadcast(scores.shape, [0]) for x in _pair(mask.reshape(2, batch)))
            return (keys < ends) & (keys >= starts)
    raise Error(f"a mask of {mask.type} is not supported")


def _embedding(
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    positions: Tensor,
    segments: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None,
    *scales_and_zeros: Tensor,
    epsilon: float,
    scope: GraphScope,
) -> list[Tensor]:
    """The normalized sum of the embeddings, and the number of tokens in each row."""
    word, position, segment, of_gamma, of_beta = zip(
        scales_and_zeros[:5], scales_and_zeros[5:], strict=True
    )
    batch, length = ids.shape
    rows = partial(indexing.OPS["Gather"], axis=0, scope=scope)
    y = dequantize(rows(words, ids), *word)
    y += dequantize(positions.slice(0, 0, length), *position).broadcast_to(y.shape)
    if segment_ids:
        if not (segments and segment[0]):
            raise Error("has segment_ids, but no embedding or scale for them")
        y += dequantize(rows(segments, segment_ids), *segment)
    y, *_ = _layer_norm(
        y, dequantize(gamma, *of_gamma), dequantize(beta, *of_beta), epsilon=epsilon
    )
    return [y, total(mask.equals(1).convert(DType.i32), (1,)) if mask else ids.full(0, (batch,))]


def _skip_layer_norm(
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float,
) -> list[Tensor | None]:
    """The result, two statistics that only training needs, and the sum that was normalized."""
    terms = (each.widened().broadcast_to(x.shape) for each in (skip, bias) if each)
    summed = sum(terms, x.widened())
    y, *_ = _layer_norm(summed, gamma.widened(), beta and beta.widened(), epsilon=epsilon)
    return [y.convert(x.dtype), None, None, summed.convert(x.dtype)]


def _gelu(is_fast: bool, x: Tensor, bias: Tensor | None = None) -> Tensor:
    y = x.widened() + bias.widened().broadcast_to(x.shape) if bias else x.widened()
    if is_fast:
        step = ((y * y * 0.044715 + 1) * y * math.sqrt(2 / math.pi)).op("tanh")
    else:
        step = (y * math.sqrt(0.5)).op("erf")
    return (y * 0.5 * (step + 1)).convert(x.dtype)


def _of_embeddings(suffix: str, types: str) -> str:
    parts = ["word_embedding", "position_embedding", "segment_embedding", "gamma", "beta"]
    return " ".join(f"{x}{suffix}:{types}{'?' if 'segment' in x else ''}" for x in parts)


OPS = {
    "QAttention": ContribOp(
        _attention,
        "input:q8 weight:q8 bias:real input_scale:real weight_scale:real mask_index:int32? "
        "input_zero_point:q8? weight_zero_point:q8? past:real?",
        num_heads=Required(INT),
        unidirectional=0,
        scale=0.0,
        mask_filter_value=-10_000.0,
        do_rotary=0,
        past_present_share_buffer=0,
    ),
    "QEmbedLayerNormalization": ContribOp(
        _embedding,
        f"input_ids:int32 segment_ids:int32? {_of_embeddings('', 'q8')} mask:int32? "
        f"{_of_embeddings('_scale', 'float')} {_of_embeddings('_zero_point', 'q8')}",
        epsilon=1e-12,
    ),
    "SkipLayerNormalization": ContribOp(
        _skip_layer_norm, "input:real skip:real gamma:real beta:real? bias:real?", epsilon=1e-12
    ),
    "Gelu": ContribOp(partial(_gelu, False), "X:real"),
    "BiasGelu": ContribOp(partial(_gelu, False), "A:real B:real"),
    "FastGelu": ContribOp(partial(_gelu, True), "X:real bias:real?"),
}
