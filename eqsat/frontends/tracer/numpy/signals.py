"""Fourier transforms and convolutions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import promoted, tensor, traced


def _transform(kind: str, a: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Any:
    x = np.moveaxis(a, axis, -1)
    if n is None:
        n = 2 * (x.shape[-1] - 1) if kind == "IRFFT" else x.shape[-1]
    if n < 1 or norm not in (None, "backward", "ortho", "forward"):
        raise Error(
            "a transform needs a point or more, and a norm 'backward', 'ortho' or 'forward'"
        )
    points = n // 2 + 1 if kind == "IRFFT" else n
    x = np.pad(x[..., :points], [(0, 0)] * (x.ndim - 1) + [(0, max(points - x.shape[-1], 0))])
    least = np.float32 if kind == "RFFT" else np.complex64
    dtype = np.result_type(least, float if x.dtype.kind in "biu" else x.dtype)
    result: Any = Traced(tensor(x, dtype).op("fft", kind=kind, length=(n,)))
    if power := {"ortho": 0.5, "forward": 1}.get(norm):
        result = result * n ** (power if kind.startswith("I") else -power)
    if kind == "IRFFT" and x.dtype == np.float16:
        result = result.astype(x.dtype)
    return np.moveaxis(result, -1, axis)


def _over_axes(kind: str, a: Any, *, axes: Any = None, norm: Any = None) -> Any:
    for axis in range(a.ndim) if axes is None else axes:
        a = _transform(kind, a, None, axis, norm)
    return a


for _kind in ("FFT", "IFFT", "RFFT", "IRFFT"):
    implements(getattr(np.fft, _kind.lower()))(partial(_transform, _kind))
for _kind in ("FFT", "IFFT"):
    implements(getattr(np.fft, f"{_kind.lower()}n"))(partial(_over_axes, _kind))
    implements(getattr(np.fft, f"{_kind.lower()}2"))(partial(_over_axes, _kind, axes=(-2, -1)))


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    if np.ndim(a) != 1 or np.ndim(v) != 1 or not (len(a) and len(v)):
        raise Error(
            f"convolve takes two vectors with elements, got {np.shape(a)} and {np.shape(v)}"
        )
    longer, shorter = sorted(map(traced, (a, v)), key=len, reverse=True)
    reach = len(shorter) - 1
    paddings = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in paddings:
        raise Error(f"the mode must be 'full', 'same' or 'valid', got {mode!r}")
    signal, kernel = map(Traced, promoted([longer, shorter]))
    low, high = paddings[mode]
    if mode == "valid" or not reach or _is_finite(shorter):
        return _sliding_products(signal, kernel[::-1], low, high)
    # Padding would multiply an infinity in the kernel by zero, so the ends are summed apart.
    middle = _sliding_products(signal, kernel[::-1], 0, 0)
    start = _partial_overlaps(signal, kernel, reach - low)
    end = _partial_overlaps(signal[::-1], kernel[::-1], reach - high)[::-1]
    return np.concatenate([start, middle, end])


def _is_finite(x: Any) -> bool:
    """Whether that is known while tracing."""
    literal = tensor(x).literal
    return x.dtype.kind in "biu" or (literal is not None and bool(np.isfinite(literal.data).all()))


def _partial_overlaps(signal: Any, kernel: Any, first: int) -> Any:
    """The full convolution from element `first` on, until the kernel lies within the signal."""
    grid = tensor(kernel).full(0, (len(kernel) - 1 - first, len(kernel)))
    lags: Any = Traced(grid.iota(0) + first - grid.iota(1))
    return np.where(lags >= 0, signal[np.maximum(lags, 0)] * kernel, 0).sum(1)


def _sliding_products(signal: Any, kernel: Any, low: int, high: int) -> Any:
    result = tensor(signal[None, None]).op(
        "convolution",
        tensor(kernel[None, None]),
        low=(low,),
        high=(high,),
        **dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], (0, 1, 2)),
        **dict.fromkeys(["stride", "base_dilation", "window_dilation"], (1,)),
        feature_groups=1,
        batch_groups=1,
    )
    return Traced(result.reshape(result.type.size))
