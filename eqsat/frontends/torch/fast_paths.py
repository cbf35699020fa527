"""Decompositions of the fused ops that `nn.MultiheadAttention` and its layers call in inference.

PyTorch has none, and would otherwise run the whole layer. The arguments follow the ops' schemas.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

_KEY_PADDING, _EXPANDED = 1, 2  # the kinds of mask that the modules pass


def _attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    """Any element of the mask that is not zero hides its key."""
    if query.is_nested or (mask is not None and mask_type not in (_KEY_PADDING, _EXPANDED)):
        return NotImplemented
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    q, k, v = (functional.linear(*part).unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
    scores = (q / math.sqrt(width // heads)) @ k.mT
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _KEY_PADDING else mask
        scores = scores.masked_fill(hidden != 0, -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, None
    return result, weights.mean(1) if average_weights else weights


def _encoder_layer(x: Any, width: int, heads: int, *arguments: Any) -> Any:
    projections, (use_gelu, norm_first, epsilon) = arguments[:4], arguments[4:7]
    norm1, norm2, linear1, linear2 = (arguments[at : at + 2] for at in range(7, 15, 2))
    mask, mask_type = (*arguments[15:], None, None)[:2]

    def normalized(x: Any, parameters: Any) -> Any:
        return functional.layer_norm(x, (width,), *parameters, epsilon)

    y = normalized(x, norm1) if norm_first else x
    options: dict[str, Any] = {"mask": mask, "need_weights": False, "mask_type": mask_type}
    attended = _attention(y, y, y, width, heads, *projections, **options)
    if attended is NotImplemented:
        return NotImplemented
    x = x + attended[0] if norm_first else normalized(x + attended[0], norm1)
    y = functional.linear(normalized(x, norm2) if norm_first else x, *linear1)
    x = x + functional.linear(functional.gelu(y) if use_gelu else y.relu(), *linear2)
    return x if norm_first else normalized(x, norm2)


FAST_PATHS = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
