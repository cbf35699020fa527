"""Triangular solves and Cholesky factors, as loops that finish one row or column a trip."""

from __future__ import annotations

import math

from eqsat.ir.building.tensor import Tensor, repeat


def _as_batch(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _starts(axis: int, i: Tensor) -> list[Tensor]:
    return [i if each == axis else i.full(0) for each in range(3)]


def _line(x: Tensor, axis: int, i: Tensor) -> Tensor:
    """Row (1) or column (2) number i of each matrix."""
    sizes = tuple(1 if each == axis else extent for each, extent in enumerate(x.shape))
    return x.op("dynamic_slice", *_starts(axis, i), sizes=sizes)


def triangular_solve(
    a: Tensor, b: Tensor, left: bool, lower: bool, unit_diagonal: bool, transpose: str
) -> Tensor:
    if not b.type.size:
        return b
    matrix = _as_batch(a.conjugate() if transpose == "ADJOINT" else a)
    sides = _as_batch(b) if left else _as_batch(b).swap_axes(1, 2)
    if (transpose != "NO_TRANSPOSE") == left:
        matrix, lower = matrix.swap_axes(1, 2), not lower
    size = a.shape[-1]

    def solve_row(trip: Tensor, x: Tensor, matrix: Tensor, sides: Tensor) -> list[Tensor]:
        i = trip if lower else trip.full(size - 1) - trip
        row = _line(matrix, 1, i)
        solved = row.iota(2) < i if lower else row.iota(2) > i
        known = solved.select(row, 0).op("dot", x, batch=((0,), (0,)), contract=((2,), (1,)))
        new = _line(sides, 1, i) - known
        if not unit_diagonal:
            new /= _line(row, 2, i).broadcast(new.shape, range(3))
        return [x.op("dynamic_update_slice", new, *_starts(1, i))]

    (x,) = repeat(size, solve_row, [sides.like(0)], matrix, sides)
    return (x if left else x.swap_axes(1, 2)).reshape(*b.shape)


def cholesky(a: Tensor, lower: bool) -> Tensor:
    if not a.type.size:
        return a
    matrix = _as_batch(a) if lower else _as_batch(a).swap_axes(1, 2)

    def add_column(j: Tensor, factor: Tensor, definite: Tensor, matrix: Tensor) -> list[Tensor]:
        row = _line(factor, 1, j).conjugate()
        column = _line(matrix, 2, j) - factor.op(
            "dot", row, batch=((0,), (0,)), contract=((2,), (2,))
        )
        root = _line(column, 1, j).op("real").op("sqrt")
        pivot, place = root.convert(a.dtype).broadcast(column.shape, range(3)), column.iota(1)
        column = (place > j).select(column / pivot, place.equals(j).select(pivot, 0))
        return [factor.op("dynamic_update_slice", column, *_starts(2, j)), definite & (root > 0)]

    start = [matrix.like(0), matrix.full(0, (matrix.shape[0], 1, 1)).equals(0)]
    factor, definite = repeat(a.shape[-1], add_column, start, matrix)
    factor = definite.broadcast(factor.shape, range(3)).select(factor, math.nan)
    return (factor if lower else factor.swap_axes(1, 2)).reshape(*a.shape)
