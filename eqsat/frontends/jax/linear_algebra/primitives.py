"""Lowers JAX's linear algebra to custom calls that each stand for one op of the IR."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax._src.lax import linalg
from jax.extend.core import primitives

from eqsat.frontends.jax.linear_algebra.fingerprints import Fingerprints, calls_primitive
from eqsat.mlir.read.op_context import OpContext
from eqsat.mlir.syntax import attributes as read

TARGET = "eqsat.op"

# What to trace in the place of a primitive, or None to leave the primitive to JAX.
Replacement: TypeAlias = Callable[..., Sequence[Any]] | None


def _op(op: str, results: Sequence[Any], *operands: Any, **attributes: Any) -> Sequence[Any]:
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in results]  # type: ignore[no-untyped-call]
    return jax.ffi.ffi_call(TARGET, types)(*operands, op=op, attributes=json.dumps(attributes))


def read_op(site: OpContext) -> Sequence[int]:
    """Reads the custom call that `_op` writes."""
    given = site.take("mhlo.backend_config")
    attributes = json.loads(read.unquote(given["attributes"]))
    return site.builder.results(site.add(read.unquote(given["op"]), **attributes))


def _same(op: str) -> Callable[..., Replacement]:
    """For a primitive that has no parameters, and the operands and results of `op`."""
    return lambda operands, results: partial(_op, op, results)


def _qr(
    operands: Sequence[Any], results: Sequence[Any], pivoting: bool, full_matrices: bool, **_: Any
) -> Replacement:
    return None if pivoting else partial(_op, "qr", results, full=bool(full_matrices))


def _eigh(
    operands: Sequence[Any], results: Sequence[Any], lower: bool, subset_by_index: Any, **_: Any
) -> Replacement:
    if subset_by_index not in (None, (0, operands[0].shape[-1])):
        return None
    return lambda a: _op("eigh", results[::-1], a, lower=bool(lower))[::-1]


def _svd(
    operands: Sequence[Any],
    results: Sequence[Any],
    compute_uv: bool,
    full_matrices: bool,
    subset_by_index: Any,
    **_: Any,
) -> Replacement:
    if subset_by_index not in (None, (0, min(operands[0].shape[-2:]))):
        return None
    if not compute_uv:
        return partial(_op, "svdvals", results)

    def svd(a: Any) -> Sequence[Any]:
        u, values, vh = _op("svd", [results[i] for i in (1, 0, 2)], a, full=bool(full_matrices))
        return values, u, vh

    return svd


def _determinants(
    operands: Sequence[Any], results: Sequence[Any], call_jaxpr: Any, **_: Any
) -> Replacement:
    """A function with a custom derivative that computes just what `slogdet` or `det` does."""
    if len(operands) != 1 or not calls_primitive(call_jaxpr, primitives.lu_p):
        return None
    (a,), fingerprints = operands, Fingerprints()
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        return None
    given = fingerprints.of_results(call_jaxpr)
    for function, ops in _determinant_formulas(a.ndim - 2):
        known = dict(zip(fingerprints.of_results(jax.make_jaxpr(function)(a)), ops, strict=True))
        if known.keys() >= set(given):
            chosen = [(known[number], type) for number, type in zip(given, results, strict=True)]
            return partial(_each_op, chosen)
    return None


def _each_op(ops: Sequence[tuple[str, Any]], a: Any) -> Sequence[Any]:
    return [_op(op, [type], a)[0] for op, type in ops]


def _determinant_formulas(batch_rank: int) -> Iterator[tuple[Any, Sequence[str]]]:
    """JAX's own functions, under any number of `vmap`s, with the op for each result."""
    slogdet: Any = jnp.linalg.slogdet
    det: Any = jnp.linalg.det
    for _ in range(batch_rank + 1):
        yield slogdet, ["determinant_sign", "log_determinant"]
        yield det, ["determinant"]
        slogdet, det = jax.vmap(slogdet), jax.vmap(det)


def _linear_solve(
    operands: Sequence[Any], results: Sequence[Any], const_lengths: Any, jaxprs: Any
) -> Replacement:
    """A `custom_linear_solve` whose solver is `lu_solve` on one vector, under any `vmap`s.

    Each `vmap` has put an axis in front of the vector, and perhaps one in front of the factors.
    """
    solver, first = jaxprs.solve, const_lengths.matvec + const_lengths.vecmat
    if (const_lengths.solve, len(solver.in_avals), len(results)) != (2, 3, 1):
        return None
    factors, permutation, b = solver.in_avals
    fits = b.ndim and factors.shape[-2:] == b.shape[-1:] * 2 and factors.dtype == b.dtype
    if not fits or (permutation.shape, permutation.dtype) != (factors.shape[:-1], jnp.int32):
        return None
    fingerprints = Fingerprints()
    given = fingerprints.of_results(solver)
    batches = itertools.combinations(range(b.ndim - 1), factors.ndim - 2)
    for batch, (trans, transpose) in itertools.product(batches, enumerate(_TRANSPOSES)):
        if tuple(b.shape[axis] for axis in batch) != factors.shape[:-2]:
            continue
        function: Any = partial(linalg.lu_solve, trans=trans)
        for axis in reversed(range(b.ndim - 1)):
            function = jax.vmap(function, 0 if axis in batch else (None, None, 0))
        if fingerprints.of_results(jax.make_jaxpr(function)(*solver.in_avals)) == given:
            return partial(_lu_solve, first, batch, transpose)
    return None


_TRANSPOSES = "NO_TRANSPOSE", "TRANSPOSE"  # by the argument `trans` of `lu_solve`


def _lu_solve(first: int, batch: Sequence[int], transpose: str, *operands: Any) -> Sequence[Any]:
    """The vectors that share their factors become the columns of one right-hand side."""
    factors, permutation, b = operands[first], operands[first + 1], operands[-1]
    order = [*batch, b.ndim - 1]
    moved = jnp.moveaxis(b, order, range(len(order)))
    columns = jax.lax.collapse(moved, len(order))
    (x,) = _op("lu_solve", [columns], factors, permutation, columns, transpose=transpose)
    return [jnp.moveaxis(x.reshape(moved.shape), range(len(order)), order)]


# Each takes the types of the primitive's operands and of its results, and its parameters by name.
REPLACEMENTS: dict[Any, Callable[..., Replacement]] = {
    linalg.eigh_p: _eigh,
    linalg.geqrf_p: _same("householder"),
    linalg.householder_product_p: _same("householder_product"),
    linalg.lu_p: _same("lu"),
    linalg.qr_p: _qr,
    linalg.svd_p: _svd,
    primitives.custom_jvp_call_p: _determinants,
    primitives.linear_solve_p: _linear_solve,
}
