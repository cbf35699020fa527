"""Fourier transforms as products with small matrices, which the GEMM kernel runs well."""

from __future__ import annotations

import math

import numpy as np

from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array, Ints

_RADIX = 32
_LARGEST_MATRIX = 128


def fft(x: Tensor, kind: str, length: Ints) -> Tensor:
    last, n = len(x.shape) - 1, length[-1]
    kept = n and n // 2 + 1 if kind == "RFFT" else n
    dtype = x.dtype.real if kind == "IRFFT" else x.dtype.complex
    if not x.type.size:
        return x.full(0, (*x.shape[:-1], kept), dtype)
    sign = 1 if kind.startswith("I") else -1
    x = x.convert(dtype.complex)
    if kind == "RFFT":
        x = _along(x, last, sign).slice(last, 0, kept)
    for axis in range(last + 1 - len(length), last):
        x = _along(x, axis, sign)
    if kind == "IRFFT":
        mirrored = x.slice(last, 1, (n + 1) // 2).op("reverse", axes=(last,))
        x = x.op("concatenate", mirrored.conjugate(), axis=last)
    if kind != "RFFT":
        x = _along(x, last, sign)
    if sign < 0:
        return x
    real, imag = (x.op(part) / math.prod(length) for part in ("real", "imag"))
    return real.op("complex", imag) if dtype.is_complex else real


def _roots(exponents: Array, n: int, sign: int) -> Array:
    """Powers of the n-th root of unity, exact where they are 1, -1, i or -i."""
    roots: Array = np.exp(sign * 2j * np.pi * (exponents % n / n))
    return np.where(4 * exponents % n == 0, roots.round(), roots)


def _scaled(x: Tensor, factors: Array) -> Tensor:
    rank = len(x.shape)
    return x * x.table(factors).broadcast(x.shape, range(rank - factors.ndim, rank))


def _along(x: Tensor, axis: int, sign: int) -> Tensor:
    moved = x.swap_axes(axis, -1)
    rows = moved.reshape(x.type.size // x.shape[axis], x.shape[axis])
    return _rows(rows, sign).reshape(*moved.shape).swap_axes(axis, -1)


def _rows(x: Tensor, sign: int) -> Tensor:
    rows, n = x.shape
    if n == 1:
        return x
    factors = [f for f in range(2, max(_RADIX, math.isqrt(n)) + 1) if n % f == 0 and f < n]
    if n <= (_RADIX if factors else _LARGEST_MATRIX):
        matrix = x.table(_roots(np.outer(np.arange(n), np.arange(n)), n, sign))
        return x.op("dot", matrix, batch=((), ()), contract=((1,), (0,)))
    if not factors:
        return _bluestein(x, sign)
    # Cooley and Tukey: transform the columns of a matrix, twiddle, and transform its rows.
    fitting = [f for f in factors if f <= _RADIX and f * f <= n]
    width = max(fitting, default=factors[0])
    matrix = _along(x.reshape(rows, n // width, width), 1, sign)
    twiddled = _scaled(matrix, _roots(np.outer(np.arange(n // width), np.arange(width)), n, sign))
    return _along(twiddled, 2, sign).swap_axes(1, 2).reshape(rows, n)


def _bluestein(x: Tensor, sign: int) -> Tensor:
    """Bluestein's algorithm: a DFT of any length as a power-of-two convolution with a chirp."""
    n = x.shape[1]
    size = 1 << (2 * n - 2).bit_length()
    chirp = _roots(np.arange(n) ** 2, 2 * n, sign)
    response = np.concatenate([chirp, np.zeros(size - 2 * n + 1), chirp[:0:-1]]).conj()
    padded = _scaled(x, chirp).op("pad", x.full(0), low=(0, 0), high=(0, size - n), interior=(0, 0))
    spectrum = _scaled(_rows(padded, -1), np.fft.fft(response) / size)
    return _scaled(_rows(spectrum, 1).slice(1, 0, n), chirp)
