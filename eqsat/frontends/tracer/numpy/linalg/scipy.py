"""The common functions of `scipy.linalg`, registered by name so that SciPy need not be imported.

They compute in the precision of their operands.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, weakened
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import tensor, traced
from eqsat.frontends.tracer.numpy.linalg.factorizations import mirrored, pseudoinverse, solved
from eqsat.ir.building import linear_algebra
from eqsat.ir.building.tensor import Tensor

# Hints that do not change the result.
_HINTS = {"overwrite_a", "overwrite_b", "check_finite", "lwork", "driver", "lapack_driver"}
_TRANSPOSES = {
    **dict.fromkeys([0, "N"], "NO_TRANSPOSE"),
    **dict.fromkeys([1, "T"], "TRANSPOSE"),
    **dict.fromkeys([2, "C"], "ADJOINT"),
}


def _implements(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def without_hints(*args: Any, **options: Any) -> Any:
            return function(*args, **{key: options[key] for key in options.keys() - _HINTS})

        implements(f"scipy.linalg.{name}")(without_hints)
        return function

    return register


def _tensors(*operands: Any) -> list[Tensor]:
    """In the narrowest of LAPACK's four types that holds them all."""
    dtype = np.result_type(np.float32, *(traced(x).dtype for x in operands))
    return [tensor(x, dtype) for x in operands]


def _transpose(trans: Any) -> str:
    if trans not in _TRANSPOSES:
        raise Error(f"trans must be 0, 1, 2, 'N', 'T' or 'C', got {trans!r}")
    return _TRANSPOSES[trans]


@_implements("solve")
def _solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: str | None = None, transposed: bool = False
) -> Any:
    a, b = map(Traced, _tensors(a, b))
    if assume_a in ("pos", "positive definite"):
        factor = _cholesky(a, lower)
        return _cho_solve((factor.conj() if transposed else factor, lower), b)
    if assume_a in ("upper triangular", "lower triangular"):
        return _solve_triangular(a, b, int(transposed), assume_a == "lower triangular")
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = mirrored(a, lower, conjugate=assume_a.startswith("her"))
    elif assume_a in ("diagonal", "tridiagonal"):
        reach = int(assume_a == "tridiagonal")
        a = np.triu(np.tril(a, reach), -reach)
    elif assume_a not in (None, "gen", "general", "banded"):
        raise Error(f"{assume_a!r} is no kind of matrix that solve knows")
    return Traced(solved(linear_algebra.solve, tensor(a.mT if transposed else a), tensor(b)))


@_implements("solve_triangular")
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    solve = partial(
        linear_algebra.triangular_solve,
        lower=bool(lower),
        unit_diagonal=bool(unit_diagonal),
        transpose=_transpose(trans),
    )
    return Traced(solved(solve, *_tensors(a, b)))


@_implements("inv")
def _inv(a: Any) -> Any:
    return Traced(linear_algebra.inverse(*_tensors(a)))


@_implements("det")
def _det(a: Any) -> Any:
    """In double precision whatever the operand, since a determinant easily overflows."""
    return np.linalg.det(traced(a, np.result_type(float, traced(a).dtype)))


@_implements("lu_factor")
def _lu_factor(a: Any) -> tuple[Any, ...]:
    return tuple(map(Traced, linear_algebra.lu(*_tensors(a))[:2]))


@_implements("lu_solve")
def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0) -> Any:
    factors, pivots = lu_and_piv
    permutation = _permutation(tensor(pivots, np.int32))

    def solve(a: Tensor, b: Tensor) -> Tensor:
        rows = permutation.broadcast_to(a.shape[:-1])
        return linear_algebra.lu_solve(a, rows, b, _transpose(trans))

    return Traced(solved(solve, *_tensors(factors, b)))


def _permutation(pivots: Tensor) -> Tensor:
    """The one that `lu` computed beside the pivots, if they come straight from there."""
    nodes = pivots.builder.nodes
    node = nodes[pivots.value]
    if node.op == "project" and nodes[node.operands[0]].op == "lu":
        return pivots.siblings(pivots.builder.results(node.operands[0]))[2]
    return linear_algebra.pivots_to_permutation(pivots, pivots.shape[-1])


