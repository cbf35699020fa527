"""Lowers ops on large matrices to `lapack` kernels.

LAPACK is column-major, so it sees the transpose of what it is given. An operand that it overwrites
is copied anyway, and is transposed on the way. Its results are read through transposing views.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.matrices.expansions import result_types, upper_factor, with_columns
from eqsat.ir.building.reductions import reduced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Attrs
from eqsat.ir.types import DType, TensorType
from eqsat.ir.work import matrix_steps


def _source(x: Tensor, op: str) -> Tensor | None:
    """The operand of `x`, if `op` made it."""
    node = x.builder.nodes[x.value]
    return Tensor(x.builder, node.operands[0]) if node.op == op else None


def _untransposed(x: Tensor) -> Tensor | None:
    rank, attrs = len(x.shape), x.builder.nodes[x.value].attrs
    is_swap = attrs.get("permutation") == (*range(rank - 2), rank - 1, rank - 2)
    return _source(x, "transpose") if is_swap else None


def _transposed(x: Tensor) -> Tensor:
    return _untransposed(x) or la.transposed(x)


def _real_type(type: TensorType) -> TensorType:
    """Complex numbers as pairs along the last axis."""
    if not type.dtype.is_complex:
        return type
    return TensorType((*type.shape[:-1], 2 * type.shape[-1]), type.dtype.real)


def _alias(x: Tensor, type: TensorType) -> Tensor:
    """The memory of `x` under `type`. It keeps `x` from being fused into the kernel."""
    return (_source(x, "alias") or x).op("alias", shape=type.shape, dtype=type.dtype)


def _kernel(
    routine: str,
    steps: float,
    updated: Sequence[Tensor] = (),
    read: Sequence[Tensor] = (),
    outputs: Sequence[TensorType] = (),
    **options: Any,
) -> list[Tensor]:
    """The new contents of `updated`, and then `outputs`."""
    operands = [_alias(x, _real_type(x.type)) if x.dtype.is_complex else x for x in updated]
    operands += [_alias(x, _real_type(x.type)) for x in read]
    results = operands[0].results(
        "lapack",
        *operands[1:],
        routine=routine,
        options=Attrs({"is_complex": [*updated, *read][0].dtype.is_complex, **options}),
        steps=steps,
        outputs=tuple(map(_real_type, outputs)),
        updated=len(updated),
    )
    types = [*(x.type for x in updated), *outputs]
    return [x if x.type == t else _alias(x, t) for x, t in zip(results, types, strict=True)]


def _steps(op: str, *operands: Tensor, **attrs: Any) -> float:
    return matrix_steps(op, [x.type for x in operands], attrs)


def _per_matrix(a: Tensor, *shape: int, dtype: DType | None = None) -> TensorType:
    return TensorType(a.shape[:-2] + shape, dtype or a.dtype)


def _counters(a: Tensor) -> Tensor:
    """What the threads of a factorization share: see `kernels/lapack/panels.py`."""
    most_panels = 8 + a.shape[-1] // 32
    return a.full(0, (1 + math.prod(a.shape[:-2]) * (1 + most_panels),), DType.i64)


def _cholesky(a: Tensor, lower: bool) -> list[Tensor]:
    if not lower:
        return [la.transposed(la.cholesky(_transposed(a)))]
    return _kernel("cholesky", _steps("cholesky", a), [a, _counters(a)])[:1]


def _triangular_solve(
    a: Tensor, b: Tensor, left: bool, lower: bool, unit_diagonal: bool, transpose: str
) -> list[Tensor]:
    if transpose == "ADJOINT" and not a.dtype.is_complex:
        transpose = "TRANSPOSE"
    if source := _untransposed(a):
        if transpose == "ADJOINT":  # BLAS cannot conjugate without transposing
            options = {"left": left, "lower": not lower, "unit_diagonal": unit_diagonal}
            return [
                source.op(
                    "triangular_solve", b.conjugate(), transpose="NO_TRANSPOSE", **options
                ).conjugate()
            ]
        a, lower = source, not lower
        transpose = "TRANSPOSE" if transpose == "NO_TRANSPOSE" else "NO_TRANSPOSE"
    return _kernel(
        "triangular_solve",
        _steps("triangular_solve", a, b),
        [b],
        [a],
        side="R" if left else "L",
        triangle="U" if lower else "L",
        operation={"NO_TRANSPOSE": "N", "TRANSPOSE": "T", "ADJOINT": "C"}[transpose],
        diagonal="U" if unit_diagonal else "N",
    )


def _lu(a: Tensor) -> list[Tensor]:
    _, pivot_type, permutation_type = result_types("lu", [a])
    factors, _, pivots, permutation, _ = _kernel(
        "lu",
        _steps("lu", a),
        [_transposed(a), _counters(a)],
        outputs=[pivot_type, permutation_type, pivot_type],
    )
    return [la.transposed(factors), pivots, permutation]


def _blocks_type(a: Tensor, reflectors: int) -> TensorType:
    """Of the triangular factors T of the blocks I - V T Vᴴ of reflectors, side by side."""
    return _per_matrix(a, reflectors, min(reflectors, 16 if reflectors <= 128 else 32))


def _householder(a: Tensor) -> list[Tensor]:
    """The reflectors, their scales and their blocks."""
    k = min(a.shape[-2:])
    reflectors, _, scales, blocks = _kernel(
        "householder",
        _steps("householder", a),
        [_transposed(a), _counters(a)],
        outputs=[_per_matrix(a, k), _blocks_type(a, k)],
    )
    return [la.transposed(reflectors), scales, blocks]


def _reflected(reflectors: Tensor, blocks: Tensor, c: Tensor, is_identity: bool = False) -> Tensor:
    """Q times the matrix whose transpose is `c`."""
    steps = (1 if is_identity else 2) * c.type.size * blocks.shape[-2]
    read = [_transposed(reflectors), blocks]
    return la.transposed(*_kernel("reflect", steps, [c], read, is_identity=is_identity))


def _orthogonal_factor(reflectors: Tensor, blocks: Tensor, columns: int) -> Tensor:
    *batch, m, _ = reflectors.shape
    identity = la.identity_like(reflectors.full(0, (*batch, columns, m)))
    return _reflected(reflectors, blocks, identity, is_identity=True)


def _householder_product(reflectors: Tensor, scales: Tensor) -> list[Tensor]:
    type = _blocks_type(reflectors, scales.shape[-1])
    steps = type.size * reflectors.shape[-2] / 2
    read = [_transposed(reflectors), scales]
    (blocks,) = _kernel("block_reflectors", steps, read=read, outputs=[type])
    return [_orthogonal_factor(reflectors, blocks, reflectors.shape[-1])]


def qr(a: Tensor, full: bool) -> list[Tensor]:
    reflectors, _, blocks = _householder(a)
    inner = a.shape[-2] if full else min(a.shape[-2:])
    return [_orthogonal_factor(reflectors, blocks, inner), upper_factor(reflectors, inner)]


def _where(holds: Tensor, x: Tensor, other: float) -> Tensor:
    """`holds` has one element for each matrix."""
    return holds.broadcast(x.shape, range(len(holds.shape))).select(x, other)


def _is_finite(a: Tensor) -> Tensor:
    parts = [a.op("real"), a.op("imag")] if a.dtype.is_complex else [a]
    first, *others = (part.op("is_finite") for part in parts)
    axes = len(a.shape) - 2, len(a.shape) - 1
    return reduced("and", first & others[0] if others else first, axes)


def _spectral(op: str, a: Tensor, outputs: Sequence[TensorType], **attrs: Any) -> list[Tensor]:
    """NaN if LAPACK fails, or if `a` is not finite: then it might print, or never end."""
    is_finite = _is_finite(a)
    *results, status = _kernel(
        op,
        _steps(op, a, **attrs),
        [_where(is_finite, _transposed(a), 0)],
        outputs=[*outputs, _per_matrix(a, dtype=DType.i32)],
        **attrs,
    )
    return [_where(is_finite & status.equals(0), x, math.nan) for x in results]


def _hermitian(op: str, a: Tensor, lower: bool) -> list[Tensor]:
    values = result_types("eigvalsh", [a], lower=lower)
    vectors, eigenvalues = _spectral(op, la.triangle(a, lower), values, lower=lower)
    return [eigenvalues, la.transposed(vectors)] if op == "eigh" else [eigenvalues]


def _is_oblong(a: Tensor) -> bool:
    """Whether an SVD is better taken of the triangle of a QR. LAPACK then does that too."""
    return max(a.shape[-2:]) >= 2 * min(a.shape[-2:]) and math.prod(a.shape[-2:]) >= 1024


def _svdvals(a: Tensor) -> list[Tensor]:
    if _is_oblong(a):
        tall = a if a.shape[-2] > a.shape[-1] else _transposed(a)
        return [la.svdvals(upper_factor(_householder(tall)[0], tall.shape[-1]))]
    return _spectral("svdvals", a, result_types("svdvals", [a]))[1:]


def _times_q(reflectors: Tensor, blocks: Tensor, u: Tensor, full: bool) -> Tensor:
    """Q times `u`, which is continued by zeros, or if `full` by an identity matrix."""
    m, n = reflectors.shape[-2:]
    c = with_columns(_transposed(u), m)
    if full:
        c = la.transposed(with_columns(la.transposed(c), m))
        c = (la.rows_and_columns(c)[0] < n).select(c, la.identity_like(c))
    return _reflected(reflectors, blocks, c)


def _svd(a: Tensor, full: bool) -> list[Tensor]:
    m, n = a.shape[-2:]
    if not _is_oblong(a):
        u_type, values_type, vh_type = result_types("svd", [a], full=full)
        left, right = (_per_matrix(a, *type.shape[:-3:-1]) for type in (u_type, vh_type))
        _, values, u, vh = _spectral("svd", a, [values_type, left, right], full=full)
        return [la.transposed(u), values, la.transposed(vh)]
    reflectors, _, blocks = _householder(a if m > n else la.adjoint(a))
    r = upper_factor(reflectors, min(m, n))
    u, values, vh = _svd(r if m > n else la.adjoint(r), full=False)
    if m > n:
        return [_times_q(reflectors, blocks, u, full), values, vh]
    return [u, values, la.adjoint(_times_q(reflectors, blocks, la.adjoint(vh), full))]


LOWERINGS: dict[str, Callable[..., list[Tensor]]] = {
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
    "lu": _lu,
    "householder": lambda a: _householder(a)[:2],
    "householder_product": _householder_product,
    "eigh": lambda a, lower: _hermitian("eigh", a, lower),
    "eigvalsh": lambda a, lower: _hermitian("eigvalsh", a, lower),
    "svd": _svd,
    "svdvals": _svdvals,
}
