"""Diagonals, triangles, and the basics of `numpy.linalg`."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.control import fori_loop
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import tensor, traced
from eqsat.frontends.tracer.numpy.reductions import axes_of, kept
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


def _inexact(x: Any) -> Any:
    x = traced(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _inexact(x)
    axes = axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return np.sqrt((x * x.conj()).real.sum(axes, keepdims=keepdims))
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        rows, columns = axes if axis is None else axis
        sums = abs(x).sum(rows if abs(ord) == 1 else columns, keepdims=True)
        return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise Error(f"cannot trace the norm {ord!r} over {len(axes)} axes; use 'fro', 1 or np.inf")
    if math.isinf(ord):
        return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    if ord == 0:
        return kept(np.count_nonzero(x, axes).astype(x.real.dtype), x, axes, keepdims)
    return (abs(x) ** float(ord)).sum(axes, keepdims=keepdims) ** (1 / float(ord))


def _square(a: Any) -> Any:
    if np.ndim(a) < 2 or np.shape(a)[-1] != np.shape(a)[-2]:
        raise Error(f"expected square matrices, got shape {np.shape(a)}")
    return a


def _double(x: Any) -> Any:
    """np.linalg computes in double precision, and rounds the result once."""
    x = traced(x)
    if x.dtype.kind not in "biu" and x.dtype.char not in "fdFD":
        raise Error(f"linalg does not support {x.dtype}; convert with .astype")
    return traced(x, np.result_type(x.dtype, float))


def _rounded(result: Any, *operands: Any) -> Any:
    """To single precision, if all the operands had that."""
    if any(traced(x).dtype.char not in "fF" for x in operands):
        return result
    return result.astype(np.complex64 if result.dtype.kind == "c" else np.float32)


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    factor: Any = Traced(tensor(_double(_square(a))).op("cholesky", lower=not upper))
    return _rounded(np.triu(factor) if upper else np.tril(factor), a)


def _eliminated(a: Any) -> tuple[Any, Any]:
    """Gaussian elimination with partial pivoting, and the sign of its permutation of the rows.

    What it leaves below the diagonal means nothing.
    """
    rows = np.arange(a.shape[-2])

    def step(k: Any, state: Any) -> Any:
        a, sign = state
        best = np.where(rows >= k, abs(a[..., k]), -1).argmax(-1)
        is_best = rows == best[..., None]
        pivots = np.take_along_axis(a, best[..., None, None], -2)
        a = np.where(is_best[..., None], a[..., k, None, :], a)
        pivot = pivots[..., k]
        factors = np.where(pivot == 0, 0, a[..., k] / pivot)
        a = np.where((rows > k)[:, None], a - factors[..., None] * pivots, a)
        return np.where((rows == k)[:, None], pivots, a), np.where(best == k, sign, -sign)

    state = a, np.ones(a.shape[:-2], a.dtype)
    upper, sign = fori_loop(0, rows.size, step, state) if rows.size else map(traced, state)
    return upper, sign


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    return _rounded(_solution(_double(_square(a)), _double(b)), a, b)


def _solution(a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return _solution(a, b[:, None])[..., 0]
    batch, n = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-1]
    if b.shape[-2:-1] != (n,):
        raise Error(f"shape {b.shape} is no right-hand side for shape {a.shape}")
    both = np.concatenate([np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)], -1)
    both, _ = _eliminated(both)
    options = {"left": True, "lower": False, "unit_diagonal": False, "transpose": "NO_TRANSPOSE"}
    return Traced(tensor(both[..., :n]).op("triangular_solve", tensor(both[..., n:]), **options))


@implements(np.linalg.inv)
def _inv(a: Any) -> Any:
    return _solve(a, np.eye(_square(a).shape[-1], dtype=a.dtype))


def _pivots(a: Any) -> tuple[Any, Any]:
    upper, sign = _eliminated(_double(_square(a)))
    return _diagonal(upper, 0, -2, -1), sign


@implements(np.linalg.det)
def _det(a: Any) -> Any:
    sign, logarithm = _slogdet(_double(a))  # as NumPy does, so that no partial product overflows
    return _rounded(sign * np.exp(logarithm), a)


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


@implements(np.linalg.slogdet)
def _slogdet(a: Any) -> SlogdetResult:
    pivots, sign = _pivots(a)
    parts = sign * np.sign(pivots).prod(-1), np.log(abs(pivots)).sum(-1)
    return SlogdetResult(*(_rounded(x, a) for x in parts))


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    if n < 0:
        return _matrix_power(_inv(a), -n)
    if n == 0:
        return np.full_like(_square(a), np.eye(a.shape[-1]))
    result = _square(a)
    for bit in f"{n:b}"[1:]:
        result = result @ result @ a if bit == "1" else result @ result
    return result
