"""Functions that find the properties of matrices: in constants, in masks and in products.

A matrix is the last two axes. Each test of a constant first looks at a few elements, which rules
out a dense weight without a pass over it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, Ints

_NEGATED = {"EQ": "NE", "NE": "EQ", "LT": "GE", "GE": "LT", "GT": "LE", "LE": "GT"}
_ORTHOGONAL_ULPS = 16


def _wide(array: Array) -> Array:
    return array.astype(np.float64, copy=False)


def _epsilon(c: Literal) -> float:
    dtype = c.type.dtype
    return 2.0 ** (1 + dtype.exponent_bits - 8 * dtype.bytes)


def _bandwidths(c: Literal) -> Ints:
    """How far below and above the diagonal there are elements other than zero."""
    array, (m, n) = c.array(), c.type.shape[-2:]
    if not array.size or (c.is_splat and c.data == 0):
        return 0, 0
    if (array[..., -1, 0] != 0).any() and (array[..., 0, -1] != 0).any():
        return m - 1, n - 1
    is_set = (array != 0).any(tuple(range(array.ndim - 2)))
    rows = np.flatnonzero(is_set.any(1))
    first, last = is_set.argmax(1)[rows], n - 1 - is_set[:, ::-1].argmax(1)[rows]
    return int((rows - first).max(initial=0)), int((last - rows).max(initial=0))


def _mask_bandwidths(shape: Ints, axis: int, direction: str, k: int) -> Ints:
    """Of the mask that compares with k the index along `axis` minus the matrix's other index."""
    order = 1 if axis == len(shape) - 2 else -1
    own, other = shape[-2:][::order]
    most = {"EQ": k, "LE": k, "LT": k - 1}.get(direction, own)
    least = {"EQ": k, "GE": k, "GT": k + 1}.get(direction, -other)
    return (max(0, min(most, own - 1)), max(0, min(-least, other - 1)))[::order]


def _is_true_in_triangle(mask: Literal, lower: bool) -> bool:
    array = mask.array() if lower else mask.array().mT
    return not np.tril(~array).any()


def _is_symmetric(c: Literal) -> bool:
    array = c.array()
    if c.is_splat:
        return bool(c.data == c.data)
    return np.array_equal(array[..., 0, :], array[..., 0]) and np.array_equal(array, array.mT)


def _is_positive_definite(c: Literal) -> bool:
    """With a margin, so that a singular matrix does not pass by its rounding."""
    if (c.is_splat and c.type.shape[-1] != 1) or not _is_symmetric(c):
        return False
    array, n = _wide(c.array()), c.type.shape[-1]
    if not np.isfinite(array).all():
        return False
    if _bandwidths(c) == (0, 0):
        return bool((array.diagonal(0, -2, -1) > 0).all())
    try:
        np.linalg.cholesky(array * (1 - 4 * n * np.finfo(float).eps * np.eye(n)))
    except np.linalg.LinAlgError:
        return False
    return True


def _is_orthogonal(c: Literal) -> bool:
    """Up to the rounding of its type."""
    if c.type.dtype.is_half or not c.type.size or (c.is_splat and c.type.shape[-1] > 1):
        return False

    def is_orthonormal(columns: Array) -> bool:
        with np.errstate(all="ignore"):
            error = _wide(columns).mT @ _wide(columns) - np.eye(columns.shape[-1])
        return bool(abs(error).max() <= _ORTHOGONAL_ULPS * _epsilon(c))

    return is_orthonormal(c.array()[..., :2]) and is_orthonormal(c.array())


def _is_permutation_matrix(c: Literal) -> bool:
    array = c.array()
    if not array.size or ((array[..., 0, :] != 0).sum(-1) != 1).any():
        return False
    is_one = array == 1
    is_once = (is_one.sum(-1) == 1) & (is_one.sum(-2) == 1)
    return bool(is_once.all() and (is_one == (array != 0)).all())


def _is_congruence(first: Ints, middle: Ints, second: Ints, result: Ints) -> bool:
    """Whether x, s and x again, with these labels, multiply to x s xᵀ for each matrix of s."""
    changed = {frozenset(pair) for pair in zip(first, second, strict=True) if pair[0] != pair[1]}
    rows, inner = frozenset(result[-2:]), frozenset(middle[-2:])
    is_once_each = all(len(each & set(x)) == 1 for each in changed for x in (first, second))
    is_contracted = inner.isdisjoint(result) and rows.isdisjoint(middle)
    return changed == {rows, inner} and is_once_each and is_contracted


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "least": lambda c: float(_wide(c.data).min()),
    "least_magnitude": lambda c: float(abs(_wide(c.data)).min()),
    "bandwidths": _bandwidths,
    "mask_bandwidths": _mask_bandwidths,
    "is_true_in_triangle": _is_true_in_triangle,
    "negated": lambda direction: _NEGATED[direction],
    "is_symmetric": _is_symmetric,
    "is_positive_definite": _is_positive_definite,
    "is_orthogonal": _is_orthogonal,
    "is_permutation_matrix": _is_permutation_matrix,
    "is_congruence": _is_congruence,
}
