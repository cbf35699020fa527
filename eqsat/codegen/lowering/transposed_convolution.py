"""The sub-pixel form of a transposed convolution, which multiplies none of the inserted zeros.

With a base dilation of s, every s-th result reads the same taps of the kernel: a *phase*. Each
phase is a plain convolution, and their results are interleaved. Where all have as many taps, they
are one convolution with s times the output features.

Example: at s = 2, the kernel [a, b, c] has the phases [b] and [a, c].
"""

from __future__ import annotations

from typing import Any

import numpy as np

from eqsat.codegen.lowering.weights import as_constant, folded, viewed
from eqsat.ir.axes import inverse, replaced
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.literal import Literal
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType

# The cost model lowers a kernel many times. By digest, so that no weights are kept alive.
_IS_FINITE: dict[tuple[DType, bytes], bool] = {}


def in_phases(lhs: Tensor, rhs: Tensor, **attrs: Any) -> Tensor | None:
    """Splits along one axis. The kernel must be constant and finite, since 0 * ∞ is NaN."""
    window = rhs.transpose(attrs["rhs_axes"]).shape[2:]
    sliding = Sliding.of(attrs, window)
    axis = next((axis for axis in reversed(range(len(window))) if _splits(sliding, axis)), None)
    is_grouped = attrs["feature_groups"] * attrs["batch_groups"] > 1
    if axis is None or is_grouped or attrs["dtype"] not in (None, rhs.dtype):
        return None
    image, kernel = lhs.transpose(attrs["lhs_axes"]), folded(rhs) or rhs
    places, weights = sliding.places(image.shape[2:]), viewed(kernel)[1].literal
    if 0 in (*places, *image.shape, *kernel.shape) or not (weights and _is_finite(weights)):
        return None
    step, low = sliding.base_dilation[axis], sliding.low[axis]
    # Result u, counted from the image's first element, is in the phase -u % step at ⌈u / step⌉.
    first, last = (-(-u // step) for u in (-low, places[axis] - 1 - low))

    def convolved(taps: Tensor) -> Tensor:
        """With the features last."""
        rank, high = len(taps.shape), last + taps.shape[2 + axis] - image.shape[2 + axis]
        changes = {"base_dilation": 1, "low": -first, "high": high}
        plain = {name: replaced(attrs[name], axis, value) for name, value in changes.items()}
        plain |= {"rhs_axes": tuple(range(rank)), "result_axes": (0, rank - 1, *range(1, rank - 1))}
        return lhs.op("convolution", as_constant(taps), **attrs | plain)

    phases = _phases(kernel.transpose(attrs["rhs_axes"]), 2 + axis, step)
    if window[axis] % step:
        parts = stack(list(map(convolved, phases)), 2 + axis)
    else:
        outputs, *others = phases[0].shape
        merged = convolved(stack(phases, 0).reshape(step * outputs, *others))
        rank, parts = len(merged.shape), merged.reshape(*merged.shape[:-1], step, outputs)
        parts = parts.transpose([*range(2 + axis), rank - 1, *range(2 + axis, rank - 1), rank])
    length = (last - first + 1) * step
    woven = parts.reshape(*parts.shape[: 1 + axis], length, *parts.shape[3 + axis :])
    start = step - 1 - low - step * first
    result, rank = woven.slice(1 + axis, start, start + places[axis]), len(woven.shape)
    back = (0, rank - 1, *range(1, rank - 1))
    return result.transpose(back[at] for at in inverse(attrs["result_axes"]))


def _splits(sliding: Sliding, axis: int) -> bool:
    is_dense = sliding.stride[axis] == sliding.window_dilation[axis] == 1
    return is_dense and 1 < sliding.base_dilation[axis] <= sliding.window[axis]


def _phases(kernel: Tensor, axis: int, step: int) -> list[Tensor]:
    """Their taps, in the order of their results."""
    zeros, stride = (0,) * len(kernel.shape), replaced((1,) * len(kernel.shape), axis, step)
    starts = (replaced(zeros, axis, phase) for phase in reversed(range(step)))
    return [kernel.op("slice", start=each, limit=kernel.shape, stride=stride) for each in starts]


def _is_finite(weights: Literal) -> bool:
    if (key := (weights.type.dtype, weights.digest)) not in _IS_FINITE:
        _IS_FINITE[key] = bool(np.isfinite(weights.data).all())
    return _IS_FINITE[key]
