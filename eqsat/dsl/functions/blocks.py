"""Functions for the layout of Kronecker products and block-diagonal matrices."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from eqsat.ir.types import Ints


def _kronecker_shape(interleaved: Ints) -> Ints:
    if len(interleaved) < 4:
        return ()
    *batch, m, p, n, q = interleaved
    return *batch, m * p, n * q


def _factor_axes(shape: Ints, inner: bool) -> Ints:
    """Where a factor's axes are among the interleaved ones, for a product of this shape."""
    batch = len(shape) - 2
    return (*range(batch), batch + inner, batch + inner + 2) if batch >= 0 else ()


def _diagonal_padding(extents: Ints, rank: int, axis: int) -> tuple[Any, ...]:
    """The low and the high padding of each block of a matrix that is concatenated along `axis`.

    `extents` are those of the blocks along the matrix's other axis.
    """
    edges = list(accumulate(extents, initial=0))
    if rank < 2 or axis < rank - 2:
        return ()

    def across(length: int) -> Ints:
        return (0,) * (rank - 2) + ((0, length) if axis == rank - 2 else (length, 0))

    return tuple(map(across, edges[:-1])), tuple(across(edges[-1] - end) for end in edges[1:])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "kronecker_shape": _kronecker_shape,
    "outer_axes": lambda shape: _factor_axes(shape, inner=False),
    "inner_axes": lambda shape: _factor_axes(shape, inner=True),
    "diagonal_padding": _diagonal_padding,
}
