"""Sums, extremes, statistics and their running forms."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, weakened
from eqsat.frontends.tracer.core.dispatch import implements, unsupported
from eqsat.frontends.tracer.core.operands import element_type, inexact, stretched, tensor, traced
from eqsat.ir.building import reductions
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Ints

_COMBINERS = {
    **{name: name for name in ("add", "multiply", "maximum", "minimum")},
    **{f"{kind}_{op}": op for kind in ("logical", "bitwise") for op in ("and", "or", "xor")},
}


def check_ordered(dtype: DType) -> None:
    if dtype.is_complex:
        raise Error("cannot trace the order of complex numbers; order their .real or abs")


def combiner_of(ufunc: np.ufunc, method: str, x: Any) -> str:
    if ufunc.__name__ not in _COMBINERS:
        raise Error(unsupported(f"{ufunc.__name__}.{method}"))
    if ufunc in (np.maximum, np.minimum):
        check_ordered(element_type(x.dtype))
    return _COMBINERS[ufunc.__name__]


def axes_of(x: Any, axis: Any) -> Ints:
    return tuple(range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim)))


def kept(result: Any, x: Any, axes: Ints, keepdims: bool) -> Any:
    shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    return Traced(tensor(result).reshape(*shape)) if keepdims else result


def as_rows(x: Any, axes: Ints) -> Any:
    """With `axes` merged into one, which comes last."""
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    rest = moved.shape[: x.ndim - len(axes)]
    return moved.reshape((*rest, math.prod(x.shape[axis] for axis in axes)))


def _terms(ufunc: np.ufunc, x: Any, dtype: Any) -> Tensor:
    """In the type of the result, which for a sum of small integers is wider."""
    return tensor(x, ufunc.reduce(np.zeros(1, x.dtype), dtype=dtype, keepdims=True).dtype)


@implements("ufunc.reduce")
def _reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = traced(a)
    combiner = combiner_of(ufunc, "reduce", a)
    x, axes = _terms(ufunc, a, dtype), axes_of(a, axis)
    may_be_empty = where is not True or any(a.shape[axis] == 0 for axis in axes)
    if may_be_empty and ufunc.identity is None and initial is None:
        raise Error(f"the {combiner} of what may be no elements needs initial=")
    wide = x.widened()
    start = reductions.initial(combiner, wide)
    if where is not True:
        wide = stretched(tensor(where, bool), x.shape).select(wide, start)
    total = wide.op("reduce", start, axes=axes, combiner=combiner)
    if initial is not None:
        total = total.op(combiner, total.like(tensor(initial, x.dtype.numpy).convert(wide.dtype)))
    return kept(Traced(total.convert(x.dtype)), a, axes, keepdims)


@implements("ufunc.accumulate")
def _accumulate(ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if axis is None:
        a, axis = a.ravel(), 0
    x, combiner = _terms(ufunc, a, dtype), combiner_of(ufunc, "accumulate", a)
    axis = normalize_axis_index(axis, a.ndim)
    reach = max(a.shape[axis] - 1, 0)
    return Traced(reductions.sliding_total(combiner, x, axis, reach, 0))


def _total(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return ufunc.reduce(a, axis, dtype, **options)


def _extreme(ufunc: np.ufunc, a: Any, axis: Any = None, **options: Any) -> Any:
    return ufunc.reduce(a, axis, **options)


def _running(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _accumulate(ufunc, a, axis, dtype)


implements(np.sum)(partial(_total, np.add))
implements(np.prod)(partial(_total, np.multiply))
implements(np.max, np.amax)(partial(_extreme, np.maximum))
implements(np.min, np.amin)(partial(_extreme, np.minimum))
implements(np.all)(partial(_extreme, np.logical_and))
implements(np.any)(partial(_extreme, np.logical_or))
implements(np.cumsum)(partial(_running, np.add))
implements(np.cumprod)(partial(_running, np.multiply))


def _count(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return math.prod(a.shape[axis] for axis in axes_of(a, axis))
    return np.broadcast_to(where, a.shape).sum(axis, keepdims=keepdims)


@implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    a = traced(a)
    result = np.mean(np.zeros(1, a.dtype), dtype=dtype).dtype
    wide = np.float32 if result == np.float16 else result
    total = np.sum(a, axis, wide, keepdims=keepdims, where=where)
    return (total / _count(a, axis, keepdims, where)).astype(result)


@implements(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    centred = a - _mean(a, axis, dtype, keepdims=True, where=where)
    squares = (centred * centred.conj()).real
    total = np.sum(squares, axis, dtype, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - ddof
    divisor = max(freedom, 0) if type(freedom) in (int, float) else np.maximum(freedom, 0)
    wide = Traced(tensor(total).widened())  # a count may be beyond the range of float16
    return np.divide(wide, divisor).astype(total.dtype)


@implements(np.std)
def _std(a: Any, *args: Any, **options: Any) -> Any:
    return np.sqrt(np.var(a, *args, **options))


def _skipping_nan(function: Any, a: Any, *args: Any, where: Any = True, **options: Any) -> Any:
    return function(a, *args, where=(a == a) & where, **options)


for _function in (np.sum, np.prod, np.mean):
    implements(getattr(np, f"nan{_function.__name__}"))(partial(_skipping_nan, _function))


@implements(np.nanvar)
def _nanvar(
    a: Any, axis: Any = None, *args: Any, ddof: float = 0, where: Any = True, **options: Any
) -> Any:
    """Too few numbers give NaN here, and an infinity in `np.var`."""
    if a.dtype.kind in "biu":
        return _var(a, axis, *args, ddof=ddof, where=where, **options)
    where = (a == a) & where
    variance = _var(a, axis, *args, ddof=ddof, where=where, **options)
    is_enough = _count(a, axis, options.get("keepdims", False), where) > ddof
    return np.where(is_enough, variance, math.nan)


implements(np.nanstd)(lambda *args, **options: np.sqrt(np.nanvar(*args, **options)))


def _nan_extreme(
    function: Any, last: float, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    if a.dtype.kind != "f":
        return function(a, axis, keepdims=keepdims)
    found = function(np.where(a == a, a, last), axis, keepdims=keepdims)
    return np.where(np.any(a == a, axis, keepdims=keepdims), found, math.nan)


implements(np.nanmax)(partial(_nan_extreme, np.max, -math.inf))
implements(np.nanmin)(partial(_nan_extreme, np.min, math.inf))


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = a.astype(bool).sum(axis, keepdims=keepdims)
    gives_int = isinstance(np.count_nonzero(1), int)  # before NumPy 2.3
    return weakened(count) if gives_int and axis is None and not keepdims else count


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    a, weights = traced(a), traced(weights)
    dtype = np.result_type(a.dtype, weights.dtype, *[float] * (a.dtype.kind in "biu"))
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (a.shape[axis],):
            raise Error(f"weights of shape {weights.shape} fit neither {a.shape} nor one axis")
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    weights = np.broadcast_to(weights.astype(dtype), a.shape)
    return (a * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


@implements("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """The largest terms are 1 each. Leaving one of them to log1p keeps the digits of the rest."""
    a = np.atleast_1d(inexact(a))
    largest = a.max(axis, keepdims=True, initial=-math.inf)
    rest = np.exp(a - largest).sum(axis, keepdims=True, where=a != largest)
    ties = (a == largest).sum(axis, a.dtype, keepdims=True)
    result = np.log1p(rest + (ties - 1)) + largest
    return result if keepdims else result.squeeze(axes_of(a, axis))


@implements("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    x = traced(x)
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@implements("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    x = traced(x)
    largest = x.max(axis, keepdims=True)
    shifted = x - np.where(np.isfinite(largest), largest, 0)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
