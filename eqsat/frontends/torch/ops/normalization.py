"""Softmax and the normalizations. Those of training batches come decomposed by PyTorch."""

from __future__ import annotations

import math

from eqsat.frontends.torch.ops.operands import Result, Table, axis_of, with_an_axis
from eqsat.frontends.torch.ops.reductions import mean
from eqsat.ir.building.reductions import along, largest, softmax, total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Ints


def _softmax(result: Result, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return softmax(with_an_axis(x).widened(), (axis_of(x, dim),))


def _log_softmax(result: Result, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    x, axes = with_an_axis(x).widened(), (axis_of(x, dim),)
    x -= along(largest, x, axes)
    return x - along(lambda x, axes: total(x.op("exp"), axes).op("log"), x, axes)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, axes: range) -> Tensor:
    if weight:
        x *= weight.convert(x.dtype).broadcast(x.shape, axes)
    return x + bias.convert(x.dtype).broadcast(x.shape, axes) if bias else x


def _normalized(x: Tensor, kept: int, epsilon: float) -> list[Tensor]:
    """Over all but the first `kept` axes. Also gives the mean and the reciprocal deviation."""
    axes = tuple(range(kept, len(x.shape)))
    centered = x - along(mean, x, axes)
    scale = (mean(centered * centered, axes) + epsilon).op("rsqrt")
    return [centered * scale.broadcast(x.shape, range(kept)), mean(x, axes), scale]


def _layer_norm(
    result: Result, x: Tensor, shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    kept = len(x.shape) - len(shape)
    y, *statistics = _normalized(x.widened(), kept, eps)
    return [_affine(y, weight, bias, range(kept, len(x.shape))), *statistics]


def _group_norm(
    result: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> list[Tensor]:
    rows = x.widened().reshape(batch, groups, math.prod(x.shape[1:]) // groups)
    y, *statistics = _normalized(rows, 2, eps)
    return [_affine(y.reshape(*x.shape), weight, bias, range(1, 2)), *statistics]


def _batch_norm(
    result: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    center: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    """One scale and one shift for each channel, as in PyTorch's kernel. It saves no statistics."""
    x = x.widened()
    scale = _affine((variance.convert(x.dtype) + eps).op("rsqrt"), weight, None, range(1))
    shift = _affine(-center.convert(x.dtype), scale, bias, range(1))
    return [_affine(x, scale, shift, range(1, 2)), x.full(0, (0,)), x.full(0, (0,))]


OPS: Table = {
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "_native_batch_norm_legit_no_training": _batch_norm,
}
