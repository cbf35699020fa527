"""QR by Householder reflectors I - τ v vᴴ, with LAPACK's choice of signs."""

from __future__ import annotations

from eqsat.codegen.kernels.small_matrices.lanes import Lanes, Matrix, Place
from eqsat.codegen.kernels.small_matrices.numbers import (
    Number,
    larger,
    power_of_two_near,
    sum_of_squares,
    total,
)
from eqsat.codegen.llvm.assembler import Cell


def _reflect(lanes: Lanes, v: Matrix, j: Place, scale: Number, c: Matrix, first: Place) -> None:
    """Applies the reflector in column j of `v` to the columns of `c` from `first` on."""
    for k in lanes.each(first, c.columns):
        terms = (v[i, j].conjugate() * c[i, k] for i in lanes.each(j + 1, c.rows))
        weight = scale * total(c[j, k], terms)
        c[j, k] -= weight
        for i in lanes.each(j + 1, c.rows):
            c[i, k] -= v[i, j] * weight


def _make_reflector(lanes: Lanes, a: Matrix, j: Place) -> Number:
    """Replaces column j by its β and its v, and gives τ. A real column of one element stays."""
    alpha = a[j, j]
    rest = Cell(alpha.parts[1].intrinsic("fabs") if lanes.parts > 1 else lanes.real(0))
    for i in lanes.each(j + 1, a.rows):
        rest.set(larger(rest.get(), a[i, j].magnitude()))
    stays = rest.get().equals(0)
    size = power_of_two_near(larger(rest.get(), alpha.magnitude()))
    shrink = lanes.real(1) / size  # so that no square overflows or vanishes
    head = alpha.scaled(shrink)
    scaled = (a[i, j].scaled(shrink) for i in lanes.each(j, a.rows))
    beta = (
        -sum_of_squares(lanes.real(0), scaled).intrinsic("sqrt").intrinsic("copysign", alpha.real)
    )
    gap = head - head.like(beta)
    reciprocal = lanes.number(1) / gap
    for i in lanes.each(j + 1, a.rows):
        a[i, j] = (a[i, j].scaled(shrink) * reciprocal).unless(stays, lanes.number(0))
    a[j, j] = alpha.like(beta * size).unless(stays, alpha)
    return gap.map(lambda part: -part / beta).unless(stays, lanes.number(0))


def householder(lanes: Lanes) -> None:
    a = lanes.read(0)
    scales = lanes.matrix(min(a.rows, a.columns), 1)
    for j in lanes.each(0, scales.rows):
        scale = scales[j, 0] = _make_reflector(lanes, a, j)
        _reflect(lanes, a, j, scale.conjugate(), a, j + 1)
    lanes.write(a)
    lanes.write(scales)


def householder_product(lanes: Lanes) -> None:
    v, scales = lanes.read(0), lanes.read(1)
    q = lanes.identity(v.rows, v.columns)
    for step in lanes.each(0, scales.rows):
        j = lanes.mirrored(step, scales.rows)
        _reflect(lanes, v, j, scales[j, 0], q, j)
    lanes.write(q)
