"""Norms, and what else is read off the singular values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import weakened
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import inexact, traced
from eqsat.frontends.tracer.numpy.reductions import as_rows, axes_of, kept


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = inexact(x)
    axes = axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2), ("f", 2)):
        return np.sqrt((x * x.conj()).real.sum(axes, keepdims=keepdims))
    if len(axes) == 2:
        matrices = np.moveaxis(x, axes if axis is None else axis, (-2, -1))
        return kept(_matrix_norm(matrices, ord), x, axes, keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise Error(f"there is no norm {ord!r} over {len(axes)} axes")
    if math.isinf(ord):
        return kept(_extreme(ord, np.moveaxis(abs(x), axes, -1)), x, axes, keepdims)
    if ord == 0:
        return kept(np.count_nonzero(x, axes).astype(x.real.dtype), x, axes, keepdims)
    return (abs(x) ** float(ord)).sum(axes, keepdims=keepdims) ** (1 / float(ord))


def _extreme(ord: float, sizes: Any) -> Any:
    return sizes.max(-1, initial=0) if ord > 0 else sizes.min(-1)


def _matrix_norm(x: Any, ord: Any) -> Any:
    if ord == "nuc":
        return np.linalg.svdvals(x).sum(-1)
    if ord in (2, -2):
        return _extreme(ord, np.linalg.svdvals(x))
    if ord in (1, -1, math.inf, -math.inf):
        return _extreme(ord, abs(x).sum(-2 if abs(ord) == 1 else -1))
    raise Error(f"there is no norm {ord!r} of a matrix")


@implements(np.linalg.matrix_norm)
def _of_matrices(x: Any, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return _norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.vector_norm)
def _of_vectors(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return kept(_norm(as_rows(x, axes_of(x, axis)), ord, -1), x, axes_of(x, axis), keepdims)


@implements(np.linalg.cond)
def _condition(x: Any, p: Any = None) -> Any:
    if p in (None, 2, -2):
        values = np.linalg.svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        ratio = _norm(x, p, (-2, -1)) * _norm(np.linalg.inv(x), p, (-2, -1))
    return np.where(np.isnan(ratio) & ~np.isnan(x).any((-2, -1)), math.inf, ratio)


@implements(np.linalg.matrix_rank)
def _rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if A.ndim < 2:
        return weakened((A != 0).any().astype(int))
    values = np.linalg.svd(A, compute_uv=False, hermitian=hermitian)
    if tol is None:
        rtol = max(A.shape[-2:]) * np.finfo(values.dtype).eps if rtol is None else rtol
        tol = values.max(-1, initial=0) * traced(rtol)
    return (values > traced(tol)[..., None]).sum(-1)
