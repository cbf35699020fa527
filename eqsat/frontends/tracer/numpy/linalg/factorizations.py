"""Solves and factorizations of `numpy.linalg`. It computes in double precision and rounds once."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import tensor, traced
from eqsat.ir.building import linear_algebra
from eqsat.ir.building.tensor import Tensor


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _in_double(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` of tensors. The results are in single precision if all the operands are."""
    dtypes = [traced(x).dtype for x in operands]
    for dtype in dtypes:
        if dtype.kind not in "biu" and dtype.char not in "fdFD":
            raise Error(f"linalg does not support {dtype}; convert with .astype")
    is_single = all(dtype.char in "fF" for dtype in dtypes)

    def rounded(x: Tensor) -> Any:
        single = np.complex64 if x.dtype.is_complex else np.float32
        return traced(Traced(x), single if is_single and x.dtype.numpy.kind in "fc" else None)

    results = function(*(tensor(x, np.result_type(float, *dtypes)) for x in operands))
    return rounded(results) if isinstance(results, Tensor) else tuple(map(rounded, results))


def solved(solve: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """`solve(a, b)` for a `b` that may be a vector, and batches that may need broadcasting."""
    if len(b.shape) == 1:
        x = solved(solve, a, b.reshape(*b.shape, 1))
        return x.reshape(*x.shape[:-1])
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return solve(*(x.broadcast_to(batch + x.shape[-2:]) for x in (a, b)))


def mirrored(a: Any, lower: bool, conjugate: bool = True) -> Any:
    """The Hermitian or symmetric matrix that one triangle of `a` stands for."""
    a = traced(a)
    row, column = map(Traced, linear_algebra.rows_and_columns(tensor(a)))
    is_given = np.greater_equal(row, column) if lower else np.less_equal(row, column)
    if conjugate and a.dtype.kind == "c":
        return np.where(np.equal(row, column), a.real, np.where(is_given, a, a.conj().mT))
    return np.where(is_given, a, a.mT)


implements(np.linalg.solve)(lambda a, b: _in_double(partial(solved, linear_algebra.solve), a, b))
implements(np.linalg.inv)(lambda a: _in_double(linear_algebra.inverse, a))
implements(np.linalg.det)(lambda a: _in_double(linear_algebra.determinant, a))
implements(np.linalg.slogdet)(lambda a: SlogdetResult(*_in_double(linear_algebra.slogdet, a)))
implements(np.linalg.svdvals)(lambda x: _in_double(linear_algebra.svdvals, x))


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    factor = _in_double(partial(linear_algebra.cholesky, lower=not upper), a)
    return np.triu(factor) if upper else np.tril(factor)  # StableHLO leaves the rest undefined


@implements(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode == "raw":
        reflectors, scales = _in_double(linear_algebra.householder, a)
        return reflectors.mT, scales
    if mode not in ("reduced", "complete", "r"):
        raise Error(f"the mode must be 'reduced', 'complete', 'r' or 'raw', got {mode!r}")
    result = QRResult(*_in_double(partial(linear_algebra.qr, full=mode == "complete"), a))
    return result.R if mode == "r" else result


def _is_lower(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        raise Error(f"UPLO must be 'L' or 'U', got {triangle!r}")
    return triangle.upper() == "L"


@implements(np.linalg.eigh)
def _eigh(a: Any, UPLO: str = "L") -> EighResult:
    return EighResult(*_in_double(partial(linear_algebra.eigh, lower=_is_lower(UPLO)), a))


@implements(np.linalg.eigvalsh)
def _eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _in_double(partial(linear_algebra.eigvalsh, lower=_is_lower(UPLO)), a)


@implements(np.linalg.svd)
def _svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = mirrored(a, lower=True) if hermitian else a
    if not compute_uv:
        return np.linalg.svdvals(a)
    return SVDResult(*_in_double(partial(linear_algebra.svd, full=bool(full_matrices)), a))


_DEFAULT = object()


@implements(np.linalg.pinv)
def _pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _DEFAULT) -> Any:
    u, values, vh = _svd(a, full_matrices=False, hermitian=hermitian)
    if rcond is None and rtol is None:
        rcond = max(a.shape[-2:]) * np.finfo(values.dtype).eps
    elif rcond is None:
        rcond = 1e-15 if rtol is _DEFAULT else rtol
    cutoff = traced(rcond)[..., None] * values.max(-1, keepdims=True, initial=0)
    return pseudoinverse(u, values, vh, cutoff)


def pseudoinverse(u: Any, values: Any, vh: Any, cutoff: Any) -> Any:
    """From an SVD, without the singular values up to `cutoff`."""
    reciprocals = np.where(values > cutoff, 1 / values, 0)
    return vh.conj().mT @ (reciprocals[..., None] * u.conj().mT)


@implements(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    if np.ndim(a) != 2 or np.ndim(b) not in (1, 2) or len(a) != len(b):
        raise Error(f"shape {np.shape(b)} is no right-hand side for shape {np.shape(a)}")
    eps = float(np.finfo(float).eps)
    if rcond is None:
        rcond = eps * max(np.shape(a))
    rcond = np.where(traced(rcond) < 0, eps / 2, rcond)
    return _in_double(lambda a, b: map(tensor, _least_squares(Traced(a), Traced(b), rcond)), a, b)


def _least_squares(a: Any, b: Any, rcond: Any) -> tuple[Any, ...]:
    m, n = a.shape
    u, values, vh = _svd(a, full_matrices=False)
    is_kept = values > rcond * values.max(initial=0)
    columns = b[:, None] if b.ndim == 1 else b
    x = vh.conj().T @ (np.where(is_kept, 1 / values, 0)[:, None] * (u.conj().T @ columns))
    # Where the rank is deficient, NumPy's residuals have no elements. These have NaN.
    residuals = np.where(is_kept.all(), (abs(columns - a @ x) ** 2).sum(0), math.nan)
    rank = is_kept.sum(dtype=np.int32)
    return x.reshape((n, *b.shape[1:])), residuals[: None if m > n else 0], rank, values


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise Error(f"expected square matrices, got shape {a.shape}")
    if n < 0:
        return _matrix_power(np.linalg.inv(a), -n)
    if n == 0:
        return np.full_like(a, np.eye(a.shape[-1]))
    result = a
    for bit in f"{n:b}"[1:]:
        result = result @ result @ a if bit == "1" else result @ result
    return result
