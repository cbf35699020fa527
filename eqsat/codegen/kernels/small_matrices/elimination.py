"""Cholesky, LU with partial pivoting, and substitution."""

from __future__ import annotations

from eqsat.codegen.kernels.small_matrices.lanes import Lanes, Place
from eqsat.codegen.kernels.small_matrices.numbers import Number
from eqsat.codegen.llvm.assembler import Cell


def cholesky(lanes: Lanes) -> None:
    a = lanes.read(0)
    n, fails = a.rows, Cell(lanes.real(0) > 0)
    for j in lanes.each(0, n):
        pivot = a[j, j].real.intrinsic("sqrt")
        fails.set(fails.get() | ~(pivot > 0))
        a[j, j], reciprocal = lanes.number(pivot), lanes.real(1) / pivot
        for i in lanes.each(j + 1, n):
            a[i, j], a[j, i] = a[i, j].scaled(reciprocal), lanes.number(0)
        for k in lanes.each(j + 1, n):
            factor = a[k, j].conjugate()
            for i in lanes.each(k, n):
                a[i, k] -= a[i, j] * factor
    lanes.write(a, fails=fails.get())


def triangular_solve(lanes: Lanes) -> None:
    a = lanes.read(0)

    def row(step: Place) -> Place:
        return step if lanes.options["lower"] else lanes.mirrored(step, a.rows)

    for column in lanes.each(0, lanes.shape(1)[1], unrolled=False):
        x = lanes.read(1, column)
        for step in lanes.each(0, a.rows):
            j = row(step)
            if not lanes.options["unit_diagonal"]:
                x[j, 0] /= a[j, j]
            known = x[j, 0]
            for i in map(row, lanes.each(step + 1, a.rows)):
                x[i, 0] -= a[i, j] * known
        lanes.write(x, column)


def lu(lanes: Lanes) -> None:
    """Row numbers are floats, so that one mask selects both them and the elements."""
    a = lanes.read(0)
    m, n = a.rows, a.columns
    pivots, order = lanes.matrix(min(m, n), 1, is_real=True), lanes.matrix(m, 1, is_real=True)
    for i in lanes.each(0, m):
        order[i, 0] = Number((lanes.real(i),))
    for j in lanes.each(0, min(m, n)):
        largest, best = Cell(a[j, j].magnitude()), Cell(lanes.real(j))
        for i in lanes.each(j + 1, m):
            size = a[i, j].magnitude()
            is_larger = size > largest.get()
            largest.set(is_larger.select(size, largest.get()))
            best.set(is_larger.select(lanes.real(i), best.get()))
        pivots[j, 0] = Number((best.get(),))
        for i in lanes.each(j + 1, m):
            is_best = best.get().equals(lanes.real(i))
            with lanes.if_any(is_best):
                order.swap_if(is_best, (i, 0), (j, 0))
                for k in lanes.each(0, n):
                    a.swap_if(is_best, (i, k), (j, k))
        pivot = a[j, j].unless(largest.get().equals(0), lanes.number(1))
        for i in lanes.each(j + 1, m):
            factor = a[i, j] = a[i, j] / pivot
            for k in lanes.each(j + 1, n):
                a[i, k] -= factor * a[j, k]
    for result in (a, pivots, order):
        lanes.write(result)
