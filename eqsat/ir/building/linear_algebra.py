"""Builds the ops of linear algebra.

Each works on the matrices in the last two axes, which are m by n, with k = min(m, n). Operands have
one inexact element type and one batch shape: a front end converts and broadcasts first, and turns a
vector on the right-hand side into a column. No op fails on a singular or non-finite matrix.
"""

from __future__ import annotations

from eqsat.ir.building.tensor import Tensor, repeat
from eqsat.ir.types import DType


def transposed(a: Tensor) -> Tensor:
    return a.swap_axes(-2, -1)


def adjoint(a: Tensor) -> Tensor:
    return transposed(a).conjugate()


def rows_and_columns(a: Tensor) -> tuple[Tensor, Tensor]:
    """The row and the column of each element."""
    rank = len(a.shape)
    return a.iota(rank - 2, DType.i32), a.iota(rank - 1, DType.i32)


def identity_like(a: Tensor) -> Tensor:
    row, column = rows_and_columns(a)
    return row.equals(column).convert(a.dtype)


def triangle(a: Tensor, lower: bool) -> Tensor:
    """`a` with zeros above its diagonal if `lower`, and otherwise below it."""
    row, column = rows_and_columns(a)
    return (row >= column if lower else row <= column).select(a, 0)


def main_diagonal(a: Tensor) -> Tensor:
    *batch, m, n = a.shape
    flat, starts = a.reshape(*batch, m * n), (0,) * (len(batch) + 1)
    limit, stride = (*batch, min(m, n) * n), (*(1 for _ in batch), n + 1)
    return flat.op("slice", start=starts, limit=limit, stride=stride)


def cholesky(a: Tensor, lower: bool = True) -> Tensor:
    """L with a = L Lᴴ, or else U with a = Uᴴ U, from that triangle of `a` alone.

    The other triangle is zero. A matrix that is not positive definite gives NaN in both.
    """
    return a.op("cholesky", lower=lower)


def shifted_cholesky(a: Tensor) -> Tensor:
    """The lower `cholesky` of a matrix that is semidefinite but for rounding.

    Where that fails, it is the factor of a + δ diag(a), for the first δ of a growing series that
    succeeds. So an ill-conditioned matrix has a finite factor, as it has finite LU factors.
    """
    return a.op("shifted_cholesky")


def triangular_solve(
    a: Tensor,
    b: Tensor,
    *,
    lower: bool,
    left: bool = True,
    unit_diagonal: bool = False,
    transpose: str = "NO_TRANSPOSE",
) -> Tensor:
    """The x with op(a) x = b, or x op(a) = b, from one triangle of `a`.

    `transpose` names op: "NO_TRANSPOSE", "TRANSPOSE" or "ADJOINT".
    """
    options = {"left": left, "lower": lower, "unit_diagonal": unit_diagonal}
    return a.op("triangular_solve", b, transpose=transpose, **options)


def lu(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The factors, pivots and permutation of a[permutation] = L U, as `jax.lax.linalg.lu` has them.

    The factors hold U, and below the diagonal L, whose own diagonal is 1. Step i of the elimination
    swapped rows i and pivots[i]. The k pivots and the m entries of the permutation are i32, from 0.
    """
    factors, pivots, permutation = a.results("lu")
    return factors, pivots, permutation


def pivots_to_permutation(pivots: Tensor, size: int) -> Tensor:
    """0, 1, ..., size - 1 after the swaps of `lu`, for pivots that come without a permutation."""
    *batch, swaps = pivots.shape
    axis, shape = len(batch), (*batch, size)

    def swap(i: Tensor, order: Tensor, pivots: Tensor) -> list[Tensor]:
        starts = [*(i.full(0) for _ in batch), i]
        pivot, here = (
            x.op("dynamic_slice", *starts, sizes=(*batch, 1)).broadcast(shape, range(axis + 1))
            for x in (pivots, order)
        )
        place = order.iota(axis, order.dtype)
        is_pivot = place.equals(pivot)
        there = is_pivot.select(order, 0).op("reduce", order.full(0), axes=(axis,), combiner="add")
        moved = is_pivot.select(here, order)
        return [moved.op("dynamic_update_slice", there.reshape(*batch, 1), *starts)]

    start = pivots.full(0, shape).iota(axis, pivots.dtype)
    return repeat(min(swaps, size), swap, [start], pivots)[0]


def lu_solve(
    factors: Tensor, permutation: Tensor, b: Tensor, transpose: str = "NO_TRANSPOSE"
) -> Tensor:
    """The x with op(a) x = b, from the `lu` of a square `a`. `transpose` names op."""
    return factors.op("lu_solve", permutation, b, transpose=transpose)


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x with a x = b. A singular matrix gives infinities or NaN."""
    return a.op("solve", b)


def inverse(a: Tensor) -> Tensor:
    return a.op("matrix_inverse")


def determinant(a: Tensor) -> Tensor:
    return a.op("determinant")


def slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    """det / |det| and the real log |det|. A singular matrix gives 0 and -inf.

    They are two ops, so that a rule can rewrite each alone. Native code factorizes once for both.
    """
    return a.op("determinant_sign"), a.op("log_determinant")


def qr(a: Tensor, full: bool = False) -> tuple[Tensor, Tensor]:
    """Q and the upper triangular R, with LAPACK's signs. Q has m columns if `full`, or else k."""
    q, r = a.results("qr", full=full)
    return q, r


def householder(a: Tensor) -> tuple[Tensor, Tensor]:
    """QR as LAPACK's geqrf gives it: R with the reflectors below its diagonal, and k scales."""
    reflectors, scales = a.results("householder")
    return reflectors, scales


def householder_product(reflectors: Tensor, scales: Tensor) -> Tensor:
    """The first n columns of the Q that `householder` stands for, as LAPACK's orgqr gives them."""
    return reflectors.op("householder_product", scales)


def eigh(a: Tensor, lower: bool = True) -> tuple[Tensor, Tensor]:
    """The real eigenvalues in ascending order, and the eigenvectors as columns.

    `a` is Hermitian, and only one triangle is read. If that is not finite, the results are NaN.
    """
    values, vectors = a.results("eigh", lower=lower)
    return values, vectors


def eigvalsh(a: Tensor, lower: bool = True) -> Tensor:
    """The eigenvalues of `eigh` alone."""
    return a.op("eigvalsh", lower=lower)


def svd(a: Tensor, full: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """U, the k real singular values in descending order, and Vᴴ, as `numpy.linalg.svd` has them.

    U and Vᴴ are square if `full`. A matrix that is not finite gives NaN in all three.
    """
    u, values, vh = a.results("svd", full=full)
    return u, values, vh


def svdvals(a: Tensor) -> Tensor:
    """The singular values of `svd` alone."""
    return a.op("svdvals")
