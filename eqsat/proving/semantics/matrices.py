"""Ops on matrices. An element of a result is an unknown function of the matrices of one batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from eqsat.ir.types import DType
from eqsat.proving.semantics.tensor import (
    COMPLEX,
    INEXACT,
    Site,
    Tensor,
    apply,
    cases,
    compare,
    literal,
)
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.terms import (
    Choice,
    Int,
    Shape,
    Term,
    at_most,
    equal,
    smaller,
    substituted,
    term,
)


def matrix(path: Path, extents: Shape, element: Callable[[Int, Int], Term]) -> Term:
    body = element(row := path.fresh(), column := path.fresh())
    return term("matrix", body.args[0], (row, column), extents, body)


def element_of(a: Term, row: Int, column: Int) -> Term:
    _, indices, _, body = a.args
    found: Term = substituted(body, dict(zip(indices, (row, column), strict=True)))
    return found


def transposed(a: Term) -> Term:
    dtype, indices, extents, body = a.args
    return term("matrix", dtype, indices[::-1], extents[::-1], body)


def entry(op: str, dtype: Choice, *matrices: Term, at: Shape = (), attributes: Any = ()) -> Term:
    return term("entry", dtype, op, attributes, matrices, at)


def _of_batch(path: Path, x: Tensor, batch: Shape) -> Term:
    return matrix(path, x.shape[-2:], lambda i, j: x.at((*batch, i, j)))


def _need_matrices(site: Site, a: Tensor, is_square: bool = True) -> None:
    site.need.that(a.rank >= 2)
    site.need.among(a.dtype, INEXACT)
    if is_square:
        site.need.same(*a.shape[-2:])


def _need_right_hand_side(site: Site, a: Tensor, b: Tensor, left: bool = True) -> None:
    _need_matrices(site, a)
    site.need.that(a.rank == b.rank)
    site.need.same((a.dtype, a.shape[:-1]), (b.dtype, (*b.shape[:-2], b.shape[-2 if left else -1])))


def _real(path: Path, dtype: Choice) -> Choice:
    return path.pick(dtype).real if path.is_among(dtype, COMPLEX) else dtype


def _result(
    site: Site, op: str, a: Tensor, shape: Shape, dtype: Choice = None, attributes: Any = ()
) -> Tensor:
    """One tensor of `shape` for each matrix of `a`."""
    batch, dtype = a.rank - 2, dtype or a.dtype

    def element(index: Shape) -> Term:
        operand = _of_batch(site.path, a, index[:batch])
        return entry(op, dtype, operand, at=index[batch:], attributes=attributes)

    return Tensor(a.shape[:batch] + shape, dtype, element)


def solve(site: Site, a: Tensor, b: Tensor) -> Tensor:
    _need_right_hand_side(site, a, b)

    def element(index: Shape) -> Term:
        operands = (_of_batch(site.path, x, index[:-2]) for x in (a, b))
        return entry("solve", a.dtype, *operands, at=index[-2:])

    return Tensor(b.shape, b.dtype, element)


def triangular_solve(
    site: Site, a: Tensor, b: Tensor, transpose: Choice, **flags: Choice
) -> Tensor:
    path = site.path
    left, lower, is_unit = (path.pick(flags[name]) for name in ("left", "lower", "unit_diagonal"))
    _need_right_hand_side(site, a, b, left)
    is_transposed = (how := path.pick(transpose)) != "NO_TRANSPOSE"
    is_conjugated = how == "ADJOINT" and path.is_among(a.dtype, COMPLEX)

    def element(index: Shape) -> Term:
        def triangle(i: Int, j: Int) -> Term:
            inside = at_most(j + is_unit, i) if lower else at_most(i + is_unit, j)
            diagonal = [(equal(i, j), literal(a.dtype, 1))] * is_unit
            value = a.at((*index[:-2], i, j))
            value = apply("conjugate", a.dtype, value) if is_conjugated else value
            return cases([(inside, value), *diagonal], literal(a.dtype, 0))

        read = matrix(path, a.shape[-2:], triangle)
        operands = transposed(read) if is_transposed else read, _of_batch(path, b, index[:-2])
        attributes = "left" if left else "right", "lower" if lower != is_transposed else "upper"
        return entry("triangular_solve", a.dtype, *operands, at=index[-2:], attributes=attributes)

    return Tensor(b.shape, b.dtype, element)


def lu_solve(site: Site, factors: Tensor, order: Tensor, b: Tensor, transpose: Choice) -> Tensor:
    path = site.path
    _need_right_hand_side(site, factors, b)
    site.need.same((order.shape, order.dtype), (factors.shape[:-1], DType.i32))
    how = path.pick(transpose)

    def element(index: Shape) -> Term:
        column = matrix(path, (order.shape[-1], 1), lambda i, _: order.at((*index[:-2], i)))
        first, last = (_of_batch(path, x, index[:-2]) for x in (factors, b))
        return entry("lu_solve", b.dtype, first, column, last, at=index[-2:], attributes=(how,))

    return Tensor(b.shape, b.dtype, element)


def _square(op: str, site: Site, a: Tensor, **flags: Choice) -> Tensor:
    _need_matrices(site, a)
    return _result(site, op, a, a.shape[-2:], attributes=tuple(map(site.path.pick, flags.values())))


def _determinant(op: str, site: Site, a: Tensor) -> Tensor:
    _need_matrices(site, a)
    return _result(site, op, a, (), _real(site.path, a.dtype) if op == "log_determinant" else None)


def _lu(site: Site, a: Tensor, index: int) -> Tensor:
    _need_matrices(site, a, is_square=False)
    shape = a.shape[-2:], (smaller(*a.shape[-2:]),), a.shape[-2:-1]
    return _result(site, "lu", a, shape[index], DType.i32 if index else None, (index,))


def _qr(site: Site, a: Tensor, full: Choice, index: int) -> Tensor:
    _need_matrices(site, a, is_square=False)
    (m, n), full = a.shape[-2:], site.path.pick(full)
    inner = m if full else smaller(m, n)
    result = _result(site, "qr", a, ((m, inner), (inner, n))[index], attributes=(index, full))
    if index:
        upper = result.element
        result.element = lambda i: cases([(at_most(*i[-2:]), upper(i))], literal(a.dtype, 0))
    return result


def _eigenvalues(op: str, site: Site, a: Tensor, lower: Choice, index: int = 0) -> Tensor:
    _need_matrices(site, a)
    shape, dtype = (a.shape[-2:], None) if index else (a.shape[-1:], _real(site.path, a.dtype))
    return _result(site, op, a, shape, dtype, (index, site.path.pick(lower)))


def _singular_values(
    op: str, site: Site, a: Tensor, full: Choice = False, index: int = 1
) -> Tensor:
    _need_matrices(site, a, is_square=False)
    (m, n), k, full = a.shape[-2:], smaller(*a.shape[-2:]), site.path.pick(full)
    if index != 1:
        shape = (n if full else k, n) if index else (m, m if full else k)
        return _result(site, op, a, shape, attributes=(index, full))
    values = _result(site, op, a, (k,), dtype := _real(site.path, a.dtype), (index, full))

    def element(i: Shape) -> Term:
        is_negative = compare(value := values.at(i), literal(dtype, 0), "LT")
        return term("given", dtype, value, apply("not", DType.i1, is_negative))

    return Tensor(values.shape, dtype, element)


DETERMINANTS = "determinant", "determinant_sign", "log_determinant"
MATRICES: dict[str, Callable[..., Tensor]] = {
    "solve": solve,
    "triangular_solve": triangular_solve,
    "lu_solve": lu_solve,
    "lu": _lu,
    "qr": _qr,
    **{op: partial(_square, op) for op in ("matrix_inverse", "cholesky", "shifted_cholesky")},
    **{op: partial(_determinant, op) for op in DETERMINANTS},
    **{op: partial(_eigenvalues, op) for op in ("eigh", "eigvalsh")},
    **{op: partial(_singular_values, op) for op in ("svd", "svdvals")},
}
