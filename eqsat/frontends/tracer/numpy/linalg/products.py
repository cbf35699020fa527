"""Matrix products and other contractions, all by way of einsum."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import promoted, traced
from eqsat.frontends.tracer.numpy.elementwise.formulas import Formula
from eqsat.ir.building.einsum import Labels, contract, einsum, matmul, parse_equation
from eqsat.ir.building.tensor import Tensor


def _product(multiply: Callable[..., Tensor], operands: Sequence[Any]) -> Traced:
    xs = promoted([traced(x) for x in operands])
    return Traced(multiply(*map(Tensor.widened, xs)).convert(xs[0].dtype))


@implements(np.einsum)
def _einsum(equation: Any, *arrays: Any, optimize: Any = False, dtype: Any = None) -> Any:
    if not isinstance(equation, str):
        raise Error("cannot trace einsum with lists of axes; write an equation, as 'ij,jk->ik'")
    result = _product(lambda *xs: einsum(equation, xs), [traced(x, dtype) for x in arrays])
    terms, wanted = parse_equation(equation, list(map(np.ndim, arrays)))
    if len(arrays) == 1 and set(wanted) == set(terms[0]):  # NumPy returns a view
        return arrays[0].aliased_as(result.memory.value)
    return result


def _matmul(a: Any, b: Any) -> Any:
    return _product(matmul, [a, b])


def _vecdot(a: Any, b: Any) -> Any:
    return _matmul(a.conj()[..., None, :], b[..., None])[..., 0, 0]


UFUNCS: dict[str, Formula | str] = {"matmul": _matmul, "vecdot": _vecdot}


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    ours, theirs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    ours, theirs = normalize_axis_tuple(ours, np.ndim(a)), normalize_axis_tuple(theirs, np.ndim(b))
    left: Labels = [*range(np.ndim(a))]
    right: Labels = [*string.ascii_letters[: np.ndim(b)]]
    for our, their in zip(ours, theirs, strict=True):
        right[their] = our
    wanted = [label for label in left + right if label not in ours]
    return _product(lambda *xs: contract(xs, [left, right], wanted), [a, b])


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    return _tensordot(a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


@implements(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


implements(np.vdot)(lambda a, b: _dot(np.ravel(a).conj(), np.ravel(b)))
implements(np.outer)(lambda a, b: np.ravel(a)[:, None] * np.ravel(b))
implements(np.linalg.multi_dot)(lambda arrays: reduce(_dot, arrays))


@implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    rank = max(a.ndim, b.ndim)
    ours, theirs = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    blocks = a.reshape([n for extent in ours for n in (extent, 1)])
    within = b.reshape([n for extent in theirs for n in (1, extent)])
    return (blocks * within).reshape([m * n for m, n in zip(ours, theirs, strict=True)])


@implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise Error(f"cross needs a last axis of extent 3, got shapes {a.shape} and {b.shape}")
    return np.roll(a * np.roll(b, -1, -1) - np.roll(a, -1, -1) * b, -1, -1)
