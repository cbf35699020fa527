"""Lowers ops on small matrices to `small_matrices` kernels, which have a matrix in each lane.

A kernel fuses the views that it reads, so transposing an operand is free.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.matrices.expansions import left_singular_vectors, result_types
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Attrs
from eqsat.ir.types import Ints, TensorType
from eqsat.ir.work import matrix_steps


def _parts(x: Tensor) -> list[Tensor]:
    return [x.op("real"), x.op("imag")] if x.dtype.is_complex else [x]


def _kernel(op: str, operands: Sequence[Tensor], **attrs: Any) -> list[Tensor]:
    """The results of `op`. The kernel sees real stacks of matrices."""
    a, types = operands[0], result_types(op, operands, **attrs)
    batch = a.shape[:-2]

    def stacked(shape: Ints) -> Ints:
        return (math.prod(batch), *shape[len(batch) :], 1)[:3]

    first, *others = (part for x in operands for part in _parts(x.reshape(*stacked(x.shape))))
    made = iter(
        first.results(
            "small_matrices",
            *others,
            routine=op,
            options=Attrs({"is_complex": a.dtype.is_complex, **attrs}),
            steps=matrix_steps(op, [x.type for x in operands], attrs),
            outputs=tuple(
                TensorType(stacked(type.shape), type.dtype.real)
                for type in types
                for _ in range(1 + type.dtype.is_complex)
            ),
        )
    )
    joined = (
        next(made).op("complex", next(made)) if t.dtype.is_complex else next(made) for t in types
    )
    return [x.reshape(*type.shape) for x, type in zip(joined, types, strict=True)]


def _cholesky(a: Tensor, lower: bool) -> list[Tensor]:
    if not lower:
        return [la.transposed(la.cholesky(la.transposed(a)))]
    return _kernel("cholesky", [a], lower=True)


def _triangular_solve(
    a: Tensor, b: Tensor, left: bool, lower: bool, unit_diagonal: bool, transpose: str
) -> list[Tensor]:
    a, b = a.conjugate() if transpose == "ADJOINT" else a, b if left else la.transposed(b)
    if (transpose != "NO_TRANSPOSE") == left:
        a, lower = la.transposed(a), not lower
    attrs = {"left": True, "lower": lower, "unit_diagonal": unit_diagonal}
    *batch, n, columns = b.shape
    if columns > 4 * math.prod(batch):  # the right-hand sides fill the lanes
        axes = (*range(len(batch)), len(batch) + 1, len(batch) + 2)
        a = a.broadcast((*batch, columns, n, n), axes)
        b = la.transposed(b).reshape(*batch, columns, n, 1)
        (x,) = _kernel("triangular_solve", [a, b], transpose="NO_TRANSPOSE", **attrs)
        x = x.reshape(*batch, columns, n)
        return [la.transposed(x) if left else x]
    (x,) = _kernel("triangular_solve", [a, b], transpose="NO_TRANSPOSE", **attrs)
    return [x if left else la.transposed(x)]


def _hermitian(op: str) -> Callable[[Tensor, bool], list[Tensor]]:
    return lambda a, lower: _kernel(op, [a if lower else la.adjoint(a)], lower=True)


def _svdvals(a: Tensor) -> list[Tensor]:
    return _kernel("svdvals", [a if a.shape[-2] >= a.shape[-1] else la.transposed(a)])


def _svd(a: Tensor, full: bool) -> list[Tensor]:
    if a.shape[-2] < a.shape[-1]:
        u, values, vh = la.svd(la.transposed(a), full)
        return [la.transposed(vh), values, la.transposed(u)]
    rotated, values, v = _kernel("svd", [a], full=False)
    return [left_singular_vectors(rotated, full), values, la.adjoint(v)]


def _plain(op: str) -> Callable[..., list[Tensor]]:
    return lambda *operands: _kernel(op, operands)


LOWERINGS: dict[str, Callable[..., list[Tensor]]] = {
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
    **{op: _plain(op) for op in ("lu", "householder", "householder_product")},
    **{op: _hermitian(op) for op in ("eigh", "eigvalsh")},
    "svd": _svd,
    "svdvals": _svdvals,
}
