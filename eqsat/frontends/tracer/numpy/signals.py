"""Fourier transforms and convolutions."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import promoted, tensor, traced

_MOST_AXES = 3  # of one fft op


def _over_axes(kind: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    if axes is None:
        axes = range(a.ndim) if s is None else range(-len(s), 0)
    axes = normalize_axis_tuple(axes, a.ndim, allow_duplicate=True)
    if not axes:
        return a
    lengths = [a.shape[axis] for axis in axes]
    if s is not None:
        lengths = [old if n == -1 else n for old, n in zip(lengths, s, strict=True)]
    elif kind == "IRFFT":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if len(axes) <= _MOST_AXES and len(set(axes)) == len(axes):
        return _transform(kind, a, lengths, axes, norm)
    # One axis at a time. Only the last is real, and an inverse does that one last.
    steps = [(kind.replace("R", ""), n, axis) for n, axis in zip(lengths, axes, strict=True)]
    steps[-1] = kind, *steps[-1][1:]
    for its_kind, n, axis in steps if kind == "IRFFT" else reversed(steps):
        a = _transform(its_kind, a, [n], [axis], norm)
    return a


def _transform(kind: str, a: Any, lengths: Sequence[int], axes: Sequence[int], norm: Any) -> Any:
    if min(lengths) < 1 or norm not in (None, "backward", "ortho", "forward"):
        raise Error(
            "a transform needs a point or more, and a norm 'backward', 'ortho' or 'forward'"
        )
    last = range(-len(axes), 0)
    length = tuple(map(operator.index, lengths))
    points = (*length[:-1], length[-1] // 2 + 1) if kind == "IRFFT" else length
    x = np.moveaxis(a, axes, last)[(..., *map(slice, points))]
    shape = (*x.shape[: -len(axes)], *points)
    if shape != x.shape:
        x = np.pad(x, [(0, n - extent) for n, extent in zip(shape, x.shape, strict=True)])
    least = np.float32 if kind == "RFFT" else np.complex64
    dtype = np.result_type(least, float if x.dtype.kind in "biu" else x.dtype)
    result: Any = Traced(tensor(x, dtype).op("fft", kind=kind, length=length))
    if power := {"ortho": 0.5, "forward": 1}.get(norm):
        result = result * math.prod(length) ** (power if kind.startswith("I") else -power)
    if kind == "IRFFT" and x.dtype == np.float16 and len(axes) == 1:
        result = result.astype(x.dtype)
    return np.moveaxis(result, last, axes)


def _over_one_axis(kind: str, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    if n is None:
        return _over_axes(kind, a, None, [axis], norm)
    return _transform(kind, a, [n], [axis], norm)


def _over_two_axes(kind: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return _over_axes(kind, a, s, axes, norm)


for _kind in ("FFT", "IFFT", "RFFT", "IRFFT"):
    for _suffix, _function in (("", _over_one_axis), ("2", _over_two_axes), ("n", _over_axes)):
        implements(getattr(np.fft, _kind.lower() + _suffix))(partial(_function, _kind))


def _shifted(sign: int, x: Any, axes: Any = None) -> Any:
    axes = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim, None, True)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], tuple(axes))


implements(np.fft.fftshift)(partial(_shifted, 1))
implements(np.fft.ifftshift)(partial(_shifted, -1))


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = traced(a), traced(v).conj()
    return _convolve(a, v[::-1], mode) if len(a) >= len(v) else _convolve(v, a[::-1], mode)[::-1]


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
