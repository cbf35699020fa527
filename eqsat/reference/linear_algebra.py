"""Factorizations, solves and determinants. Each works in f64 and rounds once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.ir.ops.linear_algebra import FIRST_SHIFT_ULPS, LARGEST_SHIFT, SHIFT_GROWTH
from eqsat.ir.types import Array, DType
from eqsat.reference.formats import convert


def _cholesky(a: Array, lower: bool) -> Array:
    """Zero in the other triangle. A matrix that is not positive definite gives NaN in both."""
    matrix = a if lower else a.mT
    factor = np.zeros_like(matrix)
    for j in range(a.shape[-1]):
        known = factor[..., j:, :j] * factor[..., j : j + 1, :j].conj()
        column = matrix[..., j:, j] - known.sum(-1)
        pivot = np.sqrt(column[..., :1].real)
        factor[..., j:, j] = np.concatenate([pivot, column[..., 1:] / pivot], -1)
    fails = ~np.all(np.diagonal(factor, 0, -2, -1).real > 0, -1, keepdims=True)
    factor = np.where(fails[..., None], np.nan, factor)
    return factor if lower else factor.mT


def _shifted_cholesky(a: Array) -> Array:
    factor, shift = _cholesky(a, lower=True), FIRST_SHIFT_ULPS * np.finfo(float).eps
    while (has_failed := np.isnan(factor[..., :1, :1])).any() and shift <= LARGEST_SHIFT:
        shifted = _cholesky(a + a * np.eye(a.shape[-1]) * shift, lower=True)
        factor, shift = np.where(has_failed, shifted, factor), shift * SHIFT_GROWTH
    return factor


def _triangular_solve(
    a: Array, b: Array, left: bool, lower: bool, unit_diagonal: bool, transpose: str
) -> Array:
    matrix, x = a.conj() if transpose == "ADJOINT" else a, (b if left else b.mT).copy()
    if (transpose != "NO_TRANSPOSE") == left:
        matrix, lower = matrix.mT, not lower
    size = a.shape[-1]
    for i in range(size) if lower else reversed(range(size)):
        solved = slice(0, i) if lower else slice(i + 1, size)
        x[..., i, :] -= (matrix[..., i, solved, None] * x[..., solved, :]).sum(-2)
        if not unit_diagonal:
            x[..., i, :] /= matrix[..., i, i, None]
    return x if left else x.mT


def _swap_rows(x: Array, row: int, others: Array) -> None:
    """Swaps `row` of each matrix with the row that `others` has for it."""
    if (others == row).all():
        return
    places = others[..., None, None]
    taken = np.take_along_axis(x, places, -2)
    np.put_along_axis(x, places, x[..., row : row + 1, :].copy(), -2)
    x[..., row : row + 1, :] = taken


def _lu(a: Array) -> list[Array]:
    """As in LAPACK, the pivot is the first largest |re| + |im|, and zero divides nothing."""
    *batch, m, n = a.shape
    factors, pivots = a.copy(), np.empty((*batch, min(m, n)), np.int32)
    permutation = np.tile(np.arange(m, dtype=np.int32)[:, None], (*batch, 1, 1))
    for j in range(min(m, n)):
        column = factors[..., j:, j]
        pivots[..., j] = j + (abs(column.real) + abs(column.imag)).argmax(-1)
        _swap_rows(factors, j, pivots[..., j])
        _swap_rows(permutation, j, pivots[..., j])
        pivot = column[..., :1]
        column[..., 1:] /= np.where(pivot == 0, 1, pivot)
        factors[..., j + 1 :, j + 1 :] -= column[..., 1:, None] * factors[..., j, None, j + 1 :]
    return [factors, pivots, permutation[..., 0]]


def _lu_solve(factors: Array, permutation: Array, b: Array, transpose: str) -> Array:
    def substitute(x: Array, lower: bool) -> Array:
        return _triangular_solve(factors, x, True, lower, lower, transpose)

    if transpose == "NO_TRANSPOSE":
        rows = np.clip(permutation, 0, b.shape[-2] - 1)[..., None]
        return substitute(substitute(np.take_along_axis(b, rows, -2), True), False)
    rows = np.argsort(permutation, kind="stable")[..., None]
    return np.take_along_axis(substitute(substitute(b, False), True), rows, -2)


def _solve(a: Array, b: Array) -> Array:
    factors, _, permutation = _lu(a)
    return _lu_solve(factors, permutation, b, "NO_TRANSPOSE")


def _inverse(a: Array) -> Array:
    return _solve(a, np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape))


def _slogdet(a: Array) -> tuple[Array, Array]:
    factors, pivots, _ = _lu(a)
    diagonal = np.diagonal(factors, 0, -2, -1)
    signs = np.where(pivots == np.arange(a.shape[-1]), 1, -1) * np.sign(diagonal)
    is_singular = (diagonal == 0).any(-1)
    logarithm = np.log(abs(diagonal)).sum(-1)
    return np.where(is_singular, 0, signs.prod(-1)), np.where(is_singular, -np.inf, logarithm)


def _determinant(a: Array) -> Array:
    """By way of the logarithm, so that no partial product overflows."""
    sign, logarithm = _slogdet(a)
    return np.asarray(sign * np.exp(logarithm))


def _householder(a: Array) -> list[Array]:
    reflectors, scales = np.linalg.qr(a, "raw")
    return [reflectors.mT, scales]


def _householder_product(reflectors: Array, scales: Array) -> Array:
    q = np.zeros_like(reflectors) + np.eye(*reflectors.shape[-2:])
    for j in reversed(range(scales.shape[-1])):
        v = reflectors[..., j:, j : j + 1].copy()
        v[..., 0, :] = 1
        q[..., j:, j:] -= scales[..., j, None, None] * v * (v.conj().mT @ q[..., j:, j:])
    return q


def _qr(a: Array, full: bool) -> list[Array]:
    return list(np.linalg.qr(a, "complete" if full else "reduced"))


def _if_finite(a: Array, factorize: Callable[[Array], Any]) -> list[Array]:
    """NaN for each matrix that is not finite, on which LAPACK fails or never ends."""
    is_finite = np.asarray(np.isfinite(a).all((-2, -1)))
    results = factorize(np.where(is_finite[..., None, None], a, 0))
    for result in results:
        result[~is_finite] = np.nan
    return list(results)


def _eigh(a: Array, lower: bool) -> list[Array]:
    half = np.tril(a) if lower else np.triu(a)
    return _if_finite(half, lambda x: np.linalg.eigh(x, "L" if lower else "U"))


def _svd(a: Array, full: bool) -> list[Array]:
    return _if_finite(a, lambda x: np.linalg.svd(x, full))


def _in_double(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` on operands widened to f64, with its results rounded to their precision."""

    def widened(x: Array) -> Array:
        return x if x.dtype.kind == "i" else x.astype(complex if x.dtype.kind == "c" else float)

    def apply(*operands: Array, **attrs: Any) -> Any:
        dtype = DType.of(operands[0])

        def rounded(x: Array) -> Array:
            kind = x.dtype.kind
            return x if kind == "i" else convert(x, dtype if kind == "c" else dtype.real)

        results = function(*map(widened, operands), **attrs)
        return list(map(rounded, results)) if isinstance(results, list) else rounded(results)

    return apply


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "shifted_cholesky": _shifted_cholesky,
    "triangular_solve": _triangular_solve,
    "lu": _lu,
    "lu_solve": _lu_solve,
    "solve": _solve,
    "matrix_inverse": _inverse,
    "determinant": _determinant,
    "determinant_sign": lambda a: _slogdet(a)[0],
    "log_determinant": lambda a: _slogdet(a)[1],
    "qr": _qr,
    "householder": _householder,
    "householder_product": _householder_product,
    "eigh": _eigh,
    "eigvalsh": lambda a, lower: _eigh(a, lower)[0],
    "svd": _svd,
    "svdvals": lambda a: _if_finite(a, lambda x: [np.linalg.svdvals(x)])[0],
}
LINEAR_ALGEBRA = {name: _in_double(function) for name, function in _FUNCTIONS.items()}
