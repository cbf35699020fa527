"""Scaled dot-product attention and its gradient. Tensors are (batch, head, token, feature).

PyTorch's own decomposition does not give the log-sum-exp that its backward kernel reads.
"""

from __future__ import annotations

import math

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import Result, Table
from eqsat.ir.building.einsum import einsum
from eqsat.ir.building.reductions import largest, total
from eqsat.ir.building.tensor import Tensor


class _Attention:
    """Query heads that share a key head get an axis of their own, so no key is repeated."""

    def __init__(self, query: Tensor, key: Tensor, dropout: float, scale: float | None) -> None:
        if dropout:
            raise Error("has dropout")
        self.heads = query.shape[:2]
        group = query.shape[1] // key.shape[1]
        self.groups = (*key.shape[:2], group) if group > 1 else self.heads
        self.query, self.key = self.grouped(query), key.widened()
        self.scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
        self.last = (len(self.groups) + 1,)

    def grouped(self, x: Tensor) -> Tensor:
        return x.widened().reshape(*self.groups, *x.shape[2:])

    def product(self, equation: str, x: Tensor, y: Tensor) -> Tensor:
        return einsum(equation if len(self.groups) > 2 else equation.replace("g", ""), [x, y])

    def scores(self, is_causal: bool, mask: Tensor | None) -> Tensor:
        scores = self.product("bhgqd,bhkd->bhgqk", self.query, self.key) * self.scale
        if is_causal:
            (keys,) = self.last
            scores = (scores.iota(keys) <= scores.iota(keys - 1)).select(scores, -math.inf)
        if mask:
            if not mask.dtype.is_float:
                raise Error(f"has a mask of {mask.dtype}")
            mask = mask.convert(scores.dtype).broadcast_to(self.heads + scores.shape[-2:])
            scores += self.grouped(mask)
        return scores


def _by_row(x: Tensor, like: Tensor) -> Tensor:
    return x.broadcast(like.shape, range(len(x.shape)))


def _forward(
    result: Result,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    """A query from which every key is hidden gives zeros."""
    attention = _Attention(query, key, dropout, scale)
    scores = attention.scores(is_causal, attn_mask)
    peak = largest(scores, attention.last)
    peak = peak.equals(-math.inf).select(0, peak)
    weights = (scores - _by_row(peak, scores)).op("exp")
    mass = total(weights, attention.last)
    mass = mass.equals(0).select(1, mass)
    mixed = attention.product("bhgqk,bhkd->bhgqd", weights, value.widened())
    return [mixed / _by_row(mass, mixed), peak + mass.op("log")]


def _backward(
    result: Result,
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    log_sum_exp: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    attention = _Attention(query, key, dropout, scale)
    scores, gradient = attention.scores(is_causal, attn_mask), attention.grouped(gradient)
    weights = (scores - _by_row(attention.grouped(log_sum_exp), scores)).op("exp")
    of_weights = attention.product("bhgqd,bhkd->bhgqk", gradient, value.widened())
    expected = total(gradient * attention.grouped(output), attention.last)
    of_scores = weights * (of_weights - _by_row(expected, scores))
    return [
        attention.product("bhgqk,bhkd->bhgqd", of_scores, attention.key) * attention.scale,
        attention.product("bhgqk,bhgqd->bhkd", of_scores, attention.query) * attention.scale,
        attention.product("bhgqk,bhgqd->bhkd", weights, gradient),
    ]


OPS: Table = {
    "_scaled_dot_product_flash_attention_for_cpu": _forward,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _backward,
}
