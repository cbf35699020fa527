"""Eigenvalues and singular values by cyclic Jacobi rotations, whose steps suit all lanes alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from eqsat.codegen.kernels.small_matrices.lanes import Lanes, Matrix, Place
from eqsat.codegen.kernels.small_matrices.numbers import (
    Number,
    larger,
    power_of_two_near,
    sum_of_squares,
    total,
)
from eqsat.codegen.llvm.assembler import Cell
from eqsat.codegen.llvm.values import Value

_MOST_SWEEPS = 40  # convergence is quadratic, so fewer than ten are usual


class _Gram(NamedTuple):
    """A Hermitian matrix of order 2."""

    first: Value
    second: Value
    corner: Number  # above the diagonal


class _Rotation(NamedTuple):
    is_needed: Value
    tangent: Number
    cosine: Value

    def apply(self, lanes: Lanes, matrix: Matrix, p: Place, q: Place) -> None:
        """To two columns. Other lanes keep even the signs of their zeros."""
        sine = self.tangent.scaled(self.cosine)
        for i in lanes.each(0, matrix.rows):
            x, y = matrix[i, p], matrix[i, q]
            matrix[i, p] = x.unless(self.is_needed, x.scaled(self.cosine) - sine.conjugate() * y)
            matrix[i, q] = y.unless(self.is_needed, y.scaled(self.cosine) + sine * x)


def _normalize(lanes: Lanes, a: Matrix) -> Value:
    """Scales the largest element to about 1, and gives the factor that undoes it."""
    peak = Cell(lanes.real(0))
    for i in lanes.each(0, a.rows):
        for j in lanes.each(0, a.columns):
            for part in a[i, j].parts:
                peak.set(larger(peak.get(), part.intrinsic("fabs")))
    size = power_of_two_near(peak.get())
    shrink = lanes.real(1) / size
    for i in lanes.each(0, a.rows):
        for j in lanes.each(0, a.columns):
            a[i, j] = a[i, j].scaled(shrink)
    return size


def _rotations(
    lanes: Lanes, n: int, terms: int, gram: Callable[[Place, Place], _Gram]
) -> Iterator[tuple[Place, Place, _Gram, _Rotation]]:
    """Sweeps over all pairs until each corner, a sum of so many `terms`, is only rounding."""
    frame, epsilon = lanes.frame, 2.0**-lanes.dtype.fraction_bits
    sweeps = Cell(frame.index(0))
    with frame.as_long_as(lambda: sweeps.get() < _MOST_SWEEPS):
        following = sweeps.get() + 1
        sweeps.set(frame.index(_MOST_SWEEPS))
        for p in lanes.each(0, n):
            for q in lanes.each(p + 1, n):
                first, second, corner = pair = gram(p, q)
                negligible = (first * second).intrinsic("fabs") * (terms * epsilon**2) + epsilon**5
                is_needed = corner.square() > negligible
                with frame.when(is_needed.any()):
                    sweeps.set(following)
                    gap = (second - first) * 0.5
                    root = (gap * gap + corner.square()).intrinsic("sqrt")
                    tangent = corner.scaled(lanes.real(1) / (gap + root.intrinsic("copysign", gap)))
                    cosine = lanes.real(1) / (tangent.square() + 1).intrinsic("sqrt")
                    yield p, q, pair, _Rotation(is_needed, tangent, cosine)


def _sort(lanes: Lanes, values: Matrix, direction: str, matrices: Sequence[Matrix]) -> None:
    """Until no later value compares in `direction` with an earlier one. The columns go along."""
    for p in lanes.each(0, values.rows):
        for q in lanes.each(p + 1, values.rows):
            swaps = values[q, 0].real.compare(direction, values[p, 0].real)
            values.swap_if(swaps, (p, 0), (q, 0))
            for matrix in matrices:
                for i in lanes.each(0, matrix.rows):
                    matrix.swap_if(swaps, (i, p), (i, q))


def eigh(lanes: Lanes, has_vectors: bool) -> None:
    a = lanes.read(0)
    n = a.rows
    for j in lanes.each(0, n):
        a[j, j] = lanes.number(a[j, j].real)
        for i in lanes.each(j + 1, n):
            a[j, i] = a[i, j].conjugate()
    size, vectors = _normalize(lanes, a), [lanes.identity(n, n)] if has_vectors else []

    def gram(p: Place, q: Place) -> _Gram:
        return _Gram(a[p, p].real, a[q, q].real, a[p, q])

    for p, q, (first, second, corner), rotation in _rotations(lanes, n, 1, gram):
        for matrix in (a, *vectors):
            rotation.apply(lanes, matrix, p, q)
        for k in lanes.each(0, n):
            a[p, k], a[q, k] = a[k, p].conjugate(), a[k, q].conjugate()
        shift = rotation.is_needed.select((rotation.tangent * corner.conjugate()).real, 0.0)
        a[p, p], a[q, q] = lanes.number(first - shift), lanes.number(second + shift)
        a[p, q] = corner.unless(rotation.is_needed, lanes.number(0))
        a[q, p] = a[p, q].conjugate()
    values = lanes.matrix(n, 1, is_real=True)
    for j in lanes.each(0, n):
        values[j, 0] = Number((a[j, j].real * size + 0.0,))
    _sort(lanes, values, "LT", vectors)
    for result in (values, *vectors):
        lanes.write(result, fails=size.equals(math.inf))


def svd(lanes: Lanes, has_vectors: bool) -> None:
    """Rotates the columns of a tall `a` until they are orthogonal, which gives the product a V."""
    a = lanes.read(0)
    m, n = a.rows, a.columns
    size, vectors = _normalize(lanes, a), [lanes.identity(n, n)] if has_vectors else []

    def square(j: Place) -> Value:
        return sum_of_squares(lanes.real(0), (a[i, j] for i in lanes.each(0, m)))

    def gram(p: Place, q: Place) -> _Gram:
        corner = total(lanes.number(0), (a[i, p].conjugate() * a[i, q] for i in lanes.each(0, m)))
        return _Gram(square(p), square(q), corner)

    for p, q, _, rotation in _rotations(lanes, n, m, gram):
        for matrix in (a, *vectors):
            rotation.apply(lanes, matrix, p, q)
    values = lanes.matrix(n, 1, is_real=True)
    for j in lanes.each(0, n):
        values[j, 0] = Number((square(j).intrinsic("sqrt") * size,))
    _sort(lanes, values, "GT", [a, *vectors] if has_vectors else [])
    for result in (a, values, *vectors) if has_vectors else (values,):
        lanes.write(result, fails=size.equals(math.inf))
