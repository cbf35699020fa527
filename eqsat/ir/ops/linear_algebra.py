"""Factorizations, solves and determinants of the matrices in the last two axes of a tensor.

Leading axes are a batch, which all operands of an op share. A matrix is m by n, and k = min(m, n).
`eqsat/ir/building/linear_algebra.py` has a builder for each op, which says what it computes.
"""

from __future__ import annotations

from collections.abc import Callable

from eqsat.errors import Error
from eqsat.ir.ops.definition import Attribute, Op, boolean, one_of
from eqsat.ir.types import DType, Kind, TensorType, TupleType, Type

# The shifts that `shifted_cholesky` tries: from a few ulp, growing by a factor, up to a limit.
FIRST_SHIFT_ULPS, SHIFT_GROWTH, LARGEST_SHIFT = 4, 8, 2.0**-6


def _extents(a: TensorType) -> tuple[int, int, int]:
    """m, n and k."""
    if a.rank < 2 or a.dtype.kind not in Kind.INEXACT:
        raise Error(f"needs matrices of floats or complex numbers, got {a}")
    m, n = a.shape[-2:]
    return m, n, min(m, n)


def _order(a: TensorType) -> int:
    if a.rank < 2 or a.shape[-1] != a.shape[-2] or a.dtype.kind not in Kind.INEXACT:
        raise Error(f"needs square matrices of floats or complex numbers, got {a}")
    return a.shape[-1]


def _per_matrix(a: TensorType, *shape: int, dtype: DType | None = None) -> TensorType:
    return TensorType(a.shape[:-2] + shape, dtype or a.dtype)


def _square(a: TensorType, **_: bool) -> TensorType:
    _order(a)
    return a


def _solve(a: TensorType, b: TensorType, left: bool = True, **_: object) -> TensorType:
    order = _order(a)
    alike = (a.rank, a.dtype, a.shape[:-2]) == (b.rank, b.dtype, b.shape[:-2])
    if not alike or order != b.shape[-2 if left else -1]:
        raise Error(f"{b} is no right-hand side for {a}")
    return b


def _lu(a: TensorType) -> TupleType:
    m, _, k = _extents(a)
    return TupleType((a, _per_matrix(a, k, dtype=DType.i32), _per_matrix(a, m, dtype=DType.i32)))


def _lu_solve(
    factors: TensorType, permutation: TensorType, b: TensorType, transpose: str
) -> TensorType:
    expected = _per_matrix(factors, _order(factors), dtype=DType.i32)
    if permutation != expected:
        raise Error(f"the permutation of {factors} must be {expected}, got {permutation}")
    return _solve(factors, b)


def _determinant(a: TensorType) -> TensorType:
    return _per_matrix(_square(a))


def _log_determinant(a: TensorType) -> TensorType:
    return _per_matrix(_square(a), dtype=a.dtype.real)


def _qr(a: TensorType, full: bool) -> TupleType:
    m, n, k = _extents(a)
    inner = m if full else k
    return TupleType((_per_matrix(a, m, inner), _per_matrix(a, inner, n)))


def _householder(a: TensorType) -> TupleType:
    return TupleType((a, _per_matrix(a, _extents(a)[2])))


def _householder_product(reflectors: TensorType, scales: TensorType) -> TensorType:
    m, n, _ = _extents(reflectors)
    count = scales.shape[-1] if scales.rank else 0
    if scales != _per_matrix(reflectors, count) or not count <= n <= m:
        raise Error(f"{scales} are not the scales of reflectors in {reflectors}")
    return reflectors


def _eigvalsh(a: TensorType, lower: bool) -> TensorType:
    return _per_matrix(a, _order(a), dtype=a.dtype.real)


def _eigh(a: TensorType, lower: bool) -> TupleType:
    return TupleType((_eigvalsh(a, lower), a))


def _svdvals(a: TensorType) -> TensorType:
    return _per_matrix(a, _extents(a)[2], dtype=a.dtype.real)


def _svd(a: TensorType, full: bool) -> TupleType:
    m, n, k = _extents(a)
    u, vh = _per_matrix(a, m, m if full else k), _per_matrix(a, n if full else k, n)
    return TupleType((u, _svdvals(a), vh))


def _op(
    name: str, arity: int, infer: Callable[..., Type], *attributes: Attribute, results: int = 1
) -> Op:
    """An op that StableHLO lacks."""
    return Op(name, None, arity, infer, attributes, results=results)


_TRANSPOSE = one_of("transpose", ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"))

OPS = [
    Op("cholesky", "stablehlo.cholesky", 1, _square, (boolean("lower"),)),
    Op(
        "triangular_solve",
        "stablehlo.triangular_solve",
        2,
        _solve,
        (*map(boolean, ("left", "lower", "unit_diagonal")), _TRANSPOSE),
    ),
    _op("shifted_cholesky", 1, _square),
    _op("lu", 1, _lu, results=3),
    _op("lu_solve", 3, _lu_solve, _TRANSPOSE),
    _op("solve", 2, _solve),
    _op("matrix_inverse", 1, _square),
    _op("determinant", 1, _determinant),
    _op("determinant_sign", 1, _determinant),
    _op("log_determinant", 1, _log_determinant),
    _op("qr", 1, _qr, boolean("full"), results=2),
    _op("householder", 1, _householder, results=2),
    _op("householder_product", 2, _householder_product),
    _op("eigh", 1, _eigh, boolean("lower"), results=2),
    _op("eigvalsh", 1, _eigvalsh, boolean("lower")),
    _op("svd", 1, _svd, boolean("full"), results=3),
    _op("svdvals", 1, _svdvals),
]
