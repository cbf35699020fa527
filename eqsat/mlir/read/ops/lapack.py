"""The LAPACK calls that JAX prints for a CPU, and the composites that eqsat prints in their place.

A call that is not as JAX makes it passes through. What LAPACK leaves undefined is read as anything
at hand, and a status that is not 0 does not say where the routine failed, except that of getrf.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from eqsat.errors import Error
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.reductions import reduced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.lapack import LETTERS, OPERATIONS, layout_of, target_of
from eqsat.mlir.syntax.types import fits

T = TypeVar("T")


def _choice(letter: str, **meanings: T) -> T:
    if letter not in meanings:
        raise NotModelled
    return meanings[letter]


def _status(vectors: Tensor) -> Tensor:
    """1 where the op has failed, which it shows by NaN."""
    return reduced("or", vectors.is_nan(), (len(vectors.shape) - 1,)).convert(DType.i32)


def _potrf(a: Tensor, *, uplo: str) -> list[Tensor]:
    lower = _choice(uplo, L=True, U=False)
    factor, (row, column) = la.cholesky(a, lower), la.rows_and_columns(a)
    is_written = row >= column if lower else row <= column
    return [is_written.select(factor, a), _status(la.main_diagonal(factor))]


def _trsm(a: Tensor, b: Tensor, *, side: str, uplo: str, trans_x: str, diag: str) -> list[Tensor]:
    x = la.triangular_solve(
        a,
        b,
        left=_choice(side, L=True, R=False),
        lower=_choice(uplo, L=True, U=False),
        unit_diagonal=_choice(diag, U=True, N=False),
        transpose=_choice(trans_x, **{letter: name for name, letter in OPERATIONS.items()}),
    )
    return [x]


def _getrf(a: Tensor) -> list[Tensor]:
    """The status is the first zero pivot. It and the pivots count from 1."""
    factors, pivots, _ = la.lu(a)
    axis, k = len(a.shape) - 2, pivots.shape[-1]
    zeros = la.main_diagonal(factors).equals(0).select(pivots.iota(axis, DType.i32), k)
    first = reduced("minimum", zeros, (axis,))
    return [factors, pivots + 1, (first < k).select(first + 1, 0)]


def _syevd(a: Tensor, *, mode: str, uplo: str) -> list[Tensor]:
    lower = _choice(uplo, L=True, U=False)
    has_vectors = _choice(mode, V=True, N=False)
    values, vectors = la.eigh(a, lower) if has_vectors else (la.eigvalsh(a, lower), a)
    return [vectors, values, _status(values)]


def _gesdd(a: Tensor, *, mode: str) -> list[Tensor | None]:
    if mode == "N":
        values = la.svdvals(a)
        return [a, values, None, None, _status(values)]
    u, values, vh = la.svd(a, _choice(mode, A=True, S=False))
    return [a, values, u, vh, _status(values)]


# Each with its number of operands and its options. None stands for a result that is undefined.
_ROUTINES: dict[str, tuple[Callable[..., Sequence[Tensor | None]], int, str]] = {
    "potrf": (_potrf, 1, "uplo"),
    "trsm": (_trsm, 2, "side uplo trans_x diag"),
    "getrf": (_getrf, 1, ""),
    "geqrf": (la.householder, 1, ""),
    "orgqr": (lambda v, scales: [la.householder_product(v, scales)], 2, ""),
    "syevd": (_syevd, 1, "mode uplo"),
    "gesdd": (_gesdd, 1, "mode"),
    "gesvd": (_gesdd, 1, "mode"),
}
ROUTINES = tuple(_ROUTINES)


def _has_layouts(given: Any, tensors: Sequence[Tensor], matrix_rank: int) -> bool:
    wanted = [layout_of(len(x.shape), matrix_rank) for x in tensors]
    return isinstance(given, list) and list(map(read.layout, given)) == wanted


def _results(site: OpContext, routine: str, dtype: DType) -> Ints:
    build, arity, names = _ROUTINES[routine]
    config = site.take("mhlo.backend_config", "backend_config", default={})
    shapes = site.integers("indices_of_shape_operands", default=[])  # as `jax.export` adds them
    if not isinstance(config, dict) or config.keys() != set(names.split()):
        raise NotModelled
    if site.flag("has_side_effect") or shapes != tuple(range(arity, len(site.operands))):
        raise NotModelled
    if shapes and len(shapes) != len(site.result_types):
        raise NotModelled
    operands = site.tensors(arity + len(shapes))
    a, letters = operands[0], {name: chr(read.integer(x) % 256) for name, x in config.items()}
    made = build(*operands[:arity], **letters)
    if a.dtype is not dtype or len(made) != len(site.result_types):
        raise NotModelled
    results = []
    for number, (result, written) in enumerate(zip(made, site.result_types, strict=True)):
        if result is None and shapes:
            result = a.full(0, site.sizes(operands[arity + number].value))
        elif result is None and isinstance(written, TensorType):
            result = a.full(0, written.shape)
        if result is None or not fits(written, result.type):
            raise NotModelled
        results.append(result)
    for name, tensors in (("operand_layouts", operands), ("result_layouts", results)):
        if not _has_layouts(site.take(name), tensors, len(a.shape)):
            raise NotModelled
    return tuple(x.value for x in results)


def _call(site: OpContext, routine: str, dtype: DType) -> Ints:
    try:
        results = _results(site, routine, dtype)
    except Error:
        raise NotModelled from None
    site.block.unit.calls_lapack = True
    return results


TARGETS: dict[str, Reader] = {
    target_of(routine, dtype): partial(_call, routine=routine, dtype=dtype)
    for routine in _ROUTINES
    for dtype in LETTERS
}
COMPOSITES = {f"eqsat.{op}": op for op in LINEAR_ALGEBRA}


def composite(site: OpContext, name: str, attributes: Mapping[str, Any]) -> Ints:
    attrs = {
        key: read.unquote(value) if key == "transpose" else read.boolean(value)
        for key, value in attributes.items()
    }
    return site.builder.results(site.add(COMPOSITES[name], **attrs))
