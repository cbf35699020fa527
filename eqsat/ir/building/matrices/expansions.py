"""Expands solves, determinants and QR into the ops that LAPACK has routines for.

Native code and printed text share these. Each takes an op's operands and attributes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.reductions import reduced, total
from eqsat.ir.building.slicing import index_select, sorting_order
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.ops import OPS
from eqsat.ir.ops.linear_algebra import FIRST_SHIFT_ULPS, LARGEST_SHIFT, SHIFT_GROWTH
from eqsat.ir.types import DType, TensorType, parts_of


def result_types(op: str, operands: Sequence[Tensor], **attrs: Any) -> tuple[TensorType, ...]:
    return parts_of(OPS[op].result_type([x.type for x in operands], OPS[op].bind(attrs)))


def expanded(op: str, *operands: Tensor, **attrs: Any) -> list[Tensor] | None:
    """The results of `op` in simpler ops, or None if it is a LAPACK routine on such operands."""
    first, types = operands[0], result_types(op, operands, **attrs)
    if first.dtype.is_half:
        first, *others = (x.widened() for x in operands)
        results = zip(first.results(op, *others, **attrs), types, strict=True)
        return [x.convert(type.dtype) for x, type in results]
    if op in _EXPANSIONS:
        made = _EXPANSIONS[op](*operands, **attrs)
        return [made] if isinstance(made, Tensor) else list(made)
    if not all(x.type.size for x in operands):
        return [_identity(first.full(0, type.shape, type.dtype)) for type in types]
    return None


def _identity(zeros: Tensor) -> Tensor:
    """A result for an empty operand is itself empty, or an identity matrix or permutation."""
    if not zeros.type.size:
        return zeros
    if zeros.dtype is DType.i32:
        return zeros.iota(len(zeros.shape) - 1, DType.i32)
    return la.identity_like(zeros)


def _shifted_cholesky(a: Tensor) -> Tensor:
    """The loop has no trips unless a matrix of the batch fails."""
    if not a.type.size:
        return a
    row = len(a.shape) - 2

    def has_failed(factor: Tensor) -> Tensor:
        return factor.slice(row, 0, 1).slice(row + 1, 0, 1).is_nan()

    def goes_on(shift: Tensor, factor: Tensor, _: Tensor) -> list[Tensor]:
        return [reduced("or", has_failed(factor), tuple(range(row + 2))) & (shift <= LARGEST_SHIFT)]

    def retry(shift: Tensor, factor: Tensor, a: Tensor) -> list[Tensor]:
        shifted = la.cholesky(a + a * la.identity_like(a) * shift.convert(a.dtype))
        takes = has_failed(factor).broadcast_to(a.shape)
        return [shift * SHIFT_GROWTH, takes.select(shifted, factor)]

    first = FIRST_SHIFT_ULPS * float(np.finfo(a.dtype.numpy).eps)
    operands = [a.full(first, dtype=a.dtype.real), la.cholesky(a), a]
    regions = tuple(region_of(each, [x.type for x in operands]) for each in (goes_on, retry))
    return operands[0].results("while", *operands[1:], regions=regions)[1]


def _lu_solve(factors: Tensor, permutation: Tensor, b: Tensor, transpose: str) -> Tensor:
    if not b.type.size:
        return b

    def substitute(x: Tensor, lower: bool) -> Tensor:
        return la.triangular_solve(
            factors, x, lower=lower, unit_diagonal=lower, transpose=transpose
        )

    rows = partial(index_select, axis=len(b.shape) - 2, batch_rank=len(b.shape) - 2)
    if transpose == "NO_TRANSPOSE":
        return substitute(substitute(rows(b, permutation), lower=True), lower=False)
    return rows(substitute(substitute(b, lower=False), lower=True), sorting_order(permutation))


def _solve(a: Tensor, b: Tensor) -> Tensor:
    factors, _, permutation = la.lu(a)
    return la.lu_solve(factors, permutation, b)


def _slogdet(a: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """From the diagonal of U, converted to `dtype`."""
    factors, pivots, _ = la.lu(a)
    diagonal, axis = la.main_diagonal(factors).convert(dtype), len(a.shape) - 2
    signs = diagonal.op("sign")
    signs = pivots.equals(pivots.iota(axis, DType.i32)).select(signs, -signs)
    is_singular = reduced("or", diagonal.equals(0), (axis,))
    sign, logarithm = reduced("multiply", signs, (axis,)), total(abs(diagonal).op("log"), (axis,))
    return is_singular.select(0, sign), is_singular.select(-math.inf, logarithm)


def _determinant(a: Tensor) -> Tensor:
    """By way of the logarithm, so that no partial product overflows. In f32 that loses digits."""
    sign, logarithm = _slogdet(a, DType.complex128 if a.dtype.is_complex else DType.f64)
    return (sign * logarithm.op("exp").convert(sign.dtype)).convert(a.dtype)


def with_columns(a: Tensor, columns: int) -> Tensor:
    """Cut to so many columns, or padded with zeros."""
    *leading, n = a.shape
    if columns <= n:
        return a if columns == n else a.slice(len(leading), 0, columns)
    zeros = (0,) * len(leading)
    return a.pad(a.full(0), (*zeros, 0), (*zeros, columns - n))


def upper_factor(reflectors: Tensor, rows: int) -> Tensor:
    """The first rows of the R that `householder` gives."""
    axis = len(reflectors.shape) - 2
    top = reflectors if rows == reflectors.shape[axis] else reflectors.slice(axis, 0, rows)
    return la.triangle(top, lower=False)


def _qr(a: Tensor, full: bool) -> list[Tensor]:
    reflectors, scales = la.householder(a)
    inner = a.shape[-2] if full else min(a.shape[-2:])
    q = la.householder_product(with_columns(reflectors, inner), scales)
    return [q, upper_factor(reflectors, inner)]


def left_singular_vectors(rotated: Tensor, full: bool) -> Tensor:
    """U, from a V = U Σ of a tall `a`. QR finds it even where a singular value is zero."""
    *batch, m, n = rotated.shape
    reflectors, scales = la.householder(rotated)
    q = la.householder_product(with_columns(reflectors, m if full else n), scales)
    diagonal = la.main_diagonal(reflectors).op("real")
    signs = (diagonal < 0).select(-1, diagonal.is_nan().select(diagonal, 1)).convert(q.dtype)
    zeros = (0,) * len(batch)
    signs = signs.pad(signs.full(1), (*zeros, 0), (*zeros, q.shape[-1] - n))
    return q * signs.broadcast(q.shape, (*range(len(batch)), len(batch) + 1))


_EXPANSIONS: dict[str, Callable[..., Tensor | Sequence[Tensor]]] = {
    "shifted_cholesky": _shifted_cholesky,
    "lu_solve": _lu_solve,
    "solve": _solve,
    "matrix_inverse": lambda a: _solve(a, la.identity_like(a)),
    "determinant": _determinant,
    "determinant_sign": lambda a: _slogdet(a, a.dtype)[0],
    "log_determinant": lambda a: _slogdet(a, a.dtype)[1],
    "qr": _qr,
}