@_implements("lu")
def _lu(a: Any, permute_l: bool = False, *, p_indices: bool = False) -> tuple[Any, ...]:
    factors: Any
    rows: Any
    factors, _, rows = map(Traced, linear_algebra.lu(*_tensors(a)))
    m, k = factors.shape[-2], min(factors.shape[-2:])
    lower = np.tril(factors[..., :k], -1) + np.eye(m, k, dtype=factors.dtype)
    upper = np.triu(factors[..., :k, :])
    places = np.argsort(rows).astype(np.int32)
    if permute_l:
        return np.take_along_axis(lower, places[..., None], -2), upper
    matrix = (rows[..., None, :] == np.arange(m)[:, None]).astype(factors.real.dtype)
    return places if p_indices else matrix, lower, upper


@_implements("cholesky")
def _cholesky(a: Any, lower: bool = False) -> Any:
    (x,) = _tensors(a)
    return Traced(linear_algebra.triangle(linear_algebra.cholesky(x, bool(lower)), lower))


@_implements("cho_factor")
def _cho_factor(a: Any, lower: bool = False) -> tuple[Any, bool]:
    """SciPy leaves the other triangle undefined."""
    return _cholesky(a, lower), lower


@_implements("cho_solve")
def _cho_solve(c_and_lower: Any, b: Any) -> Any:
    factor, lower = c_and_lower
    for trans in "NC" if lower else "CN":
        b = _solve_triangular(factor, b, trans, lower)
    return b


@_implements("qr")
def _qr(a: Any, *, mode: str = "full") -> tuple[Any, ...]:
    if mode not in ("full", "economic", "r"):
        raise Error(f"the mode must be 'full', 'economic' or 'r', got {mode!r}")
    (x,) = _tensors(a)
    q, r = map(Traced, linear_algebra.qr(x, full=mode != "economic"))
    return (r,) if mode == "r" else (q, r)


@_implements("eigh")
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
) -> Any:
    if b is not None:  # with b = L Lᴴ, a x = λ b x is (L⁻¹ a L⁻ᴴ) y = λ y for y = Lᴴ x
        a, b = (mirrored(Traced(x), lower) for x in _tensors(a, b))
        factor = _cholesky(b, lower=True)
        a = _solve_triangular(factor, _solve_triangular(factor, a, 0, True).conj().mT, 0, True)
    (x,) = _tensors(a)
    first, last = (0, x.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if subset_by_index is not None and not 0 <= first <= last < x.shape[-1]:
        raise Error(f"a matrix of shape {x.shape} has no eigenvalues {first} to {last}")
    wanted = ..., slice(first, last + 1)
    if eigvals_only:
        return Traced(linear_algebra.eigvalsh(x, bool(lower)))[wanted]
    values, vectors = (Traced(part)[wanted] for part in linear_algebra.eigh(x, bool(lower)))
    return values, vectors if b is None else _solve_triangular(factor, vectors, "C", True)


_implements("eigvalsh")(partial(_eigh, eigvals_only=True))


@_implements("svd")
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    (x,) = _tensors(a)
    if not compute_uv:
        return Traced(linear_algebra.svdvals(x))
    return tuple(map(Traced, linear_algebra.svd(x, bool(full_matrices))))


_implements("svdvals")(lambda a: _svd(a, compute_uv=False))


@_implements("norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Where SciPy calls BLAS, its result is a Python number."""
    a = traced(a)
    model = sys.modules["scipy.linalg"].norm(np.ones((1,) * a.ndim, a.dtype), ord, axis, keepdims)
    result = np.linalg.norm(a, ord, axis, keepdims)
    return weakened(result.astype(float)) if type(model) is float else result


@_implements("pinv")
def _pinv(a: Any, *, atol: Any = None, rtol: Any = None) -> Any:
    u, values, vh = _svd(a, full_matrices=False)
    rtol = max(np.shape(a)[-2:]) * np.finfo(values.dtype).eps if rtol is None else rtol
    cutoff = (0.0 if atol is None else atol) + rtol * values.max(-1, keepdims=True, initial=0)
    return pseudoinverse(u, values, vh, cutoff)


@_implements("block_diag")
def _block_diag(*arrs: Any) -> Any:
    """As rows of padded blocks, the form that the rules on block-diagonal matrices know."""
    blocks = [np.atleast_2d(traced(x)) for x in arrs]
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in blocks))
    dtype, width = np.result_type(*(x.dtype for x in blocks)), sum(x.shape[-1] for x in blocks)
    rows, left = [], 0
    for x in blocks:
        margins = [(0, 0)] * (len(batch) + 1) + [(left, width - left - x.shape[-1])]
        rows.append(np.pad(np.broadcast_to(x.astype(dtype), batch + x.shape[-2:]), margins))
        left += x.shape[-1]
    return np.concatenate(rows, -2)
