"""DFTs of a few complex vectors, as straight-line code."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from eqsat.codegen.kernels.small_matrices.numbers import Number
from eqsat.codegen.llvm.values import Operand
from eqsat.codegen.lowering.fourier.plan import roots


def product(x: Number, y: Number) -> Number:
    (a, b), (c, d) = x.parts, y.parts
    return Number((a.multiply_add(c, -(b * d)), a.multiply_add(d, b * c)))


def plus_multiple(total: Number, x: Number, factor: Operand) -> Number:
    return x.map(lambda part, addend: part.multiply_add(factor, addend), total)


def plus_and_minus_i(x: Number, y: Number) -> tuple[Number, Number]:
    """x + i y and x - i y."""
    (a, b), (c, d) = x.parts, y.parts
    return Number((a - d, b + c)), Number((a + d, b - c))


def butterfly(xs: Sequence[Number]) -> list[Number]:
    """The forward DFT of 1, 2, 4, 8 or an odd number of elements."""
    if len(xs) % 2:
        return _odd(xs)
    halves = enumerate(zip(butterfly(xs[::2]), butterfly(xs[1::2]), strict=True))
    pairs = [_combined(even, odd, 8 * k // len(xs)) for k, (even, odd) in halves]
    return [pair[side] for side in (0, 1) for pair in pairs]


def _combined(x: Number, y: Number, eighths: int) -> tuple[Number, Number]:
    """x + w y and x - w y, where w is that many eighths of a clockwise turn."""
    if eighths % 2 == 0:
        return plus_and_minus_i(x, y)[::-1] if eighths else (x + y, x - y)
    a, b = y.parts
    turned = Number((a + b, b - a) if eighths == 1 else (b - a, -(a + b)))
    return plus_multiple(x, turned, math.sqrt(0.5)), plus_multiple(x, turned, -math.sqrt(0.5))


def _odd(xs: Sequence[Number]) -> list[Number]:
    """Elements j and -j share a cosine, and so do results k and -k."""
    n, first = len(xs), xs[0]
    half = range(1, n // 2 + 1)
    sums, differences = [xs[j] + xs[-j] for j in half], [xs[j] - xs[-j] for j in half]
    results = [sum(sums, first)] * n
    for k in half:
        factors = roots(np.array(half) * k, n)
        even, odd = first, differences[0].scaled(first.real.like(factors[0].imag))
        for x, factor in zip(sums, factors, strict=True):
            even = plus_multiple(even, x, factor.real)
        for x, factor in zip(differences[1:], factors[1:], strict=True):
            odd = plus_multiple(odd, x, factor.imag)
        results[k], results[-k] = plus_and_minus_i(even, odd)
    return results
