"""Diagonals and triangles."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import tensor, traced
from eqsat.ir.building.einsum import diagonal


def _offsets(matrices: Any) -> Any:
    """The diagonal that each element is on."""
    x = tensor(matrices)
    return Traced(x.iota(matrices.ndim - 1) - x.iota(matrices.ndim - 2))


@implements(np.diagonal)
def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    x: Any = np.moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    length = min(x.shape[-2:])
    square = tensor(x[..., :length, :length])
    return x.aliased_as(diagonal(square, x.ndim - 2, x.ndim - 1))


@implements(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return _diagonal(v, k)
    if v.ndim != 1:
        raise Error(f"diag takes a vector or a matrix, got shape {v.shape}")
    padded = np.pad(v, (max(k, 0), max(-k, 0)))
    rows = np.broadcast_to(padded, padded.shape * 2)
    x = tensor(rows)
    # The rules on diagonal matrices know only the second form.
    mask = _offsets(rows) == k if k else Traced(x.iota(0).equals(x.iota(1)))
    return np.where(mask, rows, np.zeros((), v.dtype))


@implements(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return _diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def _triangle(compare: Any, m: Any, k: int = 0) -> Any:
    x = np.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m
    return np.where(compare(_offsets(x), k), x, np.zeros((), m.dtype))


implements(np.tril)(partial(_triangle, np.less_equal))
implements(np.triu)(partial(_triangle, np.greater_equal))


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        raise Error(f"fill_diagonal takes a matrix, got shape {a.shape}")
    values = traced(val, a.dtype).ravel()
    if values.size > 1:
        values = values[np.arange(a.shape[1]) % values.size]
    if values.size:
        a[...] = np.where(_offsets(a) == 0, values, a)


@implements(np.vander)
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = traced(x, np.promote_types(x.dtype, int))
    count = len(x) if N is None else N
    powers = np.where(np.arange(count) > 0, x[:, None], 1).cumprod(1)
    return powers if increasing else powers[:, ::-1]


implements(np.linalg.diagonal)(lambda x, *, offset=0: _diagonal(x, offset, -2, -1))
implements(np.linalg.trace)(lambda x, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype))
