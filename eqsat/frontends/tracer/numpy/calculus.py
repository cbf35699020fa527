"""Grids, differences, integrals and interpolation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from eqsat.errors import Error
from eqsat.frontends.tracer.core.dispatch import blank, implements
from eqsat.frontends.tracer.core.operands import for_promotion, inexact, traced
from eqsat.frontends.tracer.numpy.arranging import along
from eqsat.ir.axes import replaced


@implements(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    working = np.result_type(for_promotion(start), for_promotion(stop), 0.0)
    start, stop = np.broadcast_arrays(traced(start, working), traced(stop, working))
    counts = np.arange(blank([num]).size, dtype=working).reshape(-1, *[1] * start.ndim)
    intervals = num - 1 if endpoint else num
    step = (stop - start) / intervals if intervals > 0 else math.nan
    points = counts * (step if intervals > 0 else stop - start) + start
    if endpoint and num > 1:
        points[-1] = stop
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    points = np.moveaxis(points, 0, axis)
    return (points, step) if retstep else points


@implements(np.logspace)
def _logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: float = 10.0
) -> Any:
    if np.ndim(base):
        raise Error("cannot trace logspace with several bases; use np.power")
    return np.power(base, _linspace(start, stop, num, endpoint))


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise Error(f"the order of a difference cannot be {n}")
    if n and not (prepend is None and append is None):
        shape = replaced(np.shape(a), normalize_axis_index(axis, np.ndim(a)), 1)
        parts = (traced(x) for x in (prepend, a, append) if x is not None)
        a = np.concatenate([x if x.ndim else np.broadcast_to(x, shape) for x in parts], axis)
    for _ in range(n):
        later, earlier = along(axis, a, slice(1, None)), along(axis, a, slice(-1))
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = inexact(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    if not spacings or (len(spacings) == 1 and not np.ndim(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise Error("gradient takes one spacing or one for each axis, and an edge_order of 1 or 2")
    results = tuple(
        np.moveaxis(_derivative(np.moveaxis(f, each, -1), spacing, edge_order), -1, each)
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


def _derivative(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis. `spacing` is one step, or the coordinates."""
    if f.shape[-1] <= edge_order or np.shape(spacing) not in ((), f.shape[-1:]):
        raise Error(f"gradient needs over {edge_order} points, and one step or their coordinates")
    before, here, after = f[..., :-2], f[..., 1:-1], f[..., 2:]
    if np.ndim(spacing):
        steps = np.diff(inexact(spacing))
        h, k = steps[:-1], steps[1:]
        uneven = -k / (h * (h + k)) * before + (k - h) / (h * k) * here + h / (k * (h + k)) * after
        # With equal steps NumPy does not read the middle point, which may not be finite.
        inner = np.where((steps == steps[0]).all(), (after - before) / (2 * h), uneven)
        first, last = steps[:2], -steps[::-1][:2]
    else:
        inner = (after - before) / (2.0 * spacing)
        first, last = [spacing] * 2, [-1.0 * spacing] * 2
    ends = _one_sided(f, first, edge_order), _one_sided(f[..., ::-1], last, edge_order)
    return np.concatenate([x.astype(f.dtype) for x in (ends[0], inner, ends[1])], -1)


def _one_sided(f: Any, steps: Any, order: int) -> Any:
    """The slope at the first point, of the line or parabola through the first two or three."""
    a, b, c = f[..., :1], f[..., 1:2], f[..., 2:3]
    if order == 1:
        return (b - a) / steps[0]
    h, k = steps
    return -(2 * h + k) / (h * (h + k)) * a + (h + k) / (h * k) * b - h / (k * (h + k)) * c


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = traced(y)
    if x is not None and np.ndim(x) == 1:
        dx = np.diff(x).reshape(replaced((1,) * y.ndim, normalize_axis_index(axis, y.ndim), -1))
    elif x is not None:
        dx = np.diff(x, axis=axis)
    return (dx * (along(axis, y, slice(1, None)) + along(axis, y, slice(-1))) / 2.0).sum(axis)


@implements(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp = traced(x, float), traced(xp, float)
    fp = traced(fp, np.result_type(float, traced(fp).dtype))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise Error(f"interp takes two vectors of one length, got {xp.shape} and {fp.shape}")
    if period is not None:
        period, left, right = abs(period), None, None
        x, order = x % period, np.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = np.concatenate([fp[-1:], fp, fp[:1]])
    below = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
    above = np.minimum(below + 1, len(xp) - 1)
    x0, x1, y0, y1 = xp[below], xp[above], fp[below], fp[above]
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # Beside an infinity, NumPy tries from the other end, and then whether the two ends agree.
    y = np.where(np.isnan(y), slope * (x - x1) + y1, y)
    y = np.where((x == x0) | (np.isnan(y) & (y0 == y1)), y0, y)
    y = np.where(x < xp[0], fp[0] if left is None else left, y)
    y = np.where(x > xp[-1], fp[-1] if right is None else right, y)
    return np.where(np.isnan(x), x, y) if len(xp) > 1 else y
