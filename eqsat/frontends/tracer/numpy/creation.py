"""Functions that make arrays, or that ask only for a shape or a type."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import blank, implements, implements_each
from eqsat.frontends.tracer.core.operands import for_promotion, stretched, tensor, traced


@implements(np.full)
def _full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", device: Any = None
) -> Traced:
    value, shape = tensor(fill_value, dtype), blank(shape).shape
    if (literal := value.literal) is not None and not value.shape:
        return Traced(value.full(literal.data, shape))
    return Traced(stretched(value, shape))


@implements(np.full_like)
def _full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Traced:
    a = a if isinstance(a, Traced) else np.asarray(a)
    return _full(
        a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype
    )


def _filled(
    value: int, shape: Any, dtype: Any = None, order: Any = "C", device: Any = None
) -> Traced:
    return _full(shape, value, np.dtype(dtype))


def _filled_like(
    value: int, a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Traced:
    return _full_like(a, value, dtype, shape=shape)


implements(np.zeros, np.empty)(partial(_filled, 0))
implements(np.ones)(partial(_filled, 1))
implements(np.zeros_like, np.empty_like)(partial(_filled_like, 0))
implements(np.ones_like)(partial(_filled_like, 1))
implements(np.copy)(lambda a, order="K": Traced(tensor(a)))


@implements(np.array)
def _array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0
) -> Any:
    x = traced(object, dtype)
    if copy:
        x = x.copy(order)
    elif x is object and order not in (None, "K", "A"):  # a copy unless the layout is that already
        is_same = order == "C" and x.memory.is_contiguous
        x = x if is_same else x.aliased_as(tensor(x))
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


@implements(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


implements(np.ascontiguousarray)(partial(_array, copy=None, order="C", ndmin=1))
implements(np.asfortranarray)(partial(_array, copy=None, order="F", ndmin=1))


@implements(np.astype)
def _astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    return Traced(tensor(x, np.dtype(dtype))) if copy else traced(x, np.dtype(dtype))


@implements_each(np.arange, np.eye, np.identity, np.tri)
def _constant(function: Any, *args: Any, **options: Any) -> Any:
    return traced(function(*args, **options))


@implements_each(np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj)
def _inquiry(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    return function(blank(a.shape, a.dtype), *args, **options)


@implements(np.result_type)
def _result_type(*operands: Any) -> Any:
    return np.result_type(*(for_promotion(x) if isinstance(x, Traced) else x for x in operands))
