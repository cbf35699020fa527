"""Covariances, quantiles and histograms."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, weakened
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import (
    apply,
    for_promotion,
    has_traced,
    tensor,
    traced,
)
from eqsat.frontends.tracer.numpy.reductions import as_rows, axes_of


@implements(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    parts = [traced(x) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in parts):
        raise Error("cov takes vectors and matrices")
    dtype = np.result_type(float, *(x.dtype for x in parts)) if dtype is None else dtype
    rows = [np.atleast_2d(x.astype(dtype)) for x in parts]
    if not rowvar:
        # Whether one row is one variable depends on NumPy's version, so it is asked.
        is_turned = np.shape(np.cov(np.zeros((1, 2)), rowvar=False, ddof=0)) == (2, 2)
        turns = [parts[0].ndim != 1 if is_turned else len(rows[0]) != 1, len(rows[-1]) != 1]
        rows = [x.T if turn else x for x, turn in zip(rows, turns, strict=False)]
    x: Any = np.concatenate(rows)
    ddof = int(not bias) if ddof is None else ddof
    given = [traced(w, float) for w in (fweights, aweights) if w is not None]
    weights = math.prod(given) if given else None
    x = (x - np.average(x, 1, weights, keepdims=True)).astype(dtype)
    if weights is None:
        products, freedom = x @ x.T.conj(), np.float64(x.shape[1] - ddof)
    else:
        total = np.sum(weights)
        products = x @ (x * weights).T.conj()
        freedom = total - ddof * (1 if aweights is None else (weights * given[-1]).sum() / total)
    return (products * (1 / np.maximum(traced(freedom), 0))).astype(products.dtype).squeeze()


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = _cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(np.diag(c).real)
    c = c / deviations[:, None] / deviations
    if c.dtype.kind == "c":
        return apply("complex", c.real.clip(-1, 1), c.imag.clip(-1, 1))
    return c.clip(-1, 1)


_POSITIONS: dict[str, Callable[[Any], Any]] = {
    "linear": lambda place: place,
    "midpoint": lambda place: (np.floor(place) + np.ceil(place)) / 2,
    "lower": np.floor,
    "higher": np.ceil,
    "nearest": np.rint,
}


def _quantile(
    whole: int,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    """`q` runs from 0 to `whole`."""
    if method not in _POSITIONS:
        raise Error(f"cannot trace the method {method!r}; use one of {', '.join(_POSITIONS)}")
    a = traced(a)
    # NumPy checks a constant `q`, and has the last word on the type.
    function: Any = np.quantile if whole == 1 else np.percentile
    model = (q if isinstance(q, Traced) else traced(q)).specimen() if has_traced(q) else q
    dtype = function(np.zeros(2, a.dtype), model, method=method).dtype
    axes = axes_of(a, axis)
    rows = np.moveaxis(np.sort(as_rows(a, axes)), -1, 0)
    if not len(rows):
        raise Error("cannot find a quantile of no elements")
    share = (traced(q, float) if has_traced(q) else np.asarray(q, float)) / whole
    place = _POSITIONS[method](share * (len(rows) - 1))
    below = np.floor(place).astype(int)
    result = rows[below].astype(dtype)
    if method in ("linear", "midpoint"):
        above = rows[np.minimum(below + 1, len(rows) - 1)].astype(dtype)
        t = np.reshape(place - below, np.shape(q) + (1,) * (rows.ndim - 1))
        step = above - result
        result = np.where(t >= 0.5, above - step * (1 - t), result + step * t).astype(dtype)
    if a.dtype.kind == "f":
        result = np.where(np.isnan(rows[-1]), math.nan, result)
    shape = (1 if axis in axes else extent for axis, extent in enumerate(a.shape))
    return result.reshape((*np.shape(q), *shape)) if keepdims else result


implements(np.quantile)(partial(_quantile, 1))
implements(np.percentile)(partial(_quantile, 100))


def _totals(bins: Any, count: int, weights: Any) -> Any:
    """The sum of the weights in each bin. Bins outside 0 to `count` - 1 are dropped."""
    totals = Traced(tensor(0, weights.dtype).full(0, (count + 1,)))
    np.add.at(totals, np.where((bins >= 0) & (bins < count), bins.astype(int), count), weights)
    return totals[:count]


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    if not has_traced(x):
        minlength = len(np.bincount(x, minlength=minlength))
    elif not minlength:
        raise Error("the size of bincount's result depends on the data; fix it with minlength=")
    x = traced(x)
    if (
        x.ndim != 1
        or x.dtype.kind not in "biu"
        or np.shape(x if weights is None else weights) != x.shape
    ):
        raise Error("bincount takes a vector of integers, and weights of the same shape")
    return _totals(x, minlength, traced(1) if weights is None else traced(weights, float))


@implements(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    if isinstance(bins, str):
        raise Error(f"the number of bins by {bins!r} depends on the data; give a number or edges")
    if weights is not None and np.shape(weights) != np.shape(a):
        raise Error("the weights must have the shape of the values")
    a = traced(a).ravel()
    a = a.astype(np.uint8) if a.dtype == bool else a
    if not has_traced([bins, range]):
        np.histogram_bin_edges(np.zeros(0), bins, range)  # NumPy checks them
    edges = traced(bins) if np.ndim(bins) else _equal_bins(a, operator.index(bins), range)
    places = np.searchsorted(edges, a, "right") - 1 - (a == edges[-1])
    shares = traced(1) if weights is None else traced(weights).ravel()
    counts = _totals(places, len(edges) - 1, Traced(tensor(shares).widened())).astype(shares.dtype)
    return counts / np.diff(edges).astype(float) / counts.sum() if density else counts, edges


def _equal_bins(a: Any, count: int, limits: Any) -> Any:
    if limits is None:
        limits = (a.min(), a.max()) if a.size else (0, 1)
    first, last = limits
    dtype = np.result_type(for_promotion(first), for_promotion(last), a.dtype, 0.0)
    margin = (first == last) * 0.5
    if isinstance(margin, Traced):
        margin = weakened(margin)
    return traced(np.linspace(first - margin, last + margin, count + 1, dtype=dtype))


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = traced(bins)
    side: Any = "left" if right else "right"
    rising = np.searchsorted(bins, x, side)
    if len(bins) < 2:
        return rising
    return np.where(bins[0] > bins[-1], len(bins) - np.searchsorted(bins[::-1], x, side), rising)
