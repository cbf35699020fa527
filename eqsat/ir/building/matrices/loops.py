"""LAPACK's routines as loops of plain ops, for compilers that have no LAPACK to call.

Each trip goes over the whole matrix, so they are portable and not fast.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.matrices.expansions import left_singular_vectors
from eqsat.ir.building.reductions import along, largest, position_of, reduced, total
from eqsat.ir.building.slicing import index_select, sliced, sorting_order
from eqsat.ir.building.tensor import Tensor, region_of, repeat
from eqsat.ir.types import DType, Ints

_ROWS, _COLUMNS = -2, -1
_MOST_SWEEPS = 40


def _axes(x: Tensor, *axes: int) -> Ints:
    return tuple(len(x.shape) + axis for axis in axes)


def _spread(line: Tensor, like: Tensor, axis: int) -> Tensor:
    """A vector of each matrix, along that axis of `like`."""
    return line.broadcast(like.shape, (*range(len(like.shape) - 2), *_axes(like, axis)))


def _everywhere(per_matrix: Tensor, like: Tensor) -> Tensor:
    return per_matrix.broadcast(like.shape, range(len(per_matrix.shape)))


def _at(x: Tensor, place: Tensor, axis: int = -1) -> Tensor:
    """The elements at one place along an axis, or at a place for each matrix."""
    return index_select(x, place, len(x.shape) + axis, len(place.shape))


def _places(vector: Tensor) -> Tensor:
    return vector.iota(len(vector.shape) - 1, DType.i32)


def _square(x: Tensor) -> Tensor:
    return (x * x.conjugate()).op("real")


def lu(a: Tensor) -> list[Tensor]:
    def eliminate(trip: Tensor, a: Tensor, pivots: Tensor) -> list[Tensor]:
        j, (row, column) = trip.convert(DType.i32), la.rows_and_columns(a)
        line = _at(a, j, _COLUMNS)
        size = (_places(line) >= j).select(abs(line.op("real")) + abs(line.op("imag")), -1)
        best = position_of("maximum", size, _axes(size, -1)).convert(DType.i32)
        top, displaced = (_spread(_at(a, i, _ROWS), a, _COLUMNS) for i in (best, j))
        a = row.equals(j).select(top, row.equals(_everywhere(best, a)).select(displaced, a))
        line, pivot = _at(a, j, _COLUMNS), _at(line, best)
        factors = _spread(line / _everywhere(pivot.equals(0).select(1, pivot), line), a, _ROWS)
        below = column.equals(j).select(factors, (column > j).select(a - factors * top, a))
        pivots = _places(pivots).equals(j).select(_everywhere(best, pivots), pivots)
        return [(row > j).select(below, a), pivots]

    k = min(a.shape[-2:])
    factors, pivots = repeat(k, eliminate, [a, a.full(0, (*a.shape[:-2], k), DType.i32)])
    return [factors, pivots, la.pivots_to_permutation(pivots, a.shape[-2])]


def _reflected(c: Tensor, line: Tensor, j: Tensor, scale: Tensor) -> Tensor:
    """(I - scale v vᴴ) c, where v is 0 before j, 1 at j, and then `line`."""
    v = (_places(line) > j).select(line, _places(line).equals(j).convert(line.dtype))
    weights = along(total, _spread(v.conjugate(), c, _ROWS) * c, _axes(c, _ROWS))
    return c - _spread(v * _everywhere(scale, v), c, _ROWS) * weights


def householder(a: Tensor) -> list[Tensor]:
    def reflect(trip: Tensor, a: Tensor, scales: Tensor) -> list[Tensor]:
        j, column = trip.convert(DType.i32), la.rows_and_columns(a)[1]
        line = _at(a, j, _COLUMNS)
        alpha, place, axes = _at(line, j), _places(line), _axes(line, -1)
        sizes = (place >= j).select(abs(line), 0)
        stays = largest((place > j).select(sizes, 0), axes).equals(0) & alpha.op("imag").equals(0)
        peak = largest(sizes, axes)  # taken out, so that no square overflows or vanishes
        norm = peak * total(_square(sizes / _everywhere(peak, sizes)), axes).op("sqrt")
        is_negative = 1 / alpha.op("real") + alpha.op("real") < 0  # also if it is -0
        beta = stays.select(alpha, is_negative.select(norm, -norm).convert(a.dtype))
        scale = stays.select(0, (beta - alpha) / beta)
        v = line / _everywhere(stays.select(1, alpha - beta), line)
        line = (place > j).select(v, place.equals(j).select(_everywhere(beta, line), line))
        rest = (column > j).select(_reflected(a, v, j, scale.conjugate()), a)
        scales = _places(scales).equals(j).select(_everywhere(scale, scales), scales)
        return [column.equals(j).select(_spread(line, a, _ROWS), rest), scales]

    k = min(a.shape[-2:])
    return repeat(k, reflect, [a, a.full(0, (*a.shape[:-2], k))])


def householder_product(reflectors: Tensor, scales: Tensor) -> list[Tensor]:
    def reflect(trip: Tensor, q: Tensor, reflectors: Tensor, scales: Tensor) -> list[Tensor]:
        j = (trip.full(scales.shape[-1] - 1) - trip).convert(DType.i32)
        return [_reflected(q, _at(reflectors, j, _COLUMNS), j, _at(scales, j))]

    return repeat(scales.shape[-1], reflect, [la.identity_like(reflectors)], reflectors, scales)


def _rotated_pairs(both: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """Rotates each column of the left half with one of the right, and says if any needed it.

    That makes their first m rows orthogonal. The columns then move on as in a round-robin.
    """
    *batch, rows, columns = map(range, both.shape)
    half, epsilon = len(columns) // 2, float(np.finfo(both.dtype.numpy).eps)
    x, y = (sliced(both, [*batch, rows, part]) for part in (columns[:half], columns[half:]))
    top_x, top_y = (each.slice(len(batch), 0, m) for each in (x, y))
    products = _square(top_x), _square(top_y), top_x.conjugate() * top_y
    first, second, corner = (total(each, _axes(x, _ROWS)) for each in products)
    is_needed = _square(corner) > first * second * (m * epsilon**2) + epsilon**5
    gap = (second - first) * 0.5
    root = (gap * gap + _square(corner)).op("sqrt")
    tangent = is_needed.select(corner / (gap + (gap < 0).select(-root, root)).convert(x.dtype), 0)
    cosine = (_square(tangent) + 1).op("rsqrt").convert(x.dtype)
    cosine, sine = (_spread(each, x, _COLUMNS) for each in (cosine, cosine * tangent))
    axis = len(batch) + 1
    both = (cosine * x - sine.conjugate() * y).op("concatenate", sine * x + cosine * y, axis=axis)
    order = [0, half, *range(1, half - 1), *columns[half + 1 :], half - 1] if half > 1 else [0, 1]
    moved = index_select(both, both.full(np.array(order), (len(order),), DType.i32), axis)
    return moved, reduced("or", is_needed, tuple(range(axis)))


def _orthogonalized(a: Tensor) -> tuple[Tensor, Tensor]:
    """a V with orthogonal columns, and V, by one-sided Jacobi. No element of `a` is far above 1."""
    *batch, m, n = a.shape
    both = a.op("concatenate", la.identity_like(a.full(0, (*batch, n, n))), axis=len(batch))
    zeros = (0,) * (len(batch) + 1)
    both = both.pad(a.full(0), (*zeros, 0), (*zeros, n % 2))

    def rotate(_: Tensor, both: Tensor, has_rotated: Tensor) -> list[Tensor]:
        both, rotates = _rotated_pairs(both, m)
        return [both, has_rotated | rotates]

    def sweep(number: Tensor, both: Tensor, flag: Tensor) -> list[Tensor]:
        return [number + 1, *repeat(both.shape[-1] - 1, rotate, [both, flag.like(False)])]

    state = [a.full(0, dtype=DType.i32), both, a.full(True, dtype=DType.i1)]
    types = [x.type for x in state]
    goes_on = region_of(lambda number, _, flag: [flag & (number < _MOST_SWEEPS)], types)
    _, both, _ = state[0].results("while", *state[1:], regions=(goes_on, region_of(sweep, types)))
    both = both.slice(len(batch) + 1, 0, n)
    return both.slice(len(batch), 0, m), both.slice(len(batch), m, m + n)


def _normalized(a: Tensor) -> tuple[Tensor, Tensor]:
    """With its largest element at 1, and the factor that undoes it: NaN if `a` is not finite."""
    peak = largest(abs(a), _axes(a, _ROWS, _COLUMNS))
    size = peak.op("is_finite").select(peak.equals(0).select(1, peak), math.nan)
    return a / _everywhere(size.convert(a.dtype), a), size


def _in_order(keys: Tensor, xs: Sequence[Tensor]) -> list[Tensor]:
    """With their last axes in the ascending order of `keys`."""
    order, batch_rank = sorting_order(keys), len(keys.shape) - 1
    return [index_select(x, order, len(x.shape) - 1, batch_rank) for x in xs]


def _nan_with(size: Tensor, x: Tensor) -> Tensor:
    return _everywhere(size.is_nan(), x).select(math.nan, x)


def svd(a: Tensor, full: bool) -> list[Tensor]:
    if a.shape[-2] < a.shape[-1]:
        u, values, vh = svd(la.transposed(a), full)
        return [la.transposed(vh), values, la.transposed(u)]
    a, size = _normalized(a)
    rotated, v = _orthogonalized(a)
    norms = total(_square(rotated), _axes(a, _ROWS)).op("sqrt")
    rotated, norms, v = _in_order(-norms, [rotated, norms, v])
    values = norms * _everywhere(size, norms)
    return [left_singular_vectors(rotated, full), values, _nan_with(size, la.adjoint(v))]


def eigh(a: Tensor, lower: bool) -> list[Tensor]:
    """Shifted until it is positive definite, a matrix has its eigenvectors as singular vectors."""
    row, column = la.rows_and_columns(a)
    a = (row > column if lower else row < column).select(a, la.adjoint(a))
    a, size = _normalized(row.equals(column).select(a.op("real").convert(a.dtype), a))
    shift = total(_square(a), _axes(a, _ROWS, _COLUMNS)).op("sqrt") + 1
    _, v = _orthogonalized(a + la.identity_like(a) * _everywhere(shift.convert(a.dtype), a))
    batch = tuple(range(len(a.shape) - 2))
    av = a.op("dot", v, batch=(batch, batch), contract=(_axes(a, _COLUMNS), _axes(a, _ROWS)))
    values = total((v.conjugate() * av).op("real"), _axes(a, _ROWS))
    values, v = _in_order(values, [values, v])
    return [values * _everywhere(size, values), _nan_with(size, v)]


LOOPS: dict[str, Callable[..., Sequence[Tensor]]] = {
    "lu": lu,
    "householder": householder,
    "householder_product": householder_product,
    "eigh": eigh,
    "eigvalsh": lambda a, lower: eigh(a, lower)[:1],
    "svd": svd,
    "svdvals": lambda a: svd(a, full=False)[1:2],
}
