"""Softmax and the normalizations. Statistics of 16-bit floats are taken in f32."""

from __future__ import annotations

import math
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.layout import flatten
from eqsat.frontends.onnx.ops.operands import Table, axes_in, axis_of
from eqsat.frontends.onnx.ops.reductions import mean, norm
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.building.batch_norm import BatchNorm
from eqsat.ir.building.reductions import (
    Reduction,
    along,
    largest,
    position_of,
    sliding_total,
    softmax,
    total,
)
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Ints


def _log_softmax(x: Tensor, axes: Ints) -> Tensor:
    shifted = x - along(largest, x, axes)
    return shifted - along(lambda x, axes: total(x, axes).op("log"), shifted.op("exp"), axes)


def _hardmax(x: Tensor, axes: Ints) -> Tensor:
    return along(partial(position_of, "maximum"), x, axes).equals(x.iota(axes[0]))


def _over_axis(function: Reduction, x: Tensor, *, axis: int, version: int) -> Tensor:
    """Before opset 13, the axis and all after it count as one."""
    axis, rows = axis_of(x, axis), x
    if version < 13 and axis != len(x.shape) - 1:
        rows, axis = flatten(x, axis=axis), 1
    return function(rows.widened(), (axis,)).convert(x.dtype).reshape(*x.shape)


def _standardize(x: Tensor, first: int, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Over the axes from `first` on: the result, the mean and the inverse of the deviation."""
    axes, kept = tuple(range(first, len(x.shape))), range(first)
    center = mean(x, axes)
    centered = x - center.broadcast(x.shape, kept)
    inverse = (mean(centered * centered, axes) + epsilon).op("rsqrt")
    return centered * inverse.broadcast(x.shape, kept), center, inverse


def _stashed(x: Tensor, stash_type: int) -> Tensor:
    """In at least the precision that the node asks for."""
    return x.convert(DType.f64) if element_type(stash_type) is DType.f64 else x.widened()


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> list[Tensor]:
    axis = axis_of(x, axis)
    y, *statistics = _standardize(_stashed(x, stash_type), axis, epsilon)
    y = y.convert(x.dtype) * scale.broadcast_to(x.shape)
    shape = x.shape[:axis] + (1,) * (len(x.shape) - axis)
    return [
        y + bias.broadcast_to(x.shape) if bias else y,
        *(each.convert(element_type(stash_type)).reshape(*shape) for each in statistics),
    ]


def _scale_channels(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return x * scale.broadcast(x.shape, [1]) + bias.broadcast(x.shape, [1])


def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return _scale_channels(_standardize(x.widened(), 2, epsilon)[0].convert(x.dtype), scale, bias)


def _group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    epsilon: float,
    num_groups: int,
    version: int,
    stash_type: int = 1,
) -> Tensor:
    """Before opset 21, the scale and the bias are of groups and not of channels."""
    batch, channels, *space = x.shape
    groups = x.reshape(batch, num_groups, channels // num_groups * math.prod(space))
    y = _standardize(_stashed(groups, stash_type), 2, epsilon)[0].convert(x.dtype)
    y = y if version < 21 else y.reshape(*x.shape)
    return _scale_channels(y, scale, bias).reshape(*x.shape)


def _batch_norm(
    x: Tensor, *parameters: Tensor, epsilon: float, momentum: float, training_mode: int = 0
) -> list[Tensor]:
    features = (x.reshape(*x.shape, 1) if len(x.shape) == 1 else x).widened()
    scale, bias, *running = (each.convert(features.dtype) for each in parameters)
    normalization = BatchNorm(features, 1, epsilon)
    if not training_mode:
        return [normalization.inference(scale, bias, *running).convert(x.dtype).reshape(*x.shape)]
    y, *current = normalization.training(scale, bias)
    pairs = zip(running, current, strict=True)
    updated = (old * momentum + new * (1 - momentum) for old, new in pairs)
    return [
        y.convert(x.dtype).reshape(*x.shape),
        *(s.convert(parameters[2].dtype) for s in updated),
    ]


def _mean_variance(x: Tensor, *, axes: Ints, epsilon: float = 1e-9) -> Tensor:
    """The variance is that of the centered values, since E[x²] - E[x]² cancels."""
    wide, rank = x.widened(), len(x.shape)
    axes = tuple(sorted(axes_in(rank, axes or range(rank))))
    centered = wide - along(mean, wide, axes)

    def deviation(x: Tensor, axes: Ints) -> Tensor:
        return mean(x * x, axes).op("sqrt") + epsilon

    return (centered / along(deviation, centered, axes)).convert(x.dtype)


def _lp_normalization(x: Tensor, *, axis: int, p: int) -> Tensor:
    if p not in (1, 2):
        raise Error(f"p must be 1 or 2, got {p}")
    wide = x.widened()
    norms = along(lambda x, axes: norm(x, lambda y: total(y, axes), p), wide, (axis_of(x, axis),))
    return norms.equals(0).select(0, wide / norms).convert(x.dtype)


def _local_response(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    wide = x.widened()
    squares = sliding_total("add", wide * wide, axis_of(x, 1), (size - 1) // 2, size // 2)
    return (wide / (squares * (alpha / size) + bias).op("power", wide.like(beta))).convert(x.dtype)


OPS: Table = {
    "Softmax": partial(_over_axis, softmax),
    "LogSoftmax": partial(_over_axis, _log_softmax),
    "Hardmax": partial(_over_axis, _hardmax),
    "LayerNormalization": _layer_norm,
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _group_norm,
    "BatchNormalization": _batch_norm,
    "MeanVarianceNormalization": _mean_variance,
    "LpNormalization": _lp_normalization,
    "LRN": _local_response,
}
